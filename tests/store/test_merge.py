import json
from pathlib import Path

from command import in_own_folder  # noqa: F401
from folders import RUN, save
from support import load_spec

from advcli.results import Results
from advcli.spec.dump import dump_spec
from advcli.store.folder import read_folder
from advcli.store.merge import merge
from advcli.store.publish import publish
from advcli.store.write_csv import csv_files


def merged(*folders):
    results = merge(folders)
    keys = results.varying
    return keys, list(dict.fromkeys(tuple(record[key] for key in keys) for record in results.records))


def spec(**sections):
    return {"name": "exp", "dataset": {"path": "../d.csv"}, "model": [{"kind": "mlp", "hidden": [64]}]} | sections


def test_merge_adds_what_differed():
    one = save("one", spec=spec(train={"epochs": 5, "steps": 3}, seed=[0]))
    changes = {"train": {"epochs": 9, "steps": 3}, "threat": {"frozen": ["a", "b"]}, "dataset": {"path": "../../d.csv"}}
    two = save("deeper/two", spec=spec(name="two", seed=[1], **changes))
    assert merged(one, two) == (("threat.frozen", "train.epochs"), [(None, 5), ("a, b", 9)])
    results = merge([one, two, Path("deeper/../one")])
    assert (len(results.records), results.unit) == (12, "pixels")
    assert results.records[0].items() >= {"model": "mlp", "train_norm": None, "correct": 95, "epsilon": 0}.items()


def test_merge_repeats_no_column():
    logistic = save("logistic", models=("logistic",), spec=spec(model=[{"kind": "logistic", "C": 1.0}]))
    mlp, seeded = save("mlp", spec=spec()), save("seeded", seed=1, spec=spec(seed=[1]))
    assert merged(logistic, mlp, seeded)[0] == ()
    stiff = save("stiff", models=("logistic",), spec=spec(model=[{"kind": "logistic", "C": 0.1}]))
    assert merged(logistic, stiff, mlp) == (("model.C",), [(1.0,), (0.1,), (None,)])


def test_merge_always_tells_curves_apart():
    wide = save("wide", spec=spec(model=[{"kind": "mlp", "hidden": [8, 8]}]))
    assert merged(save("narrow", spec=spec()), wide) == (("model.hidden",), [("64",), ("8, 8",)])
    assert merged(save("a/exp"), save("b/exp")) == (("run",), [("a/exp",), ("b/exp",)])
    other_rows = save("other", seed=1, fingerprints={"test_rows": "other", "threat": "bb"})
    assert merged(wide, other_rows) == (("run",), [("wide",), ("other",)])


def test_merge_never_passes_two_units_off_as_one():
    folders = [save("one"), save("two", unit="standard deviations")]
    assert merged(*folders) == (("unit",), [("pixels",), ("standard deviations",)])
    results = merge(folders)
    assert results.unit == "each run's own unit"
    assert "not comparable" in results.notices[-1]


def test_what_advcli_writes_is_read_back():
    records = tuple(record | {"model": "'=a;b"} for record in read_folder(save("source")).records)
    Path("data.csv").write_text("x,y\n")
    Path("exp.yaml").write_text("{dataset: data.csv, model: [logistic, mlp], epsilon: 0.1}")
    overrides = {"one": ["train.learning_rate=1e-5"], "deeper/two": ["train.learning_rate=0.1", "epsilon=0.2"]}
    for name, settings in overrides.items():
        text = dump_spec(load_spec("exp.yaml", settings), Path(name))
        files = {"spec.yaml": text.encode(), "run.json": json.dumps(RUN).encode()}
        publish(Path(name), csv_files(Results("exp", {"linf": "pixels"}, records)) | files)
    assert read_folder(Path("one")).records == records
    assert merged(*map(Path, overrides)) == (("train.learning_rate",), [(1e-5,), (0.1,)])
