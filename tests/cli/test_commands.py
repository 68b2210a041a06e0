"""The commands, as a shell script meets them."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command import (
    FAILING,
    PASSING,
    TINY,
    cache_entries,
    command,
    contents,
    finish,
    in_own_folder,  # noqa: F401
    posix_only,
    started,
    table,
    write_spec,
)
from markdown_it import MarkdownIt

import advcli
from advcli.report.junit import junit
from advcli.results import Gate


def test_the_starter_runs_and_is_never_overwritten():
    command("init")
    written = Path("spec.yaml").read_bytes()
    assert "exists" in command("init", code=2)[1] and Path("spec.yaml").read_bytes() == written
    assert "mlp-64, α = 0.5, train ε = 0.1, L∞" in command("check", "spec.yaml")[0]
    assert not cache_entries()

    out, err = command("run", "spec.yaml")
    assert err.split() == ["wrote", str(Path("results/spec"))]
    assert max(map(len, out.splitlines())) <= 80 and " \n" not in out and "\x1b" not in out
    worst = [row for row in table("results/spec/results.csv") if row["method"] == "worst"]
    shown = [cell for line in out.splitlines() if line.startswith(("  worst", "  exact")) for cell in line.split()[1:]]
    assert shown == [f"{100 * int(row['correct']) / 450:.1f}" for row in worst] and len(shown) == 44

    files = contents("results/spec")
    assert command("run", "spec.yaml") == (out, err) and contents("results/spec") == files
    command("export", "results/spec/models/logistic.npz", "model.joblib")
    assert Path("model.joblib").stat().st_size


def test_json_from_stdin_is_the_csv_and_nothing_else():
    out, err = command("run", "-", "--json", "--quiet", text=json.dumps(TINY | {"certify": "exact"}))
    document = json.loads(out)
    assert (err, document["gates"], document["folders"]) == ("", [], [str(Path("results/stdin"))])
    spelled = [{key: "" if value is None else str(value) for key, value in row.items()} for row in document["results"]]
    assert spelled == table("results/stdin/results.csv")


def test_a_loop_keeps_its_folders_apart_and_report_merges_them():
    write_spec()
    command("run", "tiny.yaml", "--set", "train.epochs=1", "-q")
    advcli.run("tiny.yaml", overrides=["train.epochs=2"])
    folders = sorted(Path("results").iterdir())
    assert [folder.name for folder in folders] == ["tiny_train.epochs=1", "tiny_train.epochs=2"]
    assert "did you mean `train.epochs`" in command("run", "tiny.yaml", "--set", "train.epocs=3", code=2)[1]

    assert "mlp-8, train.epochs = 2" in command("report", *folders, "--out", "results/all")[0]
    own = [row | {"train.epochs": folder.name[-1]} for folder in folders for row in table(folder / "results.csv")]
    assert table("results/all/results.csv") == own
    again, _ = command("report", *sorted(Path("results").iterdir()), "--out", "results/all", "--json")
    assert len(json.loads(again)["results"]) == len(own)
    assert "would replace" in command("report", folders[0], "--out", folders[1], code=2)[1]


def test_several_specs_are_all_checked_first_and_all_run(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    write_spec("a.yaml", expect=[FAILING, PASSING]), write_spec("b.yaml", expect=[PASSING]), write_spec("other/a.yaml")
    write_spec("bad.yaml", expect=[PASSING | {"model": "forest"}]), write_spec("worse.yaml", norm="l3")
    err = command("run", "a.yaml", "bad.yaml", "worse.yaml", code=2)[1]
    assert re.search(r"bad.yaml:\d+: the gate .* matches nothing", err) and "worse.yaml:" in err
    assert "two specs are named" in command("run", "a.yaml", "other/a.yaml", "--out", "out", code=2)[1]
    assert not cache_entries() and not Path("results").exists()

    out, err = command("run", "a.yaml", "b.yaml", "--out", "out", "--json", "--junit", "ci/gates.xml", code=1)
    document, (a, b) = json.loads(out), (str(Path("out", name)) for name in "ab")
    assert [(gate["folder"], gate["passed"]) for gate in document["gates"]] == [(a, False), (a, True), (b, True)]
    assert {row["folder"] for row in document["results"]} == {a, b} and err.count("failed:") == 1
    assert contents(a).keys() == contents(b).keys() >= {"results.csv", "report.html", "models/mlp-8.npz"}
    suites = ElementTree.parse("ci/gates.xml").getroot()
    assert [(suite.get("tests"), suite.get("failures")) for suite in suites] == [("2", "1"), ("1", "0")]
    summary = Path("summary.md").read_text(encoding="utf-8")
    assert re.findall(r"^# (\w+):", summary, re.MULTILINE) == ["a", "b"] and "| FAIL |" in summary


def test_compare_judges_a_retrained_model(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    Path("summary.md").write_text("An earlier step.\n")
    spec = TINY | {"dataset": "digits", "epsilon": [0.02, 0.05]}
    old, new = advcli.run(spec, out="old"), advcli.run(spec, out="new", overrides=["train.epochs=1"])
    fall = max(old.accuracy(epsilon) - new.accuracy(epsilon) for epsilon in (0, 0.02, 0.05))

    out, err = command("compare", "old", "new", "--junit", "gates.xml", code=1)
    assert f"-{fall:.3f}" in out and "Rows that newly broke" in out and "failed:" in err
    assert max(map(len, out.splitlines())) <= 80
    assert ElementTree.parse("gates.xml").getroot().get("failures") == "1"
    summary = Path("summary.md").read_text(encoding="utf-8")
    assert summary.startswith("An earlier step.\n") and "| FAIL | mlp-8, L∞ |" in summary

    breaks = [[float(row["broken_at"] or "inf") for row in table(f"{side}/rows.csv")] for side in ("old", "new")]
    document = json.loads(
        command("compare", "old", "new", "--json", "--max-drop", fall + 1e-9, "--max-class-drop", 1)[0]
    )
    assert document["newly_broken"] == {"mlp-8, L∞": np.flatnonzero(np.greater(*breaks)).tolist()}

    Path("committed").mkdir()
    for name in ("results.csv", "run.json"):  # As git checks them out on Windows.
        Path("committed", name).write_bytes(Path("old", name).read_bytes().replace(b"\n", b"\r\n"))
    assert "no rows.csv" in command("compare", "committed", "new", code=1)[1]
    assert command("compare", "committed", "old", "-q") == ("", "")
    assert "itself" in command("compare", "old", "./old/", code=2)[1]
    assert "no such result folder" in command("compare", "absent", "new", code=2)[1]


def test_the_users_files_survive_any_out():
    write_spec("spec.yaml")
    Path("gates.xml").write_text("<mine/>")
    mine = contents(".")
    assert "spec.yaml" in command("run", "spec.yaml", "--out", ".", code=2)[1]
    assert "did not write" in command("run", "spec.yaml", "--junit", "gates.xml", code=2)[1]
    assert "name" in command("run", "spec.yaml", "--set", "name=../x", code=2)[1]
    assert contents(".") == mine and not cache_entries()

    shutil.move("spec.yaml", "tiny.yaml")
    mine = contents(".")
    command("run", "tiny.yaml", "--out", ".")
    assert contents(".").items() > mine.items()


def test_names_stay_text_in_every_output(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    column, label, model, attack = r"<img src=x>$\frac{$", "=cmd|' /c x'", "@[red]a|<b>$^$", "+[a](b)*c*"
    rng = np.random.default_rng(0)
    lines = [f"{rng.normal(2 * (at % 2)):.3f},{rng.normal():.3f},{[label, '<i>no'][at % 2]}" for at in range(80)]
    Path("-rows&.csv").write_text("\n".join([f"{column},\x1b[2Jb,y", *lines]))
    keys = {"model": {"kind": "logistic", "name": model}, "attack": {"kind": "fgsm", "name": attack}, "train": {}}
    write_spec(dataset="-rows&.csv", expect=[FAILING | {"model": model}], **keys)
    out, err = command("run", "tiny.yaml", "--out", "out", "--junit", "gates.xml", "--save-examples", code=1)

    assert model in out and attack in out and column in out and model in err and "\x1b" not in out + err
    cells = {cell for name in ("results", "rows") for row in table(f"out/{name}.csv") for cell in row.values()}
    assert {f"'{name}" for name in (label, model, attack, "-rows&")} <= cells
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert model in "".join(ElementTree.parse("out/accuracy.svg").getroot().itertext())
    assert model in ElementTree.parse("gates.xml").find(".//failure").text
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "&lt;img src=x&gt;" in page and not re.search("<img src=x|<i>no|<b>\\$|\x1b", page)
    for name in ("out/results.md", "summary.md"):
        html = MarkdownIt("js-default", {"html": True}).render(Path(name).read_text(encoding="utf-8"))
        assert "a|&lt;b&gt;$^$" in html and attack in html and not re.search("<img src=x|<b>|<a |<em>|\x1b", html)
    assert all(re.fullmatch(r"[\w./+-]+", name) for name in contents("out"))


@pytest.mark.parametrize(
    ("error", "said"),
    [("KeyError('x')", "a fault in advcli"), ("EOFError", "ended early"), ("BrokenPipeError", "ended early")],
)
def test_an_unexpected_exception_is_not_a_failed_gate(error, said):
    before = f"import json\ndef fail(*_, **__): raise {error}\njson.dumps = fail"
    assert said in command("schema", before=before, code=3)[1]


@pytest.mark.parametrize("arguments", [("run",), ("nonsense",), ("run", "absent.yaml"), ("run", "-", "--jobs", "0")])
def test_bad_usage_is_exit_2(arguments):
    out, err = command(*arguments, code=2)
    assert not out and "error" in err.lower() and "Traceback" not in err


@posix_only
def test_the_streams_never_decide_the_verdict():
    write_spec(expect=[PASSING])
    reader, writer = os.pipe()
    os.close(reader)
    assert "Traceback" not in command("run", "tiny.yaml", stdout=writer)[1]
    command("run", "tiny.yaml", "--json", stdout=writer, stderr=writer)
    command("run", "tiny.yaml", "--set", "expect.0.min=1", "--set", "expect.0.epsilon=0.5", stdout=writer, code=1)
    os.close(writer)
    command("run", "tiny.yaml", preexec_fn=lambda: os.closerange(0, 3))
    assert "empty" in command("run", "-", preexec_fn=lambda: os.close(0), code=2)[1]
    if Path("/dev/full").exists():
        with Path("/dev/full").open("w") as full:
            command("run", "tiny.yaml", stderr=full)
            assert "No space" in command("run", "tiny.yaml", "--json", stdout=full, code=3)[1]


@posix_only
def test_the_streams_as_windows_has_them():
    write_spec()
    windows = "import advcli.cli.process as process; process.WINDOWS = True"
    narrow = os.environ | {"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "LC_ALL": "C"}
    assert "L∞ accuracy (%) against ε" in command("run", "tiny.yaml", env=narrow)[0]
    # A write of fewer than eight bytes to an eventfd fails with EINVAL, as any write to a closed pipe does on Windows.
    if hasattr(os, "eventfd"):
        broken = os.eventfd(0)
        short = "\nimport json; json.dumps = lambda *_, **__: 'x'"
        command("schema", before=windows + short, stdout=broken)
        command("schema", before=short, stdout=broken, code=3)
        os.close(broken)


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "absent.yaml"),
        ("run", "tiny.yaml", "--jobs", "many"),
        ("run", "tiny.yaml", "--no-such-option"),
        ("compare", "absent", "new"),
        ("compare", "old", "new", "--max-drop", "a little"),
    ],
)
def test_an_error_replaces_an_earlier_pass_in_the_junit_file(arguments):
    Path("gates.xml").write_bytes(junit({"earlier": [Gate("floor", True, "")]}, {}))
    command(*arguments, "--junit=gates.xml", code=2)
    root = ElementTree.parse("gates.xml").getroot()
    assert root.get("errors") == "1" and "exit 2" in root.find(".//error").text


@pytest.mark.parametrize(("stop", "code"), [("1 / 0", 3), ("os._exit(9)", 9)])
def test_a_run_that_dies_leaves_no_pass_in_the_junit_file(stop, code):
    Path("gates.xml").write_bytes(junit({"earlier": [Gate("floor", True, "")]}, {}))
    before = f"import os, threadpoolctl\nthreadpoolctl.ThreadpoolController.__init__ = lambda *_: {stop}"
    command("run", write_spec(), "--junit", "gates.xml", before=before, code=code)
    assert ElementTree.parse("gates.xml").getroot().get("errors") == "1"


def on_a_terminal(*arguments):
    ours, theirs = os.openpty()
    with started(*arguments, stdout=theirs, stderr=theirs) as process, os.fdopen(ours, "rb", 0) as screen:
        os.close(theirs)
        seen = b""
        with suppress(OSError):  # Linux reports the end of a terminal's output as an error.
            while chunk := screen.read(4096):
                seen += chunk
        finish(process)
    return seen.decode()


@posix_only
def test_a_terminal_gets_progress_and_colour(monkeypatch):
    colour = re.compile(r"\x1b\[(\d;)*3[0-8][;m]")
    seen = on_a_terminal("run", write_spec())
    assert re.search(r"training.*\d+%", seen) and "attacking" in seen
    assert colour.search(seen.partition("test rows")[2])
    monkeypatch.setenv("NO_COLOR", "1")
    seen = on_a_terminal("run", "tiny.yaml")
    assert "exact" in seen and not colour.search(seen)
    assert on_a_terminal("run", "tiny.yaml", "--quiet") == ""


def test_cheap_commands_import_no_numerics():
    advcli.run(write_spec())
    heavy = {"numpy", "scipy", "sklearn", "matplotlib", "jinja2", "distributed"}
    for arguments in (["--help"], ["check", "tiny.yaml"], ["run", "tiny.yaml"]):
        _, err = command(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
        assert "typer" in imported and not imported & heavy


def test_the_small_commands():
    assert command("--version")[0] == f"advcli {advcli.__version__}\n"
    assert "epsilon" in json.loads(command("schema")[0])["properties"]
    typed = {"_ADVCLI_COMPLETE": "complete_bash", "COMP_WORDS": "advcli run --sa", "COMP_CWORD": "2"}
    assert command(env=os.environ | typed)[0] == "--save-examples\n"
    advcli.run(TINY)
    assert os.environ["ADVCLI_CACHE"] in command("cache")[0] and cache_entries()
    assert "0.0 MB" in command("cache", "--clear")[0] and not cache_entries()
