from made_up import made_up

from advcli.report.curves import model_curves
from advcli.report.headline import answers


def answer(results):
    return answers(results, model_curves(results))[0]


def test_the_answer_claims_only_what_is_known():
    def share(results, method):
        (found,) = (r for r in results.records if (r["method"], r["epsilon"]) == (method, 0.1))
        return f"{100 * found['accuracy']:.1f}%"

    exact, bracketed = (made_up(models=[model], alphas=[0.5])[0] for model in ("logistic", "mlp"))
    unproved, _ = made_up(models=["logistic"], alphas=[0.5], certify=False)
    assert f"exactly {share(exact, 'worst')}" in answer(exact)
    lower, upper = share(bracketed, "certified"), share(bracketed, "worst")
    assert f"at least {lower} (proved) and at most {upper}" in answer(bracketed)
    assert f"at most {share(unproved, 'worst')} (nothing was proved)" in answer(unproved)
