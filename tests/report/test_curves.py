from made_up import made_up

from advcli.report.curves import model_curves
from advcli.results import describe


def test_a_cell_has_one_name():
    (model,) = model_curves(made_up(models=["m"], norms=["l2"], alphas=[0.5], seeds=[1, 2])[0])
    assert (
        model.first_seed_label
        == describe(model.cell)
        == f"{model.label}, L2, seed 1"
        == "m, α = 0.5, train ε = 0.1, L2, seed 1"
    )
