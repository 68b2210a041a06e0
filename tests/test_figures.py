"""A measured figure has one source, in results/ or docs/performance.md. Pages that repeat it agree with that."""

import json
import re
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parent.parent


def read(path):
    return (ROOT / path).read_text("utf-8")


def curve(experiment, method, column="accuracy", **which):
    """The one curve that matches, by ε, as the mean over its seeds."""
    table = pd.read_csv(ROOT / "results" / experiment / "results.csv").rename(columns={"model.C": "C"})
    for key, value in {"method": method, "norm": "linf", **which}.items():
        table = table[table[key] == value]
    assert len(table) == table.epsilon.nunique() * table.seed.nunique() > 0
    return table.groupby("epsilon")[column].mean()


def transferred(epsilon, model, alpha):
    """The model's accuracy on the examples that were made on the plain mlp-64."""
    for counts in json.loads(read("results/transfer/run.json"))["transfer_counts"]:
        pair = [(counts[end]["model"], counts[end]["alpha"]) for end in ("source", "target")]
        if pair == [("mlp-64", 1), (model, alpha)]:
            return counts["correct"][str(epsilon)] / counts["rows"]


def median_distance(attack):
    return float(
        re.search(rf"\| {attack} \| \S+ \| (\S+) \| \S+ \|$", read("results/mnist-iterative/results.md"), re.M)[1]
    )


def sources():
    """The source of each percentage in docs/experiments.md, in the page's order. A string is a paper's own figure."""
    yield from (curve("one-step-10", method)[0.14] for method in ("fgsm", "worst"))

    for experiment, alpha, in_paper in [
        ("mnist-3v7", 1, "1"),
        ("mnist-softmax", 1, "0.1"),
        ("mnist-fgsm-training", 1, "10.6"),
        ("mnist-fgsm-training", 0.5, "82.1"),
    ]:
        worst = curve(experiment, "worst", alpha=alpha)
        yield from (worst[0], curve(experiment, "fgsm", alpha=alpha)[0.25], in_paper, worst[0.25])
    yield from (curve("mnist-fgsm-training", "worst", alpha=alpha)[0.05] for alpha in (0.5, 1))
    yield curve("mnist", "certified", model="mlp-256-128", alpha=0.5)[0.1]
    yield curve("mnist", "worst", model="mlp-256-128", alpha=1)[0.1]

    yield 1 - median_distance("bim") / median_distance("fgsm")
    yield from (curve("mnist-iterative", f"{attack}:least_likely", "target_hit")[0.2] for attack in ("fgsm", "bim"))

    for alpha in (1, 0.75, 0.5, 0):
        yield from curve("mnist-alpha", "worst", alpha=alpha)[[0, 0.3]]
    yield from (curve("alpha", "worst", alpha=0.5, train_epsilon=epsilon)[0.15] for epsilon in (0.05, 0.15))
    yield curve("alpha", "worst", alpha=1)[0]
    yield curve("alpha", "worst", alpha=0.5, train_epsilon=0.05)[0]

    for defence in ("auto", "interval", "pgd", "trades", "fgsm"):
        worst = curve("defences", "worst", train_attack=defence)
        yield from (worst[0], worst[0.1], curve("defences", "certified", train_attack=defence)[0.1], worst[0.125])

    for epsilon in (0.3, 0):
        yield from (curve("sweep", "worst", C=c)[epsilon] for c in (0.01, 100))

    for epsilon in (1, 0):
        yield from (curve("loans", "worst", norm="l0", model=model)[epsilon] for model in ("scorecard", "logistic"))

    yield from (curve("quickstart", method, model="mlp-64", alpha=0.5)[0.18] for method in ("worst", "auto", "fgsm"))

    yield from (
        transferred(0.1, *model) for model in [("mlp-64", 1), ("mlp-64-32", 1), ("logistic", 1), ("mlp-64", 0.5)]
    )


def test_the_experiments_figures_are_those_of_the_results():
    page = read("docs/experiments.md")
    said = [(figure, line) for line in page.splitlines() for figure in re.findall(r"([\d.]+)%", line)]
    true = [source if isinstance(source, str) else f"{100 * source:.1f}" for source in sources()]
    pairs = zip(said, true, strict=True)
    assert [f"{figure}% should be {right}% in: {line}" for (figure, line), right in pairs if figure != right] == []


def test_the_curves_that_the_experiments_call_equal_are_equal():
    for norm in ("linf", "l2"):
        assert curve("one-step-2", "fgsm", norm=norm).equals(curve("one-step-2", "certified", norm=norm))
    assert curve("exact", "auto").equals(curve("exact", "certified"))


def numbers(text):
    return set(re.findall(r"\d+(?:[.,]\d+)*", text))


def ratios(text):
    """Both ends of "8 to 11×" or "8–11×", and the number in "2,900 times"."""
    return numbers(" ".join(re.findall(r"(?:[\d.,]+(?: to |–))?[\d.,]+(?:×|\s+times)", text)))


def test_the_readmes_speed_figures_are_those_of_the_performance_page():
    speed = read("README.md").split("\n## Speed")[1].split("\n## ")[0]
    source = read("docs/performance.md")
    assert ratios(speed)
    assert ratios(speed) - ratios(source) == set()
    assert numbers(speed) - numbers(source) == set()
