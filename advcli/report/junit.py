"""The gates as JUnit XML."""

from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

from advcli.report.text import plain
from advcli.results import Gate, SelfCheck


def junit(suites: Mapping[str, Sequence[Gate]], checks: Mapping[str, Sequence[SelfCheck]]) -> bytes:
    """A suite for each name, with a case for each gate, and the self-checks as its output."""
    root = ElementTree.Element("testsuites", _totals("advcli", [gate for gates in suites.values() for gate in gates]))
    for name, gates in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(name, gates))
        for gate in gates:
            case = ElementTree.SubElement(suite, "testcase", name=plain(gate.name), classname=plain(name))
            detail = plain(gate.detail)
            if gate.passed:
                ElementTree.SubElement(case, "system-out").text = detail
            else:
                ElementTree.SubElement(case, "failure", message=detail).text = detail
        if lines := [f"self-check: {plain(check.text)}" for check in checks.get(name, ())]:
            ElementTree.SubElement(suite, "system-out").text = "\n".join(lines)
    return _document(root)


def junit_error(message: str) -> bytes:
    """For a command that judged nothing."""
    totals = {"name": "advcli", "tests": "1", "failures": "0", "errors": "1"}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals)
    case = ElementTree.SubElement(suite, "testcase", name="advcli", classname="advcli")
    ElementTree.SubElement(case, "error", message=message).text = message
    return _document(root)


def _document(root: ElementTree.Element) -> bytes:
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _totals(name: str, gates: Sequence[Gate]) -> dict[str, str]:
    failures = sum(not gate.passed for gate in gates)
    return {"name": plain(name), "tests": str(len(gates)), "failures": str(failures), "errors": "0"}
