"""The manual's examples run as they are written, page by page, in a folder that holds the files they name."""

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

from advcli.runner.plan import load_plan

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    page: re.findall(r"^```(yaml|python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S) for page in PAGES
}


def write_named_files():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.integers(1, 90, (200, 3)), columns=["income", "age", "past_defaults"])
    labels = numbers.income + rng.normal(0, 10, 200) < 45
    numbers.assign(branch=rng.choice(["north", "south"], 200), default=labels).to_csv("loans.csv", index=False)
    numbers.assign(default=labels.astype(int)).to_csv("holdout.csv", index=False)
    skops.io.dump(LogisticRegression().fit(numbers, labels.astype(int)), "pipeline.skops")


@posix_only
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLES[page]], ids=lambda page: page.name)
def test_examples_run(page, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    write_named_files()
    if page.name == "data.md":
        runpy.run_path(shutil.copy(ROOT / "experiments/loans/make.py", "."))
    for language, text in EXAMPLES[page]:
        if language == "python":
            runpy.run_path(write("example.py", text))
        elif language == "yaml" and "dataset" in yaml.safe_load(text):
            command("run", write("example.yaml", text), "--quiet")
        elif language == "sh" and not re.search(r"^(make|pip) ", text, re.M):
            if "jq " in text and not shutil.which("jq"):
                text = text.partition("|")[0]
            done = subprocess.run(["sh", "-e", "-c", text], capture_output=True, encoding="utf-8")
            assert done.returncode == 0, text + done.stderr


def write(name, text):
    Path(name).write_text(text, "utf-8")
    return name


def test_the_readme_shows_the_quick_start_and_its_committed_figures():
    readme, spec = (ROOT / "README.md").read_text("utf-8"), (ROOT / "experiments/quickstart.yaml").read_text("utf-8")
    assert spec in readme
    table = pd.read_csv(ROOT / "results/quickstart/results.csv").query("method == 'worst'")
    shown = [line.split()[1:] for line in readme.splitlines() if line.startswith(("  worst", "  exact"))]
    expected = [[f"{100 * share:.1f}" for share in curve.accuracy] for _, curve in table.groupby(["model", "alpha"])]
    assert shown
    assert all(curve in expected for curve in shown)


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_experiments_that_need_no_files_are_valid():
    specs = [path for path in ROOT.glob("experiments/*.yaml") if path.stem != "loans"]
    assert len(specs) > 5
    assert all(load_plan(path, ()).cells for path in specs)
