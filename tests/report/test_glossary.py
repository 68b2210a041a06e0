from dataclasses import replace

from made_up import made_up

from advcli.report.curves import model_curves
from advcli.report.glossary import glossary
from advcli.results import SelfCheck


def words(results):
    return {word for word, _ in glossary(results, model_curves(results))}


def test_the_glossary_has_the_words_that_the_page_uses():
    exact, _ = made_up(models=["logistic"], alphas=[1.0])
    assert words(exact) == {"ε", "L∞", "broken", "fgsm, auto", "exact"}
    assert words(replace(exact, self_checks=(SelfCheck("Quote `worst`."),))) - words(exact) == {"worst"}
    assert words(made_up(norms=["l2"])[0]) - words(exact) == {"L2", "worst", "certified", "undecided", "α", "train ε"}
