"""The manual's examples run as they are written, and print what the manual says that they print."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
import yaml
from command import command, in_own_folder, posix_only  # noqa: F401
from sklearn.linear_model import LogisticRegression

import advcli
from advcli.runner.plan import load_plan

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
EXPERIMENTS = sorted([*ROOT.glob("experiments/**/*.yaml"), *ROOT.glob("experiments/*.sh")])
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
NUMBER = r"[-+]?\d+(?:\.\d+)?"


def read(path):
    return path.read_text("utf-8")


def blocks(page, *languages):
    return [(language, text) for language, text in BLOCK.findall(read(page)) if language in languages]


@pytest.fixture(autouse=True)
def _installed(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def shell(script):
    """What the script prints, once its lines that install or test are left out. Its `cd` lasts."""
    script = re.sub(r"^(pip|make|python3 -m venv) .*", "", script, flags=re.M)
    if "jq " in script and not shutil.which("jq"):
        script = script.partition("|")[0]
    done = subprocess.run(["sh", "-e", "-c", f"exec 2>&1\n{script}\npwd"], stdout=subprocess.PIPE, encoding="utf-8")
    assert done.returncode == 0, script + done.stdout
    *printed, folder = done.stdout.splitlines()
    os.chdir(folder)
    return "\n".join(printed)


def follow(page):
    """Do in a clone what the page says. Yields each output that it quotes, with what the commands before it printed."""
    shutil.copytree(ROOT / "experiments", "clone/experiments", ignore=shutil.ignore_patterns("*.csv", "*.skops"))
    os.chdir("clone")
    printed = ""
    for language, text in blocks(page, "sh", "yaml", "text"):
        if language == "sh":
            printed = shell(text)
        elif language == "text":
            yield text, printed
        elif name := re.match(r"# (\S+\.yaml)\n", text):
            Path(name[1]).write_text(text, "utf-8")


def shows(printed, quoted, tolerance=0):
    """Whether each part of `quoted`, between lines of dots, is in `printed`. Spacing does not count.

    A number with decimals may differ by `tolerance` in its last place.
    """

    def close(found, said):
        decimals = len(said.partition(".")[2])
        allowed = tolerance / 10**decimals if decimals else 0
        return abs(float(found) - float(said)) <= allowed

    def has(part):
        words = [re.escape(each).replace(r"\ ", r"\s+") for each in re.split(NUMBER, " ".join(part.split()))]
        matches = re.finditer(f"({NUMBER})".join(words), printed)
        return any(all(map(close, match.groups(), re.findall(NUMBER, part), strict=False)) for match in matches)

    return all(map(has, re.split(r"^\.\.\.\n", quoted, flags=re.M)))


@posix_only
def test_the_tutorial_prints_what_it_quotes():
    quotes = list(follow(TUTORIAL))
    assert len(quotes) > 5
    for quoted, printed in quotes:
        # Training rounds differently on other processors, so a hardened model's figures may move by 1.5 points.
        is_hardened = "α = 0.5" in quoted or "old    new" in quoted
        tolerance = 15 if is_hardened else 0
        assert shows(printed, quoted, tolerance), f"{quoted}\nis not in\n{printed}"


def test_the_tutorial_speaks_of_the_figures_that_it_quotes():
    spoken = re.findall(r"(\d+\.\d)%", BLOCK.sub("", read(TUTORIAL)))
    assert spoken
    assert set(spoken) <= {word for _, text in blocks(TUTORIAL, "text") for word in text.split()}


def test_the_workflow_runs_the_tutorials_last_commands():
    (_, workflow), *_ = (block for block in blocks(ROOT / "docs/ci.md", "yaml") if "runs-on" in block[1])
    steps = [step.get("run", "") for step in yaml.safe_load(workflow)["jobs"]["gates"]["steps"]]
    assert [step for step in steps if step.startswith("advcli")] == blocks(TUTORIAL, "sh")[-1][1].splitlines()


@posix_only
def test_the_readme_prints_what_it_quotes():
    (curves, quick_start), (answer, lies) = follow(README)
    assert shows(lies, answer), lies
    heading, _, figures = curves.partition("...\n")
    assert shows(quick_start, heading), quick_start
    # The networks' figures depend on the processor. `make regress` holds the committed ones to the truth.
    committed = re.sub(r"[|*]", " ", read(ROOT / "results/quickstart/results.md"))
    assert shows(committed, figures)


def test_the_readme_shows_the_experiments_specs():
    command("init")
    (_, quick_start), (_, lies) = blocks(README, "yaml")
    assert yaml.safe_load(quick_start) == yaml.safe_load(read(Path("spec.yaml")))
    assert read(ROOT / "experiments/quickstart.yaml").endswith(quick_start)
    assert read(ROOT / "experiments/loans/lies.yaml").endswith(lies)
    assert len(lies.splitlines()) == 10


def write_named_files():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.integers(1, 90, (200, 3)), columns=["income", "age", "past_defaults"])
    labels = numbers.income + rng.normal(0, 10, 200) < 45
    numbers.assign(branch=rng.choice(["north", "south"], 200), default=labels).to_csv("loans.csv", index=False)
    numbers.assign(default=labels.astype(int)).to_csv("holdout.csv", index=False)
    skops.io.dump(LogisticRegression().fit(numbers, labels.astype(int)), "pipeline.skops")


REFERENCES = [page for page in PAGES if page not in (README, TUTORIAL) and blocks(page, "yaml", "python", "sh")]


@posix_only
@pytest.mark.parametrize("page", REFERENCES, ids=lambda page: page.name)
def test_examples_run(page):
    write_named_files()
    if "experiments/loans/make.py" in read(page):
        subprocess.run([sys.executable, ROOT / "experiments/loans/make.py", "."], check=True)
    for language, text in blocks(page, "yaml", "python", "sh"):
        if language == "python":
            Path("example.py").write_text(text, "utf-8")
            runpy.run_path("example.py")
        elif language == "sh":
            shell(text)
        elif "dataset" in yaml.safe_load(text):
            Path("example.yaml").write_text(text, "utf-8")
            command("run", "example.yaml", "--quiet")


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    assert set(re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", read(README), re.M)) == {
        page.name for page in ROOT.glob("docs/*.md")
    }


def test_the_changelog_starts_with_this_version():
    assert re.search(r"^## (\S+)", read(ROOT / "CHANGELOG.md"), re.M)[1] == advcli.__version__


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: path.name)
def test_an_experiments_comment_gives_its_command(path):
    program = "sh" if path.suffix == ".sh" else "advcli run"
    assert f"#   {program} {path.relative_to(ROOT).as_posix()}\n" in read(path)
    if path.suffix == ".yaml" and "experiments/loans/make.py" not in read(path):
        assert load_plan(path, ()).cells
