from dataclasses import replace

from made_up import NAMES, made_up
from markdown_it import MarkdownIt

from advcli.report import markdown
from advcli.report.tables import plain_table
from advcli.report.text import plain
from advcli.results import Gate, SelfCheck


def summary_of(results):
    return markdown.step_summary(markdown.result_blocks(results))


def test_keywords_become_code_in_markdown():
    summary = summary_of(replace(made_up()[0], self_checks=(SelfCheck("`bim:3` beats `<b>` *here*. Quote `worst`."),)))
    html = MarkdownIt("js-default", {"html": True}).render(summary)
    assert "<li><code>bim:3</code> beats `&lt;b&gt;` *here*. Quote <code>worst</code>.</li>" in html


def test_names_stay_text_in_markdown():
    table = plain_table("", ["name", "n"], [[name, -1] for name in NAMES])
    source = markdown.step_summary(markdown.table_blocks([table])).partition("\n")[2]
    inline = [token for token in MarkdownIt("js-default", {"html": True}).parse(source) if token.type == "inline"]
    assert {child.type for token in inline for child in token.children} == {"text"}
    assert [token.children[0].content for token in inline[2::2]] == [plain(name).strip() for name in NAMES]

    summary = summary_of(replace(made_up()[0], notices=NAMES)).partition("## Notices")[2]
    tokens = MarkdownIt("js-default", {"html": True}).parse(summary)
    assert {token.tag for token in tokens} == {"ul", "li", "p", ""}
    assert [token.children[0].content for token in tokens if token.children] == [plain(name).strip() for name in NAMES]


def test_a_long_step_summary_is_cut_but_keeps_its_failures():
    results, _ = made_up(models=[f"mlp-{at}" for at in range(120)], norms=["l1", "l2", "linf"], rows=20)
    gates = (*[Gate("fine", True, "")] * 500, Gate("the last", False, "too low"))
    summary = summary_of(replace(results, gates=gates))
    assert len(summary.encode()) < markdown.MAX_SUMMARY_BYTES + 200 and "cut short" in summary
    assert "1 of 501 gates failed" in summary and "| FAIL | the last | too low |" in summary
