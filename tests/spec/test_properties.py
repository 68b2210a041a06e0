"""Seeded random specs: they survive a dump, agree with the JSON Schema, and never end in a traceback."""

import json
import math
import random
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml
from support import load_spec

from advcli.errors import InputError
from advcli.spec.dump import dump_spec, spec_schema
from advcli.spec.loader import parse_spec
from advcli.spec.names import attack_names, model_names
from advcli.spec.schema import Spec

TEXTS = ["no", "010", "1.0", "7", "-1", "null", "~", "1e3", "a: b", "#x", " é ", "<<", "*a", "a\nb", "'", "\xa0x", "😀"]
FILES = ["all", "iris", "mlp", "0.5", "~old", "a b.csv", "é#.onnx"]
VALIDATOR = jsonschema.Draft7Validator(spec_schema())


@pytest.fixture
def folder(tmp_path):
    for name in FILES:
        (tmp_path / name).touch()
    (tmp_path / "out").mkdir()
    return tmp_path


def random_spec(rng):
    def some(**values):
        return {key: value for key, value in values.items() if rng.random() < 0.5}

    def one(*values):
        return rng.choice(values)

    def size():
        return one(10 ** rng.uniform(-9, 3), rng.randint(1, 9), "8/255", "1e-3")

    def sweep():
        log = {"start": 1e-10, "stop": size(), "log": True}
        return one(size(), [size(), size()], {"stop": size(), "num": rng.randint(2, 30)}, {"stop": 1, "step": 0.3}, log)

    def columns():
        return rng.sample([*TEXTS, 0, 7, -1], rng.randint(1, 3))

    def path():
        return "./" + rng.choice(FILES)

    norms = rng.sample(["linf", "l2", "l1"], rng.randint(1, 3))
    table = some(test=one("all", 0.3, "20%", path()), label=columns()[0], classes=rng.sample(TEXTS, 2), drop=columns())
    table |= some(limit=9, header=False, skip=0, delimiter=one("tab", ";", " "), decimal=",", sheet=one(*TEXTS))
    mlp = {"kind": "MLP", **some(hidden=[3, 3], activation="tanh", name=one("no", "010", "a: b"))}
    loaded = one(path(), {"path": path(), "classes": rng.sample(TEXTS, 3)})
    pgd = {"kind": "pgd", **some(steps=7, step_size=1e3, restarts=2, target=one("random", *TEXTS))}
    threat = some(
        units=one("std", {column: one(size(), "range") for column in columns()}),
        bounds=one("none", "data", [0, math.inf], {column: [None, size()] for column in columns()}),
        frozen=columns(),
        integer=columns()[0],
    )
    gate = {"epsilon": size(), "min": rng.random(), **some(model="010", norm=2, alpha=1 / 3, seed=1, method="fgsm")}
    alpha = one(1, 0, [1, rng.random()])
    train = {"epsilon": one(size(), {norm: [size(), size()] for norm in norms})}
    if alpha != 1:
        train |= {"attack": "pgd"} | some(norm=norms[0], epochs=one("auto", 3), learning_rate=size())
    if isinstance(alpha, list):
        train |= some(weight_decay=0)
    return {
        "dataset": one("iris", "Breast_Cancer", path(), {"path": path(), **table}),
        "model": [one("logistic", {"kind": "logistic", "C": size()}), *rng.sample([mlp, loaded], rng.randint(0, 2))],
        "norm": norms,
        "epsilon": one(sweep(), {norm: sweep() for norm in norms}),
        "alpha": alpha,
        "train": train,
        **some(name=one("010", "my run", "é"), seed=one(4, [2, 1, 2]), threat=threat),
        **some(attack=one("noise", ["bim", "pgd", pgd]), certify="none", expect=one(gate, [gate])),
    }


