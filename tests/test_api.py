"""`advcli.run` and `advcli.evaluate`, and what the cache may and may not answer."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from command import TINY, cache_entries, command, contents, in_own_folder, table, write_spec  # noqa: F401
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import advcli
from advcli.runner.job import Job, run_job
from advcli.runner.options import Options, no_progress_bar
from advcli.runner.plan import load_plan

X = np.random.default_rng(0).normal(size=(60, 2))
Y = (X[:, 0] > 0).astype(int)


def stages(*overrides):
    """The stages in which the cache left something to do."""
    titles = []
    options = Options(progress_bar=lambda title: titles.append(title) or no_progress_bar(title))
    run_job(Job(load_plan(Path("tiny.yaml"), overrides), out=Path("out")), options)
    return titles


def rewrite(path, data):
    """Other bytes, with the same size and time."""
    before = Path(path).stat()
    assert len(data) == before.st_size
    Path(path).write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def on_saved_rows(model):
    np.savez("rows.npz", x_test=X, y_test=Y)
    return {"dataset": "rows.npz", "model": model, "epsilon": 0.3}


@pytest.mark.parametrize(("norm", "dual"), [("linf", 1), ("l2", 2), ("l1", np.inf)])
def test_evaluate_gives_a_pipelines_closed_form(norm, dual):
    x, y = load_breast_cancer(return_X_y=True)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(x, y)
    x.flags.writeable = False
    run = advcli.evaluate(model, x, y, norm=norm, epsilon=np.linspace(0, 1, 5), units="std", frozen=[0, 1])
    reach = (2 * y - 1) * model.decision_function(x) / np.linalg.norm(model[-1].coef_[0, 2:], dual)
    for epsilon in np.linspace(0, 1, 5):
        assert run.accuracy(epsilon) == run.accuracy(epsilon, "certified") == np.mean(reach > epsilon)
    assert run.folder is None and not list(Path().iterdir()) and not cache_entries()


def test_a_float32_epsilon_keeps_its_last_whole_step():
    x = np.arange(64)[:, None]
    y = x[:, 0] >= 32
    sweep = np.arange(32, dtype=np.float32) / 255
    run = advcli.evaluate(LogisticRegression().fit(x, y), x, y, epsilon=sweep, units=255, integer=[0])
    assert [64 * run.accuracy(epsilon, "certified") for epsilon in sweep] == list(range(64, 0, -2))


def test_evaluate_takes_a_frame_and_writes_a_folder_that_compare_reads():
    pandas = pytest.importorskip("pandas")
    x, y = pandas.DataFrame(X, columns=["income", "age"]), pandas.Series(np.array(["no", "yes"])[Y])
    model = LogisticRegression().fit(x, y)
    run = advcli.evaluate(model, x, y, epsilon=0.5, out="old")
    assert run.accuracy(0) == model.score(x, y) and "standard deviations" in repr(run) and "income" in repr(run)
    assert list(pandas.DataFrame(run.records)) == list(pandas.read_csv("old/results.csv"))
    Path("spec.yaml").write_text("mine")
    assert advcli.evaluate(model, x[["age", "income"]], y, epsilon=0.5, out=".").records == run.records
    assert Path("spec.yaml").read_text() == "mine"
    command("compare", "old", ".", "--max-drop", 0)


def test_mistakes_are_named():
    model = LogisticRegression().fit(X, Y)
    for keys, said in [({"nrom": "l2"}, "did you mean `norm`"), ({"jobs": -1}, "at least 1")]:
        with pytest.raises(advcli.InputError, match=said):
            advcli.evaluate(model, X, Y, epsilon=0.1, **keys)
    with pytest.raises(advcli.InputError, match="fit"):
        advcli.evaluate(LogisticRegression(), X, Y, epsilon=0.1)
    with pytest.raises(TypeError, match="trains nothing"):
        advcli.evaluate(model, X, Y, epsilon=0.1, alpha=0.5)
    with pytest.raises(advcli.InputError, match="no result matches"):
        advcli.evaluate(model, X, Y, epsilon=0.1).accuracy(0.2)


def test_the_saved_spec_gives_the_same_results_from_elsewhere(monkeypatch):
    keys = {"norm": ["l2", "l1"], "alpha": [1, 0.5], "seed": 3, "attack": ["noise", {"kind": "bim", "target": 1}]}
    write_spec("a/tiny.yaml", dataset="rows.csv", epsilon=["8/255", 0.5], train={"epochs": 9, "epsilon": "1/3"}, **keys)
    np.savetxt("a/rows.csv", np.c_[X, Y], "%g", ",", header="p,q,y", comments="")
    monkeypatch.chdir("a")
    command("run", "tiny.yaml", "--set", "threat.increase_only=[q]")
    monkeypatch.chdir("..")
    shutil.move("a", "b")
    (folder,) = Path("b/results").iterdir()
    again, first = contents(advcli.run(folder / "spec.yaml", cache=False).folder), contents(folder)
    hold_the_datas_path = {"report.html", "run.json", "spec.yaml"}
    assert {name for name in first if first[name] != again[name]} == hold_the_datas_path


def test_saved_examples_fool_the_model_within_their_epsilon():
    model = LogisticRegression().fit(X, Y)
    advcli.evaluate(model, X, Y, epsilon=[0.2, 0.6], norm="l2", out="out", save_examples=True)
    with np.load("out/examples/model_l2.npz") as saved:
        rows, epsilons, x = saved["row"], saved["epsilon"], saved["x"]
    broken = {int(row["row"]): float(row["broken_at"]) for row in table("out/rows.csv") if row["broken_at"]}
    assert dict(zip(rows.tolist(), epsilons.tolist(), strict=True)) == broken and len(broken) > 10
    assert (model.predict(x) != Y[rows]).all() and (np.linalg.norm(x - X[rows], axis=1) <= epsilons + 1e-12).all()


def test_rows_and_examples_are_those_of_the_files_even_from_the_cache():
    pandas = pytest.importorskip("pandas")
    spec = TINY | {"alpha": [1, 0.5], "train": {"epochs": 5, "epsilon": 0.2}}
    fresh, cached = (advcli.run(spec, save_examples=True) for _ in range(2))
    written = pandas.read_csv(fresh.folder / "rows.csv")
    assert written.broken_at.isna().any() and written.certified_to.isna().any()
    assert fresh.rows == cached.rows == tuple(written.astype(object).replace({np.nan: None}).to_dict("records"))
    hardened = [example for example in cached.examples if example["alpha"] == 0.5]
    with np.load(cached.folder / "examples/mlp-8_alpha0.5_linf-0.2_linf.npz") as saved:
        for key in ("row", "epsilon", "x"):
            assert np.array_equal([example[key] for example in hardened], saved[key])


def test_evaluate_gives_rows_without_a_folder():
    model = LogisticRegression().fit([[-1], [1]], ["=no", "yes"])
    model.coef_[:], model.intercept_[:] = 1, 0
    run = advcli.evaluate(model, [[0.3], [-2], [1]], ["yes", "=no", "=no"], epsilon=[0.2, 0.5], units="raw")
    found = [(row["row"], row["label"], row["broken_at"], row["certified_to"]) for row in run.rows]
    assert found == [(0, "yes", 0.5, 0.2), (1, "=no", None, 0.5), (2, "=no", 0, None)]
    assert run.examples is None and not list(Path().iterdir())


def test_only_what_changed_runs_again():
    write_spec(alpha=[1, 0.5], train={"epochs": 5, "epsilon": 0.2})
    assert stages() == ["training", "attacking", "certifying", "closing the band"]
    assert stages() == stages("name=other", "expect=[{epsilon: 0.2, min: 0.1}]") == []
    assert stages("epsilon=[0.1, 0.2]")[0] == stages("attack=pgd")[0] == "attacking"
    assert stages("train.epsilon=0.3")[0] == stages("threat.frozen=[0]")[0] == "training"


def test_changed_data_and_damaged_entries_are_never_served():
    np.savez("rows.npz", x_train=X, y_train=Y, x_test=X, y_test=Y)
    spec = TINY | {"dataset": "rows.npz"}
    assert advcli.run(spec).accuracy(0) > 0.9
    np.savez("flipped.npz", x_train=X, y_train=1 - Y, x_test=X, y_test=Y)
    rewrite("rows.npz", Path("flipped.npz").read_bytes())
    run = advcli.run(spec)
    files = contents(run.folder)
    assert run.accuracy(0) < 0.1
    for at, path in enumerate(cache_entries()):
        data = path.read_bytes()
        path.write_bytes([data[:-1] + bytes([data[-1] ^ 1]), data[: len(data) // 2], b""][at % 3])
    assert advcli.run(spec) == run and contents(run.folder) == files


def test_a_pickle_is_read_afresh_and_a_cached_run_does_not_trust_it():
    right, wrong = (LogisticRegression().fit(X, labels) for labels in (Y, 1 - Y))
    Path("model.pkl").write_bytes(pickle.dumps(right))
    Path("own.yaml").write_text(json.dumps(on_saved_rows("model.pkl")))
    assert advcli.run("own.yaml", trust_pickle=True).accuracy(0) == right.score(X, Y)
    command("run", "own.yaml", "--trust-pickle")
    for name in ("run", "check"):
        assert "--trust-pickle" in command(name, "own.yaml", code=2)[1]
    rewrite("model.pkl", pickle.dumps(wrong))
    assert advcli.run("own.yaml", trust_pickle=True).accuracy(0) == wrong.score(X, Y)


def test_a_changed_onnx_side_file_is_read_afresh():
    onnx = pytest.importorskip("onnx")
    helper, weights = onnx.helper, np.array([[-1, 1], [0, 0]], np.float32)
    x, scores = ([helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, 2])] for name in ("x", "scores"))
    node = helper.make_node("MatMul", ["x", "w"], ["scores"])
    graph = helper.make_graph([node], "sign", x, scores, [onnx.numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, "sign.onnx", save_as_external_data=True, location="sign.onnx.data", size_threshold=0)
    spec = on_saved_rows("sign.onnx")
    assert advcli.run(spec).accuracy(0.3) == np.mean(np.abs(X[:, 0]) > 0.3)
    rewrite("sign.onnx.data", (-weights).tobytes())
    assert advcli.run(spec).accuracy(0) == 0


def test_evaluate_takes_the_models_own_keys():
    x = np.random.default_rng(0).normal(size=(80, 2))
    y = x[:, 0] > 0
    model = LogisticRegression().fit(x, y)
    run = advcli.evaluate(model, x, y, epsilon=0.1, threshold=0.9)
    assert run.accuracy(0) == ((model.predict_proba(x)[:, 1] > 0.9) == y).mean() < 0.9
    with pytest.raises(advcli.InputError, match="only for an ONNX model"):
        advcli.evaluate(model, x, y, epsilon=0.1, lowest_wins=True)
