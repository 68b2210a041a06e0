"""The docs' tables of keys stay in step with the schema."""

import re
from pathlib import Path

import pytest
import yaml
from support import load_spec

from advcli.spec import limits, model, schema, sweep, threat, train
from advcli.spec.forms import descriptions
from advcli.spec.loader import parse_spec
from advcli.spec.names import attack_names, model_names

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "spec.md").read_text(encoding="utf-8")
OWN_PAGES = {"model": "models.md", "train": "training.md"}
BASE = {"dataset": "iris", "model": "mlp", "epsilon": 1}
SECTIONS = {
    "Top level": [schema.Spec],
    "dataset": [schema.DatasetSpec],
    "model": [*model.MODELS.values(), model.FileSpec],
    "attack": [schema.AttackSpec],
    "train": [train.TrainSpec],
    "certify": [schema.CertifySpec],
    "threat": [threat.ThreatSpec],
    "expect": [schema.GateSpec],
    "epsilon": [sweep.RangeSpec],
}


def table(heading):
    page = (DOCS / OWN_PAGES.get(heading, "spec.md")).read_text(encoding="utf-8")
    text = page.split(f"\n## {'Keys' if heading in OWN_PAGES else heading}\n")[1].split("\n## ")[0]
    lines = re.search(r"(^\|.*\n)+", text, re.MULTILINE)[0].replace("| |", "|  |").splitlines()
    return [line[2:-2].split(" | ") for line in lines[2:]]


@pytest.mark.parametrize("heading", SECTIONS)
def test_every_key_is_documented(heading):
    keys = {key for section in SECTIONS[heading] for key in descriptions(section)}
    assert {row[0].strip("`") for row in table(heading)} == keys


@pytest.mark.parametrize(
    ("heading", "key", "bare"),
    [
        ("Top level", None, None),
        ("dataset", "dataset", {"name": "iris"}),
        ("model", "model", {"kind": "mlp"}),
        ("model", "model", {"kind": "logistic"}),
        ("attack", "attack", {"kind": "pgd"}),
        ("train", "train", {}),
        ("expect", "expect", {"epsilon": 1, "min": 0}),
        ("epsilon", "epsilon", {"stop": 1}),
    ],
)
def test_typing_the_documented_defaults_changes_nothing(heading, key, bare):
    rows = [row for row in table(heading) if re.fullmatch("`[^`]+`", row[1])]
    defaults = {row[0].strip("`"): yaml.safe_load(row[1].strip("`")) for row in rows}
    if key == "model":
        defaults = {name: value for name, value in defaults.items() if name in model.MODELS[bare["kind"]].model_fields}
    assert defaults
    short, full = ({key: bare}, {key: bare | defaults}) if key else ({}, defaults)
    assert parse_spec(BASE | short) == parse_spec(BASE | full)


def test_the_limits():
    stated = [int(limit.replace(",", "")) for _, limit in table("Limits")]
    names = ("EPSILONS", "CELLS", "RESULT_ROWS", "TRANSFER_MODELS", "LAYERS", "WEIGHTS", "VALUES")
    assert stated == [getattr(limits, name) for name in names]


def test_the_names(tmp_path):
    for name in ("prod.onnx", "v1/net.onnx", "v2/net.onnx"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for typed, names in table("Names in the results"):
        listed = yaml.safe_load(typed.strip("`"))
        key, namer = ("attack", attack_names) if listed[0] in schema.ATTACK_KINDS else ("model", model_names)
        assert list(namer(parse_spec(BASE | {key: listed}, folder=tmp_path))) == re.findall("`(.+?)`", names)


@pytest.mark.parametrize("block", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
def test_the_examples_load(tmp_path, block):
    (tmp_path / "spec.yaml").write_text(block, encoding="utf-8")
    assert load_spec(tmp_path / "spec.yaml").dataset.name in schema.DATASETS