@pytest.mark.parametrize("seed", range(4))
def test_valid_specs(folder, seed):
    rng = random.Random(seed)
    for _ in range(20):
        typed = random_spec(rng)
        VALIDATOR.validate(typed)
        spec = parse_spec(typed, "spec", folder)
        assert Spec.model_validate(spec.model_dump(), strict=True) == spec
        assert tuple(spec.epsilon) == spec.norm
        assert all(grid[0] == 0 and list(grid) == sorted(set(grid)) for grid in spec.epsilon.values())
        assert len(set(model_names(spec))) == len(spec.model)
        assert len(set(attack_names(spec))) == len(spec.attack)

        (folder / "spec.yaml").write_text(yaml.safe_dump(typed, sort_keys=False))
        assert load_spec(folder / "spec.yaml") == spec

        place = rng.choice([folder, folder / "out"])
        text = dump_spec(spec, place)
        (place / "dumped.yaml").write_text(text, encoding="utf-8")
        assert load_spec(place / "dumped.yaml") == spec
        assert str(folder) not in text
        VALIDATOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize("seed", range(4))
def test_damaged_specs_load_or_say_where(folder, seed):
    rng = random.Random(seed)
    scraps = [
        b"",
        *(bytes([each]) for each in b"[]{}:,-&*!?|>\"'%\t\n \xff\x00"),
        b"null",
        b"[]",
        b"{}",
        b"1e999",
        b"<<",
    ]
    keys = ["model", "attack", "epsilon", "train", "threat", "dataset", "units", "bounds", "kind", "0", "1", "path", ""]
    refused = 0
    for _ in range(25):
        whole = yaml.safe_dump(random_spec(rng), default_flow_style=None).encode()
        for _ in range(8):
            at = rng.randrange(len(whole))
            damaged = whole[:at] + rng.choice(scraps) + whole[at + rng.randrange(8) :]
            setting = ".".join(rng.choices(keys, k=rng.randint(1, 4))) + "=" + rng.choice([*TEXTS, "[[1]]", "{[]: 1}"])
            for content, overrides in ((damaged, []), (whole, [setting])):
                (folder / "spec.yaml").write_bytes(content)
                try:
                    spec = load_spec(folder / "spec.yaml", overrides)
                    assert Spec.model_validate(spec.model_dump(), strict=True) == spec
                except InputError as error:
                    refused += 1
                    assert all(problem.where for problem in error.problems)
    assert 200 < refused < 400


def test_ranges_agree_with_numpy():
    rng = random.Random(0)
    for _ in range(100):
        start, num = rng.uniform(1e-3, 1), rng.randint(2, 200)
        stop = start + rng.uniform(0.1, 50)
        for more, expected in (
            ({"num": num}, np.linspace(start, stop, num)),
            ({"step": (stop - start) / (num - 1)}, np.linspace(start, stop, num)),
            ({"num": num, "log": True}, np.geomspace(start, stop, num)),
        ):
            spec = parse_spec({"dataset": "iris", "model": "mlp", "epsilon": {"start": start, "stop": stop, **more}})
            np.testing.assert_allclose(spec.epsilon["linf"], [0, *expected], rtol=1e-11)


def test_the_schema_is_json_schema():
    jsonschema.Draft7Validator.check_schema(json.loads(json.dumps(spec_schema(), allow_nan=False)))


@pytest.mark.parametrize(
    "change",
    [
        {"epsilon": None},
        {"epsilon": -1},
        {"epsilon": "wide"},
        {"epsilon": {"num": 3}},
        {"alpha": [1.5]},
        {"name": "../x"},
        {"norm": "l3"},
        {"train": {"epocs": 3}},
        {"model": {"kind": "logistic", "hidden": [3]}},
        {"model": {"hidden": [3]}},
        {"attack": {"steps": 3}},
        {"threat": {"bounds": [0]}},
        {"expect": [{"epsilon": 1, "min": 60}]},
    ],
    ids=str,
)
def test_the_schema_refuses_what_the_loader_does(change):
    typed = {"dataset": "iris", "model": "mlp", "epsilon": 1} | change
    assert not VALIDATOR.is_valid(typed)
    with pytest.raises(InputError):
        parse_spec(typed, folder=Path())
