import re
from dataclasses import replace

import pytest
from made_up import made_up

from advcli.report.curves import model_curves
from advcli.report.headline import answers, how_to_read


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


@pytest.mark.parametrize("models", [["logistic"], ["logistic", "mlp"]])
@pytest.mark.parametrize("norms", [["linf"], ["linf", "l2", "l1"]])
def test_the_headline_is_one_sentence_with_every_norm(models, norms):
    text = answer(made_up(models=models, norms=norms)[0])
    assert text.endswith(".") and ". " not in text
    assert re.findall(r"(L\S) ε = 0.1", text) == ["L∞", "L2", "L1"][: len(norms)]


def test_a_longer_search_is_advised_only_where_it_can_help():
    def advice(*smooth):
        results, _ = made_up(models=["relu", "tanh"], alphas=[1.0])
        overviews = [replace(each, searchable=each.cell.model not in smooth) for each in results.overviews]
        return " ".join(how_to_read(model_curves(replace(results, overviews=tuple(overviews)))))

    assert "certify: exact" in advice() and "would not help" not in advice()
    assert "certify: exact" in advice("tanh") and "For tanh, advcli has no stronger proof" in advice("tanh")
    assert "certify: exact" not in advice("relu", "tanh")


def with_accuracy(results, **shares):
    """At every ε above 0."""
    records = (each | {"accuracy": shares[each["method"]]} if each["epsilon"] else each for each in results.records)
    return replace(results, records=tuple(records))


def test_the_two_ends_of_a_band_never_read_alike():
    results, _ = made_up(models=["mlp"], alphas=[1.0], attacks=[])
    text = answer(with_accuracy(results, certified=0.7208, worst=0.721))
    assert "at least 72.08% (proved) and at most 72.10%" in text


def test_no_model_is_best_at_zero_and_zero_needs_no_proof():
    one, two = (made_up(models=names, alphas=[1.0], attacks=[], certify=False)[0] for names in ("a", "ab"))
    assert "is exactly 0.0%" in answer(with_accuracy(one, worst=0))
    assert "all 2 models fall to an accuracy of 0" in answer(with_accuracy(two, worst=0))
