from xml.etree import ElementTree

from made_up import NAMES

from advcli.report.junit import junit
from advcli.report.text import plain
from advcli.results import Gate


def test_junit_has_a_case_for_each_gate_whatever_its_name():
    gates = [Gate(name, at > 0, name) for at, name in enumerate(NAMES)]
    root = ElementTree.fromstring(junit({"\x00<suite>": gates, "none": []}, {}))
    assert (root.get("tests"), root.get("failures"), len(root)) == (str(len(NAMES)), "1", 2)
    assert [case.get("name") for case in root.iter("testcase")] == [plain(name) for name in NAMES]
    assert [failure.get("message") for failure in root.iter("failure")] == [plain(NAMES[0])]
