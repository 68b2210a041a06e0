"""The plots and the page."""

import base64
import io
import os
import pickle
import re
import subprocess
import sys
import warnings
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from made_up import NAMES, made_up, with_boundary, with_example
from PIL import Image

from advcli.report import examples
from advcli.report.curves import model_curves
from advcli.report.files import render
from advcli.report.plots.tradeoff import heat_maps
from advcli.report.text import plain
from advcli.results import Gate, SelfCheck


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def labels(svg):
    return [node.text for node in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def pixels(address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))


@pytest.fixture(scope="module")
def full():
    results, details = made_up(classes=("no", "yes"), attacks=["fgsm:least_likely"])
    details = [with_boundary(with_example(detail, [1.0, 2, 3], [1.5, 2, 3])) for detail in details]
    details[0] = with_example(details[0], [0.0, 1, 1, 0], [0.1, 1, 0.9, 0], image_shape=(2, 2))
    results = replace(
        results, gates=(Gate("floor", False, "too low"),), self_checks=(SelfCheck("a check"),), notices=("a notice",)
    )
    return results, details, render(results, details)


def test_the_page_has_every_section_and_fetches_nothing(full):
    *_, files = full
    assert set(files) == {"results.md", "accuracy.png", "accuracy.svg", "report.html"}
    page = Page(files["report.html"])
    sections = ["1 of 1 gate failed", "a check", "Accuracy against ε", "What α buys", "Adversarial examples"]
    sections += ["decision boundary", "attacker changed", "most sensitive", "by class", "targets hit", "a notice"]
    assert [section for section in [*sections, "dataset: digits"] if section not in page.text] == []
    ids = [value for key, value in page.attributes if key == "id"]
    links = [value for key, value in page.attributes if key.endswith(("src", "href")) and value[:5] != "data:"]
    links += re.findall(r"url\((.*?)\)", files["report.html"].decode())
    assert len(ids) == len(set(ids)) and set(links) <= {f"#{name}" for name in ids}


def test_another_process_with_a_matplotlibrc_gives_the_same_bytes(full, tmp_path):
    results, details, files = full
    (tmp_path / "matplotlibrc").write_text("font.size: 30\ntext.usetex: True\nsavefig.bbox: tight\nlines.marker: x\n")
    code = (
        "import pickle, sys; from advcli.report.files import render;"
        "pickle.dump(render(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer);"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    given = pickle.dumps((results, details))
    done = subprocess.run([sys.executable, "-c", code], input=given, capture_output=True, cwd=tmp_path, env=environment)
    assert done.stderr == b"" and pickle.loads(done.stdout) == files


def test_the_callers_matplotlib_settings_survive():
    with matplotlib.rc_context({"font.size": 31}):
        before = dict(dict.items(matplotlib.rcParams))
        render(*made_up(models=["m"], alphas=[1.0]))
        assert dict(dict.items(matplotlib.rcParams)) == before


def test_names_stay_text_in_the_plots_and_the_page(caplog):
    results, details = made_up(models=NAMES, alphas=[1.0], classes=NAMES, attacks=NAMES[:2])
    details = [with_boundary(with_example(detail, [0, 0], [1, 1], features=NAMES[:2])) for detail in details]
    gates = tuple(Gate(name, True, name) for name in NAMES)
    results = replace(
        results,
        name=NAMES[0],
        units={"linf": NAMES[1]},
        gates=gates,
        self_checks=tuple(map(SelfCheck, NAMES)),
        spec="\n".join(NAMES),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        files = render(results, details)
    page, drawn = Page(files["report.html"]), labels(files["accuracy.svg"])
    assert not page.tags & {"script", "a", "blink"} and not caplog.records
    assert all(plain(name) in page.text and plain(name) in drawn for name in NAMES)


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"models": [f"m{at}" for at in range(200)], "alphas": [1.0], "rows": 20}, "Showing 72 of 200"),
        ({"models": ["m"], "grid": (0.0, *np.geomspace(1e-3, 1, 1000).tolist())}, "at most 201 ε"),
        ({"models": ["m"], "classes": tuple(map(str, range(100)))}, "12 of 100 classes"),
        ({"models": ["m"], "alphas": [1.0], "attacks": [f"a{at}" for at in range(20)]}, "first 12 attacks"),
        ({"models": ["m"], "grid": (0.0,)}, "No L∞ ε above 0"),
        ({"models": ["m"], "certify": False, "rows": 1}, "nothing was certified"),
    ],
)
def test_extreme_runs_stay_small_and_say_what_is_left_out(options, note):
    files = render(*made_up(**options))
    assert note in Page(files["report.html"]).text and len(files["report.html"]) < 1_500_000


