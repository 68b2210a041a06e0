"""What users type, and what it resolves to."""

import io
import math
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from support import load_spec

from advcli.errors import InputError
from advcli.spec.dump import dump_spec
from advcli.spec.loader import parse_evaluation, parse_spec
from advcli.spec.model import FileSpec, LogisticSpec, MlpSpec
from advcli.spec.names import attack_names, model_names
from advcli.spec.schema import AttackSpec, CertifySpec, DatasetSpec, Spec
from advcli.spec.threat import ThreatSpec
from advcli.spec.train import TrainSpec

BASE = {"dataset": "digits", "model": "mlp", "epsilon": "0.1"}
SIX = """\
dataset: digits
model: [logistic, mlp]
norm: linf
epsilon: {stop: 0.2, num: 11}
alpha: [1.0, 0.5]
train: {epsilon: 0.1}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in ("data.csv", "net.onnx", "net.skops", "logistic.onnx", "a/net.onnx", "b/net.onnx", "a/data.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    return tmp_path.resolve()


def read(content, *overrides):
    Path("spec.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_spec("spec.yaml", overrides)


def load(lines="", *overrides):
    """`lines` first, then whichever required keys they lack."""
    given = {line.partition(":")[0] for line in lines.splitlines()}
    return read(lines + "".join(f"\n{key}: {value}" for key, value in BASE.items() if key not in given), *overrides)


def problems(call, *arguments):
    with pytest.raises(InputError) as caught:
        call(*arguments)
    return caught.value.problems


def test_the_six_line_spec():
    assert read(SIX) == Spec(
        name="spec",
        dataset=DatasetSpec(name="digits"),
        model=(LogisticSpec(), MlpSpec()),
        epsilon={"linf": tuple(each / 50 for each in range(11))},
        alpha=(1, 0.5),
        train=TrainSpec(epsilon={"linf": (0.1,)}),
    )


@pytest.mark.parametrize(
    "content",
    [
        SIX.upper(),
        SIX.replace("\n", "\r\n").encode("utf-8-sig"),
        SIX.encode("utf-16"),
        f"---\n{SIX}---\n",
        SIX.replace("linf", "ｌｉｎｆ"),  # noqa: RUF001
        SIX.replace("0.5", "'1/2'").replace("linf", ".inf").replace("11", "1.1e1"),
        SIX + "attack:\nseed: ~\n",
        SIX.replace("[logistic, mlp]", "[logistic, mlp, {kind: mlp, hidden: 64}, {kind: logistic, c: 1}]"),
    ],
)
def test_other_ways_to_type_it(content):
    assert read(content) == read(SIX)


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("0", []),
        ("1e-3", [0.001]),
        ("8/255", [0.0313725490196]),
        ("010", [10]),
        ("[0.3, -0.0, 0.1, 0.30000000000000004]", [0.1, 0.3]),
        ("[0,1,2]", [1, 2]),
        ("{stop: 0.3, num: 4}", [0.1, 0.2, 0.3]),
        ("{stop: 0.3, step: 0.1}", [0.1, 0.2, 0.3]),
        ("{stop: 0.25, step: 0.1}", [0.1, 0.2, 0.25]),
        ("{start: 1, stop: 2, step: 1e9}", [1, 2]),
        ("{start: 1e-3, stop: 1, num: 4, log: yes}", [0.001, 0.01, 0.1, 1]),
    ],
)
def test_sweeps(typed, values):
    assert load(f"epsilon: {typed}").epsilon == {"linf": (0, *values)}


def test_a_gate_matches_its_point_of_the_sweep():
    spec = load("epsilon: {stop: 0.3, num: 4}\nexpect: {epsilon: 0.1, min: 57.3%, method: Worst}")
    assert (spec.expect[0].epsilon, spec.expect[0].min, spec.expect[0].method) == (
        spec.epsilon["linf"][1],
        0.573,
        "worst",
    )
    spec = load("epsilon: {stop: 16/255, step: 1/255}\nexpect: {epsilon: 7/255, min: 1}")
    assert len(spec.epsilon["linf"]) == 17
    assert spec.expect[0].epsilon == spec.epsilon["linf"][7]


def test_each_norm_gets_its_sweep_and_training_budget():
    both = "epsilon: {inf: 0.1, 2: [1]}\nalpha: 0.5\n"
    spec = load(both + "train: {epsilon: [0.2, 0.1]}")
    assert spec.norm == ("linf", "l2")
    assert spec.epsilon == {"linf": (0, 0.1), "l2": (0, 1)}
    assert spec.train.epsilon == {"linf": (0.1, 0.2), "l2": (0.1, 0.2)}
    assert load(both + "train: {epsilon: 3, norm: l1}").train.epsilon == {"l1": (3,)}
    spec = load(both + "train: {epsilon: {linf: 0.1, l2: 2}}", "norm=l2")
    assert (spec.epsilon, spec.train.epsilon) == ({"l2": (0, 1)}, {"l2": (2,)})


def test_labels_and_columns_stay_as_typed():
    spec = load(
        "dataset: {path: data.csv, classes: [no, 010, 1.0, null, 1e3], label: -1}\n"
        "threat: {frozen: [3, '3', 010, 1.0, on], units: {0: 2, '0': std}}\n"
        "attack: {kind: fgsm, target: No}"
    )
    assert spec.dataset.classes == ("no", "010", "1.0", "null", "1e3")
    assert spec.dataset.label == -1
    assert spec.threat.frozen == (3, "3", "010", "1.0", "on")
    assert spec.threat.units == {0: 2, "0": "std"}
    assert spec.attack[0].target == "No"


@pytest.mark.parametrize("typed", ["[0, inf]", "[0, .inf]", "[0, null]", "[0, +Inf]"])
def test_open_bounds(typed):
    assert load(f"threat: {{bounds: {typed}}}").threat.bounds == (0, math.inf)


def test_bounds_for_columns():
    spec = load("threat: {bounds: {age: [-.inf, 9], 2: [~, 1]}}")
    assert spec.threat.bounds == {"age": (-math.inf, 9), 2: (-math.inf, 1)}


def test_attack_defaults_and_merged_anchors():
    spec = load("attack: [bim, &a {kind: pgd, target: Least-Likely, steps: 5}, {<<: *a, steps: 9}]")
    assert spec.attack == (
        AttackSpec(kind="bim", steps=40, step_size="auto"),
        *(AttackSpec(kind="pgd", steps=n, step_size="auto", restarts=1, target="least_likely") for n in (5, 9)),
    )


def test_steps_that_just_reach_the_largest_epsilon():
    assert load("epsilon: 8/255\nattack: {kind: bim, steps: 4, step_size: 2/255}").attack[0].step_size == 2 / 255


ADAM = {"epochs": 3, "batch_size": 8, "learning_rate": 0.1, "weight_decay": 0}
ADVERSARIAL = {"norm": "l2", "attack": "pgd", "steps": 3}


@pytest.mark.parametrize(
    ("model", "alpha", "attack", "unused"),
    [
        ("logistic", 1, "auto", [*ADAM, "steps"]),
        ("logistic", [1, 0.5], "auto", [*ADAM, "steps"]),
        ("logistic", [1, 0.5], "pgd", []),
        (["logistic", "net.onnx"], 0.5, "auto", [*ADAM, "steps"]),
        ("mlp", 1, "auto", []),
        (["logistic", "mlp"], 1, "auto", []),
        (["logistic", "mlp"], 0.5, "auto", []),
    ],
)
def test_a_training_setting_that_reaches_no_model_is_refused(model, alpha, attack, unused):
    for setting, value in (ADAM | ADVERSARIAL).items():
        train = {"epsilon": 0.1, "attack": attack, setting: value}
        typed = BASE | {"model": model, "alpha": alpha, "train": train}
        if setting in unused:
            (problem,) = problems(parse_spec, typed)
            assert f"`train.{setting}` has no effect" in problem.message
        else:
            assert getattr(parse_spec(typed).train, setting) == ((value,) if setting == "attack" else value)


SAVED_BY_0_1_0 = """\
name: old
dataset: {name: iris, test: 0.25, drop: [], split_seed: 0, text: []}
model:
- {kind: logistic, C: 1.0}
norm: [linf]
epsilon:
  linf: [0.0, 0.1]
