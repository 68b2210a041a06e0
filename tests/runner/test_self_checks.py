"""Each self-check speaks when it should, and only then."""

import numpy as np
import pytest
from support import lr, measure, net, run_without_files, save

X = np.r_[np.linspace(0.05, 1, 20), -np.linspace(0.05, 1, 20)][:, None]
Y = (X[:, 0] > 0).astype(int)
GRID = [0.22, 0.42, 0.62, 0.82]


def checks(network=None, x=X, y=Y, epsilon=GRID, **keys):
    return measure(network or lr(1), x, y, epsilon, **keys).run.checks


def test_a_sound_experiment_draws_no_remark():
    assert checks(attack=["noise", "fgsm", "bim", "pgd", "auto", {"kind": "fgsm", "target": 1}]) == ()


@pytest.mark.parametrize(("misled", "said"), [(1, False), (20, True)])
def test_an_attack_that_falls_well_short_of_worst(misled, said):
    network = net(([[0, 1, 0], [0, 0, 10]], [0, -1, -5]))  # From the origin, the runner-up is not the nearest class.
    x = np.array([[0.0, 0.0]] * misled + [[0.0, 0.4]] * 10 + [[-9.0, -9.0]] * (30 - misled))
    found = checks(network, x, [0] * 40, 0.6, norm="l2")
    assert len(found) == said
    assert all("`fgsm` leaves 75.0% at ε = 0.6" in each and "`worst` is 25.0%" in each for each in found)


def test_one_step_beating_many():
    # Each row's gradient points past a dip to a cliff. One whole step lands beyond it; small ones stay in the dip.
    network = net(([[1, 1, 1]], [1, -0.2, -0.6], "relu"), ([[0, 1], [0, -2], [0, 20]], [3, 0]))
    x = np.r_[np.zeros(10), np.full(30, -9)][:, None]
    found = checks(network, x, [0] * 40, 1, attack=["fgsm", "bim"])
    assert sum("`fgsm` beats `bim` by 10 rows at ε = 1" in each for each in found) == 1
    assert checks(network, x, [0] * 40, 1, attack=["fgsm", "auto"]) == ()


def test_a_sweep_that_stops_too_soon():
    (said,) = checks(epsilon=[0.001, 0.002])
    assert "stops at ε = 0.002" in said


def test_a_sweep_that_starts_too_late():
    (said,) = checks(epsilon=[5, 10, 15])
    assert "already gone at ε = 5" in said


def test_a_sweep_may_end_with_accuracy_gone():
    assert checks(epsilon=[*GRID, 1.02, 1.22]) == ()


def test_a_sweep_that_suits_one_of_the_models_draws_no_remark(tmp_path):
    np.savez(tmp_path / "rows.npz", x_test=np.c_[X, 100 * np.sign(X)], y_test=Y)
    models = [str(save(network, tmp_path / f"m{i}.npz")) for i, network in enumerate([lr(1, 0), lr(0, 1)])]
    spec = {"dataset": str(tmp_path / "rows.npz"), "model": models, "epsilon": GRID, "threat": {"units": "raw"}}
    assert run_without_files(spec).checks == ()


@pytest.mark.parametrize("network", [lr(0, b=1), net(([[1]], [-9], "relu"), ([[1, 0]], [0, 1]))])
def test_a_model_that_predicts_one_class(network):
    assert sum("predicts only `1`" in each for each in checks(network)) == 1


def test_a_model_that_does_not_fit_its_data_is_in_the_headline():
    run = measure(lr(-1), X, Y, GRID).run
    said = "clean accuracy is no better than always answering the commonest class: 0.0% against 50.0%"
    assert said in " ".join(repr(run).partition("At L∞")[0].split())


def test_a_network_that_auto_did_not_attack():
    network = net(([[1, -1]], [0, 0], "relu"), ([[0, 1], [1, 0]], [0, 0]))
    (said,) = checks(network, attack="fgsm")
    assert "`auto` did not run" in said
    assert checks(network, attack="auto") == checks(lr(1), attack="fgsm") == ()


def test_one_class_is_no_surprise_where_the_rows_have_one():
    assert checks(x=X[:20], y=Y[:20]) == ()


def test_a_model_that_is_merely_wrong_is_not_said_to_predict_one_class():
    assert not any("predicts only" in each for each in checks(lr(-1)))