def test_merged_runs_get_curves_of_their_own():
    results, _ = made_up(models=["m"], alphas=[1.0])
    records = [record | {"train.epochs": epochs} for epochs in (2, 8) for record in results.records]
    files = render(replace(results, records=tuple(records), overviews=(), class_records=(), varying=("train.epochs",)))
    assert {"train.epochs = 2", "train.epochs = 8"} <= set(labels(files["accuracy.svg"]))


def test_the_heat_map_puts_each_model_in_its_place():
    results, _ = made_up(models=["m"], alphas=[0.25, 0.5, 1.0], train_epsilons=[0.05, 0.1, 0.2])
    (heat,), _ = heat_maps(model_curves(results))
    at_focus = [r for r in results.records if (r["method"], r["epsilon"]) == ("worst", 0.1)]
    expected = {(r["alpha"], r["train_epsilon"]): r["accuracy"] for r in at_focus}
    found = {
        (alpha, None if alpha == 1 else float(column.split()[1])): tile.worst(heat.epsilon)
        for alpha, tiles in heat.rows
        for column, tile in zip(heat.columns, tiles, strict=False)
    }
    assert found == expected


def test_the_classes_add_up_to_the_curves():
    results, _ = made_up(models=["m"], alphas=[1.0])
    (model,) = model_curves(results)
    for record in results.records:
        if record["method"] in ("worst", "certified"):
            shares = [
                (own.accuracy[record["method"]].mean(record["epsilon"]), own.rows) for own in model.classes.values()
            ]
            assert sum(share * rows for share, rows in shares) == pytest.approx(record["correct"])


@pytest.mark.parametrize("channels", ["none", "first", "last"])
def test_images_keep_their_pixels(channels):
    picture = np.random.default_rng(0).integers(0, 256, (5, 7) if channels == "none" else (5, 7, 3))
    stored = (np.moveaxis(picture, 2, 0) if channels == "first" else picture) / 255
    detail = with_example(made_up()[1][0], stored.ravel(), 1 - stored.ravel(), image_shape=stored.shape)
    (images,) = examples.images(detail)
    np.testing.assert_array_equal(pixels(images.clean), picture)
    np.testing.assert_array_equal(pixels(images.adversarial), 255 - picture)


def test_a_small_change_in_a_large_column_is_visible():
    _, (detail,) = made_up(models=["m"], alphas=[1.0])
    table = examples.changed_values("m", with_example(detail, [1e6, 3, 5], [1e6 + 0.75, 3, 4]), [])
    assert table.rows[1:] == [("f2", "5", "4", "-1"), ("f0", "1000000", "1000001", "+0.75")]


def test_exact_curves_are_shown_once_with_no_word_of_a_band():
    files = render(*made_up(models=["logistic"], seeds=[0, 1]))
    for text in (files["results.md"].decode(), Page(files["report.html"]).text):
        assert "exact" in text and not re.search("worst|undecided|truth|effort", text)
    assert files["results.md"].decode().count("| exact |") == 2
    assert "exact = auto" in labels(files["accuracy.svg"])


def test_a_band_is_explained_once_beside_exact_curves():
    files = render(*made_up(alphas=[1.0], norms=["linf", "l2"]))
    for text in (files["results.md"].decode(), Page(files["report.html"]).text):
        assert text.count("The truth lies") == text.count("certify: exact") == 1
    assert "`certify: exact`" in files["results.md"].decode()
    assert {"logistic (exact)", "mlp-64", "certified", "undecided"} <= set(labels(files["accuracy.svg"]))
