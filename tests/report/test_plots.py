"""What the plots draw, and how they name it."""

from dataclasses import replace

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from made_up import made_up
from matplotlib import font_manager
from matplotlib.figure import Figure

from advcli.report.curves import model_curves
from advcli.report.plots import fonts
from advcli.report.plots.accuracy import draw_accuracy
from advcli.report.plots.figure import PAPER_COLUMN, _figure, _own_settings, as_pdf
from advcli.report.plots.tradeoff import draw_tradeoff
from advcli.results import Results


def accuracy_plot(results):
    return draw_accuracy(results, model_curves(results))


def drawn(panel):
    axes = Figure().add_subplot()
    panel.draw(axes)
    return axes


def labels(panel):
    return [label for label, _ in panel.legend]


def merged(key, values, **options):
    run, _ = made_up(**options)
    runs = [replace(run, records=tuple(record | {key: value} for record in run.records)) for value in values]
    records = tuple(record for each in runs for record in each.records)
    return Results("all", run.units, records, varying=(key,), merged=tuple(runs))


def test_kinds_of_training_share_their_axes_with_short_labels():
    results, _ = made_up(models=["m"])
    kinds = ["auto", "fgsm", "interval", "pgd", "trades"]
    records = [record for record in results.records if record["alpha"] == 1]
    records += [each | {"train_attack": kind} for kind in kinds for each in results.records if each["alpha"] < 1]
    panel, proofs = accuracy_plot(replace(results, records=tuple(records))).panels
    assert panel.title == proofs.title == "m, α = 0.5, train ε = 0.1, L∞"
    assert labels(panel) == [*(f"{kind} training" for kind in ("ordinary", *kinds)), "worst"]
    assert labels(proofs) == [*labels(panel)[:-1], "certified"]
    assert len(drawn(panel).lines) == len(drawn(proofs).lines) == 6


def test_a_loaded_model_is_not_said_to_have_any_training():
    hardened, loaded = made_up(models=["a", "b"], alphas=[0.5])[0], made_up(models=["file"], alphas=[1.0])[0]
    (panel,) = accuracy_plot(replace(loaded, records=hardened.records + loaded.records)).panels
    assert (panel.title, labels(panel)[2]) == ("L∞", "file")


def test_hollow_markers_never_cover_the_upper_curves():
    results, _ = made_up(models=["logistic"], attacks=["auto"])
    records = [each | {"accuracy": each["accuracy"] + (each["method"] == "auto") / 450} for each in results.records]
    lines = drawn(accuracy_plot(replace(results, records=tuple(records))).panels[0]).lines
    assert [len(line.get_markevery()) for line in lines] == [0, 11, 0, 11]


def test_a_few_runs_share_their_axes_and_more_are_compared_model_by_model():
    panel, _ = accuracy_plot(merged("train.epochs", [2, 8], models=["m"])).panels
    assert labels(panel)[:2] == ["train.epochs = 2, α = 1", "train.epochs = 2, α = 0.5"]
    panels = accuracy_plot(merged("train.epochs", [2, 4, 8])).panels
    assert [labels(panel)[:3] for panel in panels] == [[f"train.epochs = {epochs}" for epochs in (2, 4, 8)]] * 4


def test_long_names_are_whole_and_inside_the_figure():
    lists = [", ".join(f"WIDE_COLUMN_{at}" for at in range(count)) for count in (9, 10)]
    (panel,) = accuracy_plot(merged("threat.frozen", lists, models=["M" * 70], alphas=[1.0])).panels
    with _own_settings(PAPER_COLUMN):
        figure, _ = _figure([panel], [], 1, PAPER_COLUMN)
        box = figure.get_tightbbox()
    assert box.x0 >= 0 and box.y0 >= 0 and box.x1 <= PAPER_COLUMN.width and box.y1 <= figure.get_figheight()
    (axes,) = figure.axes
    assert axes.get_title("left").count("M") == 70
    assert axes.get_legend().get_texts()[1].get_text().split() == f"threat.frozen = {lists[1]}".split()


@pytest.mark.parametrize("rows", [38, 450, 10_000])
def test_two_rows_are_a_small_part_of_a_trade_offs_axes(rows):
    results, _ = made_up(models=["m"], rows=rows)
    records = [each | {"accuracy": 1 - 2 * (each["alpha"] < 1) / rows} for each in results.records]
    axes = drawn(draw_tradeoff(model_curves(replace(results, records=tuple(records)))).panels[0])
    for low, high in (axes.get_xlim(), axes.get_ylim()):
        assert low < 100 - 200 / rows < 100 < high and 200 / rows <= (high - low) / 10


def write_font(path, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((500, 700)), pen.lineTo((900, 0)), pen.closePath()
    glyphs = dict.fromkeys([".notdef", "sign"], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(dict.fromkeys(map(ord, characters), "sign"))
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "MadeUp", "styleName": "Regular", "psName": "MadeUp"})
    font.setupOS2(), font.setupPost(), font.save(path)


@pytest.mark.parametrize("installed", [True, False])
def test_chinese_is_drawn_in_a_font_of_the_machine_if_there_is_one(installed, tmp_path, monkeypatch, request, caplog):
    (tmp_path / "damaged.ttf").write_text("no font")
    write_font(tmp_path / "font.ttf", "模型" if installed else "x")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: list(map(str, tmp_path.iterdir())))
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    for cached in (fonts._installed, fonts._fallbacks):
        cached.cache_clear()
        request.addfinalizer(cached.cache_clear)
    plot = accuracy_plot(made_up(models=["模型"], alphas=[1.0])[0])
    assert (b"+MadeUp" in as_pdf(plot)) == installed and "模型" in plot.svg.decode()
    assert not [record for record in caplog.records if record.name.startswith("matplotlib")]