alpha: [1.0]
train:
  epsilon: {}
  norm: auto
  attack: auto
  steps: auto
  epochs: auto
  batch_size: auto
  learning_rate: auto
  weight_decay: auto
attack:
- {kind: fgsm}
- {kind: auto}
certify: bounds
threat: {units: std, bounds: none, frozen: [], increase_only: [], decrease_only: [], integer: []}
seed: [0]
expect: []
"""


def test_a_spec_saved_by_the_first_release_loads_and_is_saved_without_its_empty_lists(folder):
    spec = read(SAVED_BY_0_1_0)
    assert spec == Spec(
        name="old",
        dataset=DatasetSpec(name="iris", test=0.25),
        model=(LogisticSpec(),),
        epsilon={"linf": (0, 0.1)},
        certify=CertifySpec(kind="bounds"),
        threat=ThreatSpec(units="std", bounds="none"),
    )
    saved = dump_spec(spec, folder)
    assert "[]" not in saved
    assert read(saved) == spec


def test_an_evaluation_takes_its_own_keys_and_no_data_set():
    model = FileSpec(path=Path("in memory"))
    spec = parse_evaluation({"epsilon": "1/4", "norm": 2, "expect": None}, model)
    assert spec == Spec(
        name="evaluation", dataset=DatasetSpec(), model=(model,), norm=("l2",), epsilon={"l2": (0, 0.25)}
    )
    (problem,) = problems(parse_evaluation, {"epsilon": 1, "alpha": 1}, model)
    assert problem.message == "unknown key `alpha`"


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n" for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("lines", "line", "words"),
    [
        ("train:\n  epocs: 3", 2, "did you mean `train.epochs`"),
        ("train: {epsilon:0.1, steps: 2}", 1, "space after the colon"),
        ("train.epochs: 3", 1, "`train: {epochs: ...}`"),
        ("seed: 1\nSeed: 2", 2, "given twice"),
        ("threat:\n  units:\n    a: 1\n    a: 2", 4, "spec.yaml:3"),
        ("epsilon: {linf: 1, inf: 2}", 1, "given twice"),
        ("epsilon:\n- 0.1\n- -0.1", 3, "0 or more"),
        ("epsilon: .nan", 1, "finite"),
        ("epsilon: .inf", 1, "finite"),
        ("epsilon: 1/0", 1, "finite"),
        ("epsilon: 1e300", 1, "at most"),
        ("epsilon: 0:1:0.1", 1, "step: 0.1"),
        ("epsilon: 0,1", 1, "with a point"),
        ("epsilon: [0,1, 0,2]", 1, "decimal commas"),
        ("epsilon: [0,05]", 1, "decimal commas"),
        ("epsilon: []", 1, "needs an entry"),
        ("epsilon:", 1, "missing"),
        ("epsilon: {stop: 1, step: 1e-12}", 1, "20,000"),
        ("epsilon: {stop: 1, step: 1e-320}", 1, "20,000"),
        ("epsilon: {stop: 1, num: 1e12}", 1, "20,000"),
        ("epsilon: {stop: 1, num: 3, step: 0.1}", 1, "cannot go with"),
        ("epsilon: {stop: 1, log: true}", 1, "above 0"),
        ("epsilon: {start: 2, stop: 1}", 1, "swap"),
        ("norm: [l1, l2]\nepsilon: {l1: 1}", 2, "no values for l2"),
        ("norm: l3", 1, "`linf`, `l2`, `l1` or `l0`"),
        ("alpha: 1.5", 1, "from 0 to 1"),
        ("alpha: 0.5", 1, "needs `train.epsilon`"),
        ("alpha: 0.5\ntrain: {epsilon: 0}", 2, "above 0"),
        ("alpha: 0.5\ntrain: {epsilon: {l2: 1}}", 2, "no value for linf"),
        ("train: {epsilon: 1, attack: fgsm, steps: 5}\nalpha: 0", 1, "one step"),
        ("train: 0.1", 1, "{epsilon: ...}"),
        ("model: net.onnx\nalpha: 0.5", 2, "loaded from a file"),
        ("model: net.onnx\ntrain: {epochs: 3}", 2, "loaded from a file"),
        ("dataset: digts", 1, "did you mean `digits`"),
        ("dataset: date.csv", 1, "did you mean `data.csv`"),
        ("dataset: a", 1, "folder"),
        ("dataset: a\\data.csv", 1, "between folders"),
        ('dataset: "a\\0b"', 1, "dataset"),
        ("dataset: [iris, wine]", 1, "one file"),
        ("dataset: {limit: 5}", 1, "exactly one"),
        ("dataset: {name: iris, test: 25}", 1, "25%"),
        ("dataset: {name: iris, limit: 1.000}", 1, "`1000`"),
        ("dataset: {name: iris, classes: [1, 1]}", 1, "at least 2"),
        ("dataset:\n  path: data.csv\n  test: gone.csv", 3, "no file"),
        ("model: logistc", 1, "did you mean `logistic`"),
        ("model: {kind: logistic, hidden: [3]}", 1, "unknown key `model.hidden`"),
        ("model: {path: net.onnx, classes: [a, b, a]}", 1, "repeats"),
        ("model: {kind: mlp, hidden: [1e9]}", 1, "65,536"),
        ("model: {kind: mlp, hidden: [60000, 60000]}", 1, "weights"),
        (f"model: {{kind: mlp, hidden: {[2] * 65}}}", 1, "limit is 64"),
        ("model: {kind: mlp, name: ../x}", 1, "no slash"),
        ("model:\n- logistic\n- logistic\n- {kind: mlp, name: Logistic}", 4, "two models"),
        ("attack:\n- fgsm\n- {kind: pgd, name: a}\n- {kind: bim, name: a}", 4, "two attacks"),
        ("attack: {kind: pgd, name: Worst}", 1, "another method"),
        ("attack: {kind: noise, name: auto}", 1, "another method"),
        ("attack:\n  kind: auto\n  target: 3", 3, "takes no `target`"),
        ("attack: {kind: fgsm, steps: 3}", 1, "`bim` or `pgd`"),
        ("attack: {kind: bim, restarts: 3}", 1, "takes no `restarts`"),
        ("attack: {kind: pgd, steps: 2.5}", 1, "whole"),
        ("attack:\n- fgsm\n- kind: bim\n  step_size: 0.001", 4, "reach 0.04"),
        ("expect:\nseed: 1", 1, "`expect` is empty"),
        ("seed: 1\nExpect: null", 2, "`expect` is empty"),
        ("expect:\n-\n", 2, "must be a mapping"),
        ("model: logistic\ntrain:\n  epsilon: 1\n  epochs: 1", 4, "a convex solver"),
        ("certify:\n  kind: bounds\n  effort: 3", 3, "no effect"),
        ("model: {kind: logistic, C: 9}\nalpha: 0\ntrain: {epsilon: 1, attack: pgd, weight_decay: 1}", 1, "`model.C`"),
        ("epsilon:\n  inf:\n  - 1\n  - -1", 4, "`epsilon.linf` must be 0 or more, not `-1`"),
        ("threat:\n  units:\n    0: 1\n    '0': -1", 4, "above 0"),
        ("threat: {bounds: [1, 0]}", 1, "`[0, 1]`"),
        ("threat: {bounds: [inf, inf]}", 1, "number"),
        ("threat: {bounds: [0, .nan]}", 1, "number"),
        ("threat: {units: {a: 0}}", 1, "above 0"),
        ("expect: {epsilon: 0.1, min: 60}", 1, "write `0.6`"),
        ("expect:\n- epsilon: 0.1", 2, "`expect.min` is missing"),
        ("name: ../x", 1, "plain folder name"),
        ("name: ..", 1, "plain folder name"),
        ("name: 'C:\\x'", 1, "plain folder name"),
        ("seed: -1", 1, "0 or more"),
        (f"seed: {list(range(101))}\nalpha: 0\ntrain: {{epsilon: {list(range(1, 101))}}}", 5, "10,100"),
        (f"epsilon: {{stop: 1, num: 20000}}\nseed: {list(range(100))}", 1, "8,000,000 rows"),
        ("train:\n\tepochs: 3", 2, "a tab"),
        ("train:\n\xa0\xa0norm: l2", 2, "no-break"),
        ("seed:\xa01", 1, "no-break"),
        ("```yaml", 1, "Markdown"),
        ("seed: [1, 2\nnorm: l2", 1, "close each bracket"),
        ("seed: 1\n---", 3, "second YAML document"),
        ("seed: !!python/tuple [1]", 1, "tag"),
        ("seed: &a [*a]", 1, "&a"),
        ("seed: " + "[" * 20 + "]" * 20, 1, "nested more than 16"),
        ("seed: " + "[" * 100_000, 1, "nest"),
        (BOMB, 6, "alias"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_gets_one_error_with_its_line(lines, line, words):
    (problem,) = problems(load, lines)
    assert problem.where == f"spec.yaml:{line}"
    assert words in str(problem)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("# nothing\n", "empty"),
        ("a,b\n1,2\n", "advcli init DATA"),
        ("name: café\n".encode("cp1252"), "UTF-8"),
        (b"PK\x03\x04\x00", "UTF-8"),
        ("#" * 4_000_001, "4,000,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_files_that_are_no_spec(content, words):
    assert words in str(problems(read, content)[0])


def test_a_missing_spec():
    assert problems(load_spec, "gone.yaml")[0].where == "gone.yaml"


def test_all_errors_come_at_once_and_none_follows_from_another():
    text = "dataset: digts\nmodel: mlp\nepsilom: 1\nseed: [x, y]\nexpect:\nnorm: l2\nalpha: 0.5\ntrian: {}"
    assert sorted(each.where for each in problems(read, text)) == [f"spec.yaml:{n}" for n in (1, 3, 4, 4, 5, 8)]
    text = "epsilon:\n  linf: x\n  l3: 1\n  inf: 1\nthreat:\n  units:\n    a: 0\n    a: 1\n  frozn: a"
    assert sorted(each.where for each in problems(load, text)) == [f"spec.yaml:{n}" for n in (2, 3, 4, 7, 8, 9)]
    assert len(problems(load, f"seed: [{', '.join(f'x{n}' for n in range(5000))}]")) == 50


@pytest.mark.parametrize(
    ("before", "setting", "after"),
    [
        ("", "dataset.limit=100", "dataset: {name: digits, limit: 100}"),
        ("", "dataset.path=data.csv", "dataset: data.csv"),
        ("dataset: data.csv", "dataset.delimiter=|", "dataset: {path: data.csv, delimiter: '|'}"),
        ("", "model.hidden=[32]", "model: {kind: mlp, hidden: [32]}"),
        ("model: {kind: mlp}", "Model.0.hidden=8", "model: {kind: mlp, hidden: [8]}"),
        ("model: [logistic, mlp]", "model.1.hidden=[8,8]", "model: [logistic, {kind: mlp, hidden: [8, 8]}]"),
        ("model: [logistic, mlp]", "model.0=net.onnx", "model: [net.onnx, mlp]"),
        ("attack: [&a {kind: pgd}, *a]", "attack.1.steps=3", "attack: [pgd, {kind: pgd, steps: 3}]"),
        ("train: {epsilon: 1}", "alpha=[1,0.5]", "train: {epsilon: 1}\nalpha: [1, 0.5]"),
        ("", "train.batch-size=8", "train: {batch_size: 8}"),
        ("train: {epochs: 3}", "train.epochs=null", ""),
        ("train: {epochs: 3}", "train.epochs=auto", ""),
        ("epsilon: {stop: 1, num: 9}", "epsilon.step=0.5", "epsilon: [0.5, 1]"),
        ("threat: {units: {A: 1}}", "threat.units.cap.gain=2", "threat: {units: {A: 1, cap.gain: 2}}"),
        ("threat: {units: {0: 1}}", "threat.units.0=2", "threat: {units: {0: 2}}"),
        ("threat: {reach: {A.b: 1}}", "threat.reach.a.b=2%", "threat: {reach: {A.b: 1, a.b: 2%}}"),
        ("", "train.class-weight.0.5=2", "train: {class_weight: {0.5: 2}}"),
        ("expect: {epsilon: 0.1, min: 0}", "expect=null", ""),
        ("expect:", "Expect=null", ""),
        ("expect: {epsilon: 0.1, min: 0}", "expect.min=1", "expect: {epsilon: 0.1, min: 1}"),
    ],
)
def test_an_override_equals_the_edit(before, setting, after):
    assert load(before, setting) == load(after)


@pytest.mark.parametrize(
    ("lines", "setting", "words"),
    [
        ("", "alpha", "`=`"),
        ("", "alpha=", "value"),
        ("", "alpha=2", "0 to 1"),
        ("", "alpha=0.5", "train.epsilon"),
        ("", "alpha=1,0.5", "brackets"),
        ("", "alpha=[1,", "not valid YAML"),
        ("", "train.epocs=3", "train.epochs"),
        ("", "epsilon.stop=3", "set it whole"),
        ("", "attack.1.steps=3", "no entry 1"),
        ("", "name=../x", "folder name"),
        ("model: [logistic, mlp]", "model.hidden=3", "model.0.hidden"),
    ],
)
def test_a_bad_override_is_located_at_itself(lines, setting, words):
    (problem,) = problems(load, lines, setting)
    assert problem.where == f"--set {setting}"
    assert words in str(problem)


def test_paths_start_at_the_spec_and_overrides_at_the_working_folder(folder):
    Path("a/my.spec.yaml").write_text("dataset: data.csv\nmodel: ../b/net.onnx\nepsilon: 1")
    spec = load_spec("a/my.spec.yaml", ["dataset.test=data.csv"])
    assert spec.name == "my.spec"
    assert spec.dataset == DatasetSpec(path=folder / "a/data.csv", test=folder / "data.csv")
    assert spec.model == (FileSpec(path=folder / "b/net.onnx"),)
    Path("b/spec.yaml").write_text("dataset: data.csv\nmodel: mlp\nepsilon: 1")
    assert "`../data.csv`" in problems(load_spec, "b/spec.yaml")[0].tip


def test_stdin(folder, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SIX.replace("digits", "data.csv").encode())))
    spec = load_spec("-")
    assert (spec.name, spec.dataset.path) == ("stdin", folder / "data.csv")


def test_a_file_name_cannot_lead_out_of_the_results():
    Path("...yaml").write_text(SIX)
    assert "." not in load_spec("...yaml").name


def test_a_dump_loads_through_links_and_after_a_move(folder):
    Path("project/deep/er").mkdir(parents=True)
    Path("project/all").touch()
    Path("project/latest.onnx").symlink_to("all")
    Path("project/out").symlink_to("deep/er")
    typed = {"dataset": {"path": "all", "test": "./all"}, "model": "latest.onnx", "epsilon": 1}
    spec = parse_spec(typed, folder=Path("project"))
    assert model_names(spec) == ("latest",)
    for place in ("project", "project/out"):
        Path(place, "spec.yaml").write_text(dump_spec(spec, Path(place)))
        assert load_spec(f"{place}/spec.yaml") == spec
    Path("project").rename("moved")
    assert load_spec("moved/out/spec.yaml").dataset.test == folder / "moved/all"


def test_python_values():
    typed = {
        "dataset": {"path": Path("data.csv"), "classes": np.array(["no", "yes"]), "drop": [np.int64(2), "2"]},
        "model": ({"kind": "mlp", "hidden": (np.uint8(8),)},),
        "norm": np.inf,
        "epsilon": np.array([0.1, 0.3], dtype=np.float32),
        "alpha": [np.array(1.0), Fraction(1, 2)],
        "train": {"epsilon": "1/10", "epochs": None},
        "seed": range(3),
    }
    assert parse_spec(typed, "spec") == read(
        "dataset: {path: data.csv, classes: [no, yes], drop: [2, '2']}\nmodel: {kind: mlp, hidden: 8}\n"
        "epsilon: [0.1, 0.3]\nalpha: [1, 0.5]\ntrain: {epsilon: 0.1}\nseed: [0, 1, 2]"
    )


@pytest.mark.parametrize(("value", "words"), [(range(10**12), "200,000"), (object(), "evaluate"), (True, "whole")])
def test_bad_python_values(value, words):
    assert words in str(problems(parse_spec, BASE | {"seed": value})[0])


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("{kind: mlp, name: 'my\xa0net '}", ("my net",)),
        ("[net.onnx, net.skops]", ("net.onnx", "net.skops")),
        ("[logistic.onnx, logistic]", ("logistic.onnx", "logistic")),
        ("[a/net.onnx, {path: b/net.onnx, name: new}]", ("net", "new")),
        ("[logistic, {kind: logistic, C: 10, name: loose}]", ("logistic", "loose")),
    ],
)
def test_model_names(typed, names):
    assert model_names(load(f"model: {typed}")) == names


def test_attack_names():
    assert attack_names(load()) == ("fgsm", "auto")
    spec = load("attack: [pgd, {kind: pgd, restarts: 5, step_size: 0.5}, {kind: pgd, steps: 9, target: 3}]")
    assert attack_names(spec) == ("pgd-step_sizeauto-restarts1", "pgd-step_size0.5-restarts5", "pgd:3")


def test_loading_imports_nothing_heavy():
    read(SIX)
    code = (
        "import sys; from advcli.spec.loader import load_draft; load_draft('spec.yaml');"
        "print({'numpy', 'scipy', 'pyarrow'} & set(sys.modules))"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=environment).strip() == "set()"
