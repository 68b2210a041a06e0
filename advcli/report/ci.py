"""What CI systems read: JUnit XML and GitHub's step summary."""

from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

from advcli.report import markdown
from advcli.report.curves import gather
from advcli.report.tables import Table
from advcli.report.text import plain
from advcli.results import Gate, Results, SelfCheck

# GitHub drops a step's whole summary above 1 MiB, and one step may run many specs.
MAX_SUMMARY_BYTES = 50_000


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


def step_summary(results: Results) -> str:
    """Markdown that ends in a blank line, so that another summary can follow it."""
    return _bounded(markdown.document(results, gather(results))) + "\n"


def _bounded(summary: str) -> str:
    """A summary, cut after a whole line if it is too long."""
    encoded = summary.encode()
    if len(encoded) <= MAX_SUMMARY_BYTES:
        return summary
    kept, _, _ = encoded[:MAX_SUMMARY_BYTES].rpartition(b"\n")
    return f"{kept.decode()}\n\nThe summary is cut short here; the command's output has the rest.\n"


def tables_summary(tables: Sequence[Table], checks: Sequence[str] = ()) -> str:
    """A step summary of self-checks and tables alone."""
    blocks = [*markdown.bullets("Self-checks", checks), *markdown.sections(tables)]
    return _bounded("".join(f"{block}\n\n" for block in blocks))
