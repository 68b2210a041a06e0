"""Figures and tables for a paper: `--methods`, the PDF and the LaTeX table."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from command import command, in_own_folder  # noqa: F401
from folders import save
from made_up import NAMES, made_up

from advcli.report.curves import model_curves
from advcli.report.latex import escaped, latex
from advcli.report.plots.accuracy import draw_accuracy
from advcli.report.plots.figure import as_pdf


def accuracy_plot(results, methods=()):
    return draw_accuracy(results, model_curves(results), methods)


def table_of(results, methods=()):
    return latex(results, model_curves(results), methods)


def test_report_writes_the_formats_that_are_asked_for():
    save("old")
    command("report", "old", "--format", "pdf", "--format", "tex", "--methods", "certified")
    assert Path("report/accuracy.pdf").read_bytes().startswith(b"%PDF")
    lines = Path("report/results.tex").read_text("utf-8").splitlines()
    assert r"certified & 94.0 & 79.0 & 49.0 \\" in lines and not any(line.startswith("worst") for line in lines)
    assert ",worst," in Path("report/results.csv").read_text("utf-8")


@pytest.mark.parametrize(("option", "known"), [("--format", "`pdf` or `tex`"), ("--methods", "`certified`, `worst`")])
def test_an_unknown_choice_is_refused_before_anything_is_written(option, known):
    err = command("report", save("old"), option, "svg", code=2)[1]
    assert f"{option} cannot be `svg`" in err and known in err and not Path("report").exists()


def test_methods_choose_the_curves():
    results, _ = made_up(models=["m"], alphas=[1.0])

    def legend(*methods):
        return [label for label, _ in accuracy_plot(results, methods).panels[0].legend]

    assert legend("fgsm") == ["fgsm"]
    assert legend("certified", "worst") == ["worst", "certified", "undecided"]


def test_the_pdf_has_a_column_wide_vector_page_for_each_panel_and_embeds_its_fonts():
    plot = accuracy_plot(made_up()[0])
    pdf = as_pdf(plot)
    assert re.findall(rb"/MediaBox \[ 0 0 (\d+) ", pdf) == [b"234", b"234"]
    assert b"/FontFile2" in pdf and not re.search(rb"/Type3|/Subtype /Image|/CreationDate", pdf)
    assert pdf == as_pdf(plot)


def test_the_table_has_the_measured_numbers_at_the_headlines_epsilon():
    results, _ = made_up(models=["m"], alphas=[0.5])
    header, line = (line.rstrip(" \\").split(" & ") for line in table_of(results, ["fgsm"]).splitlines() if "&" in line)
    shares = {record["epsilon"]: record["accuracy"] for record in results.records if record["method"] == "fgsm"}
    assert "0.1" in header and line == ["fgsm", *(f"{100 * shares[float(epsilon)]:.1f}" for epsilon in header[1:])]


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        (r"\input{x}", r"$\backslash$input\{x\}"),
        ("5% a_b & $#", r"5\% a\_b \& \$\#"),
        ("^^5c~", r"\^{}\^{}5c\~{}"),
        ("[1] a--b", "{}[1] a-{}-b"),
        ("a\nb", r"a$\backslash$nb"),
        ("cafe\u0301", r"caf\'{e}"),
        ("模", r"{\ifdefined\Umathchar 模\else[U+6A21]\fi}"),
    ],
)
def test_text_stays_text_in_tex(text, spelled):
    assert escaped(text) == spelled


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_table_compiles_within_a_column():
    if subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode:
        pytest.skip("needs booktabs")
    results, _ = made_up(models=[*NAMES, "W" * 80], alphas=[1.0], attacks=["[a]", "*b"], seeds=[0, 1], rows=20)
    Path("results.tex").write_text(table_of(results, ["[a]", "*b"]), "utf-8")
    preamble = r"\documentclass{article}\usepackage{booktabs}\textwidth=3.25in"
    Path("paper.tex").write_text(preamble + r"\begin{document}\input{results}\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0 and rb"Overfull \hbox" not in done.stdout, done.stdout
