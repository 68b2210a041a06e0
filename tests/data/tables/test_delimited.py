"""Tables as people save them. Each is read whole, and in short chunks."""

import bz2
import csv
import gzip
import io
import lzma
import os
import random
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sample_table import CLEAN, FRAME, assert_is_the_frame, load

from advcli.data import files
from advcli.data.load import load_dataset
from advcli.data.tables import delimited
from advcli.errors import InputError
from advcli.spec.schema import DatasetSpec

LINES = CLEAN.splitlines()


@pytest.fixture(params=["whole", "in chunks"])
def read(request, tmp_path, monkeypatch):
    if request.param == "in chunks":
        monkeypatch.setattr(delimited, "CHUNK", 300)

    def read(contents, name="table.csv", **keys):
        (tmp_path / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return load(tmp_path / name, **keys)

    return read


def saved(frame=FRAME, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def edited(line, text):
    return "\n".join([*LINES[: line - 1], text, *LINES[line:]]) + "\n"


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", text)
        archive.writestr("__MACOSX/._table.csv", "")
    return buffer.getvalue()


SAVED = {
    "clean": CLEAN,
    "semicolons": saved(sep=";"),
    "tabs": saved(sep="\t"),
    "bars": saved(sep="|"),
    "spaces": saved(sep=" ").replace(" ", "   "),
    "decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "currency": saved(FRAME.assign(pay=FRAME.pay.map("${:,.2f}".format))),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Customers, 2024\n\n" + CLEAN,
    "padded title": "Customers,,,\nRows,60,,\n,,,\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("yes\n", "yes\n\n").replace("no\n", "no\n,,,\n", 9) + "  \n",
    "a long blank end": CLEAN + ",,,\n" * 200 + "\n" * 700 + " \n" * 400,
    "quoted": saved(quoting=csv.QUOTE_ALL),
    "quoted and spaced": saved(quoting=csv.QUOTE_ALL).replace(",", " , "),
    "spaced": CLEAN.replace(",", ", "),
    "line breaks in cells": saved(FRAME.replace("New York", "New\nYork")),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "letter case": CLEAN.replace("yes\n", "YES \n", 3),
    "pandas index": saved(index=True),
    "identifier": saved(FRAME.set_axis([f"c{i}" for i in range(60)]), index=True, index_label="customer"),
}
PACKED = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_file_equals_the_clean_one(read, form):
    assert_is_the_frame(read(SAVED[form]))


@pytest.mark.parametrize("form", ["clean", "decimal commas", "tabs", "spaces", "spaced", "trailing delimiter"])
def test_a_file_with_no_header_keeps_its_first_row(read, form):
    assert_is_the_frame(read("Customers\n" + SAVED[form].partition("\n")[2]), columns=("0", "1", "2"))


@pytest.mark.parametrize("ending", PACKED)
def test_packed_files_are_read_and_truncated_ones_refused(read, ending):
    packed = PACKED[ending](CLEAN.encode())
    assert_is_the_frame(read(packed, f"table.csv.{ending}"))
    for contents, name in ((packed[:-40], f"t.csv.{ending}"), (CLEAN, f"t.csv.{ending}"), (packed, "t.csv")):
        with pytest.raises(InputError, match=r"t\.csv.*(truncated|not text)"):
            read(contents, name)


def test_an_accent_far_into_the_file_decides_the_encoding(read, monkeypatch):
    monkeypatch.setattr(files, "SCAN_BYTES", 64)
    text = CLEAN.replace("ü", "u") + "1,2,Málaga €,no\n"
    for encoding in ("utf-8", "cp1252"):
        assert "Málaga €" in read(text.encode(encoding)).categories[2]


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("0,1,2\n.5,.7,0\n.1,.2,1\n", ("0", "1"), 2),
        ("0,1,label\n.5,.7,a\n.1,.2,b\n", ("0", "1"), 2),
        ("2019,2020,y\n5,7,0\n1,2,1\n", ("2019", "2020"), 2),
        ("# a,b,y\n5,7,0\n1,2,1\n", ("a", "b"), 2),
        ("".join(f"c{i},{i},{i + 1},{i % 2}x\n" for i in range(1, 13)), ("0", "1", "2"), 12),
        ("size,y\nbig,a\nbig,b\nsmall,a\n", ("size",), 3),
        ("big,a\nbig,b\nsmall,a\n", ("0",), 3),
        ("?,,1,0\n2,3,4,1\n5,6,7,0\n", ("0", "1", "2"), 3),
        ("1,5;2,5;0\n3,5;4,5;1\n", ("0", "1"), 2),
    ],
)
def test_headers_are_told_from_rows(read, text, columns, rows):
    dataset = read(text)
    assert (dataset.columns, len(dataset.y_test)) == (columns, rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (edited(50, "31,1O.5,None,no"), r"csv:50: `1O.5` is not a number.*`pay`"),
        (edited(50, "31,inf,None,no"), "csv:50: .*infinite"),
        (edited(50, "31,None,no"), "csv:50: this row has 3 cells"),
        (edited(50, "31,2,None,no,7"), "csv:50: this row has 5 cells"),
        (edited(50, '31,2,None,"no'), "csv:50: .*quotes"),
        (edited(61, '31,2,None,"no'), "csv:61: .*quotes"),
        (edited(50, "31,2,None,"), "csv:50: this row has no label"),
        (edited(50, LINES[0]), "csv:50: `age` is not a number"),
        (edited(2, "years,EUR,,"), "csv:2: this row has words"),
        (edited(1, "age,pay,age,label"), "2 columns are named `age`"),
        (edited(1, "age,pay,town"), "the header has 3 names"),
        ("\n\n" + edited(50, '31,"2,5",None,no'), "csv:52: (?s:.*)dataset.decimal"),
        ("1,abc,3,0\n1,2,3,1\n4,5,6,0\n", "dataset.header"),
        ("a;y\n1.234;0\n950;1\n", "dataset.decimal"),
        (saved(FRAME[["age", "pay"]]), "`pay` looks continuous"),
        (saved(FRAME.assign(age=FRAME.age.map("{} kg".format))), "numbers with a unit"),
        (saved(FRAME.assign(label="no")), "two classes"),
        (saved(FRAME[["label", "age", "pay"]]), "set `dataset.label: label`"),
        (LINES[0], "no rows"),
        ("", "no rows"),
        ("a\n1\n2\n", "one column"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_table_says_where_and_why(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_keys_settle_what_is_ambiguous(read):
    assert read("a;y\n1.234;0\n950;1\n", decimal=",").x_test[0, 0] == 1234
    assert read("a;y\n1.234;0\n950;1\n", decimal=".").x_test[0, 0] == 1.234
    assert read("1,abc,3,y\n1,2,3,1\n4,5,6,0\n", header=True).columns == ("1", "abc", "3")
    assert read("a,y\n2,0\n3,1\n5more,1\n", text=("a",)).categories == {0: ("2", "3", "5more")}
    assert read("a:y\n2:0\n3:1\n", delimiter=":").columns == ("a",)
    assert_is_the_frame(read("a,b,c,d\n1,2,3,4\n" + CLEAN, skip=2))
    assert_is_the_frame(read(CLEAN + "1,2,None,\n", classes=("yes", "no")))
    dataset = read(CLEAN, label="Town", drop=(0,))
    assert (dataset.columns, dataset.classes) == (("pay", "label"), ("New York", "None", "Zürich"))


def test_gaps_stay_gaps_and_a_late_column_is_judged_whole(read):
    text = "a,late,note,flag,y\n" + "1,,,true,Some\n ?,NA,,False,None\n" * 200 + "2,0.5,hello,,Some\n"
    dataset = read(text)
    assert (dataset.classes, dataset.categories) == (("None", "Some"), {2: ("hello",)})
    assert np.isnan(dataset.x_test).sum(axis=0).tolist() == [200, 400, 400, 1]
    np.testing.assert_array_equal(dataset.x_test[[0, -1]], [[1, np.nan, np.nan, 1], [2, 0.5, 0, np.nan]])


def test_a_late_number_keeps_its_digits_and_a_late_slip_its_line(read):
    text = "a,b,y\n" + "1,2,0\n3,,1\n" * 200
    assert read(text).x_test.dtype == np.float32
    np.testing.assert_array_equal(read(text + "0.1,16777217,0\n").x_test[-3:], [[1, 2], [3, np.nan], [0.1, 16777217]])
    with pytest.raises(InputError, match="csv:403: this row has no label"):
        read(text + "\n1,2,?\n" + "1,2,0\n1,2,?\n" * 5)


def test_an_identifier_is_dropped_with_a_word_unless_a_model_may_read_it(tmp_path):
    (path := tmp_path / "t.csv").write_text(saved(index=True, index_label="PassengerId"), encoding="utf-8")
    assert "`PassengerId` names each row" in load(path).notices[0]
    assert "PassengerId" in load_dataset(DatasetSpec(path=path, test="all"), loaded_model=True).columns


def test_a_test_file_is_matched_to_its_training_file(read, tmp_path):
    test = tmp_path / "test.csv"
    test.write_text("LABEL;extra;town;pay;age\nYes.;1;Athens;2,5;30\nno;1;zürich;;40\n", encoding="utf-8")
    dataset = read(CLEAN, test=test)
    assert (dataset.classes, dataset.categories[2]) == (("no", "yes"), ("Athens", "New York", "None", "Zürich"))
    np.testing.assert_array_equal(dataset.x_test, [[30, 2.5, 0], [40, np.nan, 3]])
    np.testing.assert_array_equal(dataset.x_train[:, 2], pd.factorize(FRAME.town, sort=True)[0] + 1)
    assert dataset.y_test.tolist() == [1, 0]
    assert "`extra`" in dataset.notices[-1]
    for text, message in (("age,town,label\n1,a,no\n", "no column `pay`"), ("1,2,a,maybe\n1,2,a,maybe\n", "`maybe`")):
        test.write_text(text)
        with pytest.raises(InputError, match=message):
            read(CLEAN, test=test)


def test_damage_is_an_input_error_and_never_loses_a_row_unsaid(read):
    draw = random.Random(0)
    for _ in range(150):
        text, at = CLEAN, draw.randrange(len(CLEAN))
        text = text[:at] + draw.choice(['"', ",", ";", "\n", "\0", " ", "x", "", '""', "\t"]) + text[at + 1 :]
        try:
            dataset = read(text)
        except InputError:
            continue
        assert len(dataset.y_test) == 60 or any("skipped" in notice or "header" in notice for notice in dataset.notices)


def test_a_file_that_would_not_fit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "memory_limit", lambda: 1 << 30)
    # The end is damaged, so a reader that got there would say that instead.
    (tmp_path / "big.csv.gz").write_bytes(gzip.compress(b"1,0\n" * (1 << 18)) * 2_000 + b"damage")
    with pytest.raises(InputError, match="once unpacked"):
        load(tmp_path / "big.csv.gz")


@pytest.mark.parametrize(
    ("name", "test", "options", "classes"),
    [
        ("adult.data", "adult.test", {"header": None}, ("<=50K", ">50K")),
        ("german.csv", None, {"header": None}, ("1", "2")),
        ("winequality-red.csv", None, {"sep": ";"}, tuple("345678")),
        ("spambase.data", None, {}, ("0", "1")),
    ],
)
def test_uci_tables_are_read_to_the_last_digit(name, test, options, classes):
    folder = Path(os.environ.get("ADVCLI_DATA", "absent")) / "tables"
    if not (folder / name).exists():
        pytest.skip(f"$ADVCLI_DATA/tables/{name} is absent")
    dataset = load(folder / name, test=folder / test if test else "all")
    assert dataset.classes == classes
    for x, file in ((dataset.x_train, name), (dataset.x_test, test or name)):
        numbers = pd.read_csv(folder / file, **options).iloc[:, :-1].select_dtypes("number")
        np.testing.assert_array_equal(np.delete(x, list(dataset.categories), axis=1), numbers)


def column(cells, delimiter=","):
    """A table whose first column has these cells."""
    rows = [(cell, i % 7, "ab"[i % 2]) for i, cell in enumerate(cells)]
    return saved(pd.DataFrame(rows, columns=["v", "w", "y"]), sep=delimiter)


def outcome(read, text):
    try:
        dataset = read(text)
    except InputError as error:
        return "asks" if "dataset.decimal" in str(error) else "refuses"
    return "text" if dataset.categories else sorted(dataset.x_test[:, 0].tolist())


@pytest.mark.parametrize(
    ("late", "delimiter", "expected"),
    [
        (["2.744"], ";", "asks"),
        (["5,706"], ";", "asks"),
        (["5,706"], ",", "asks"),
        (["2.744"], ",", [2.744]),
        (["2.744", "3,5"], ";", [3.5, 2744]),
        (["2.744"] * 400 + ["3,5"], ",", [3.5] + [2744] * 400),
        (["2.744"] * 400 + ["1,500"], ",", "asks"),
        (["2.744", "3.5"], ";", [2.744, 3.5]),
        (["5,706", "7,25"], "\t", [5.706, 7.25]),
        (["3,5", "3.5"], ";", "asks"),
        (["12%", "1,00,000", "$ -"], ",", [0, 0.12, 100_000]),
        (["3000000000", "1e19"], ",", [3e9, 1e19]),
        (["3000000000"], ",", [3e9]),
        (["low", "mid", "high"] * 200, ",", "text"),
        (["oops"], ",", "refuses"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_order_of_the_rows_decides_nothing(read, late, delimiter, expected):
    early = ["0"] * 400
    expected = expected if isinstance(expected, str) else [0] * 400 + expected
    assert outcome(read, column(early + late, delimiter)) == expected
    assert outcome(read, column(late + early, delimiter)) == expected


@pytest.mark.parametrize(
    "form", ["CHF {}", "R$ {}", "${}.2k", "{} months", "{}kg", "Rs. {}", "{} €/h", "{}.5bar", "{} sq ft"]
)
def test_amounts_with_a_unit_are_frozen_only_on_request(read, form):
    text = column([form.format(12 * (1 + i % 3)) for i in range(12)])
    with pytest.raises(InputError, match=r"csv:2: `v` holds numbers with a unit"):
        read(text)
    assert len(read(text, text=("v",)).categories[0]) == 3


@pytest.mark.parametrize(
    "codes", ["A11|A12|A13", "1st|2nd|3rd", "Zone 1|Zone 2", "10-19|20-29", "3G|4G|5G", "2A|2B", "1 Elm Row|2 Oak Way"]
)
def test_codes_are_not_taken_for_amounts(read, codes):
    assert read(column(codes.split("|") * 6)).categories == {0: tuple(codes.split("|"))}


def labelled(*labels):
    return "x,y\n" + "".join(f"{i}.5,{label}\n" for i, label in enumerate(labels * 4))


def test_labels_are_merged_only_with_a_notice(read, tmp_path):
    assert read(labelled("1.1", "1.10", "2.1")).classes == ("1.1", "1.10", "2.1")
    for spellings, classes in ((("a", "A", "b"), ("a", "b")), (("1", "01", "2.0"), ("1", "2"))):
        dataset = read(labelled(*spellings))
        assert dataset.classes == classes
        assert "count as one" in dataset.notices[0]
        assert set(read(labelled(*spellings), text=("y",)).classes) == set(spellings)
    assert read(labelled("a", "A", "b"), text=("y",), classes=("a", "b")).classes == ("a", "b")
    (test := tmp_path / "test.csv").write_text(labelled("1.10", "2.10"))
    dataset = read(labelled("1.1", "1.10", "2.1"), test=test)
    assert (len(dataset.classes), dataset.y_test[:2].tolist()) == (3, [1, 2])


@pytest.mark.parametrize("gap", ["NaN", "NA", "null", "#N/A"])
def test_a_missing_label_is_no_class(read, gap):
    with pytest.raises(InputError, match="csv:4: this row has no label"):
        read(labelled("p", "q", gap))
    assert gap in read(labelled("p", "q", gap), text=("y",)).classes


def test_a_column_named_like_a_label_is_not_learnt_from_by_default(read):
    text = saved(FRAME[["label", "age", "pay", "town"]])
    with pytest.raises(InputError, match="could be the last column, `town`, or `label`"):
        read(text)
    assert read(text, label="town").columns == ("label", "age", "pay")
    assert read(saved(FRAME.set_axis(["x", "y", "town", "kind"], axis=1))).label == "kind"


def test_the_tips_get_past_a_repeated_name_and_infinity(read, tmp_path):
    text = "a,b,b,y\n1,2,3,0\nInfinity,4,5,1\n-999,6,7,0\nunknown,8,9,1\n"
    with pytest.raises(InputError, match=r"dataset.drop: \[2\]"):
        read(text)
    with pytest.raises(InputError, match=r"csv:3: (?s:.*)dataset.missing: \[Infinity\]"):
        read(text, drop=(2,), missing=("unknown",))
    (test := tmp_path / "test.csv").write_text(text)
    dataset = read(text, drop=(1,), missing=("Infinity", "-999.0", "Unknown"), test=test)
    for x in (dataset.x_train, dataset.x_test):
        np.testing.assert_array_equal(x, [[1, 3], [np.nan, 5], [np.nan, 7], [np.nan, 9]])


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp932", ["名古屋", "大阪", "東京"]),
        ("cp1251", ["Казань", "Москва", "Самара"]),
        ("gb18030", ["上海", "北京", "广州"]),
        ("cp1252", ["Genève", "São Paulo", "Århus"]),
    ],
)
def test_windows_code_pages(read, encoding, towns):
    assert read(column(towns * 10).encode(encoding)).categories == {0: tuple(towns)}


def test_a_late_mark_in_one_column_settles_another(read):
    dataset = read("a,b,y\n" + "2.744,,0\n1.500,,1\n" * 200 + '3.000,"0,5",1\n')
    np.testing.assert_array_equal(dataset.x_test[[0, -1]], [[2744, np.nan], [3000, 0.5]])


def test_random_tables_are_read_to_the_last_digit(read):
    draw = np.random.default_rng(1)
    for _ in range(10):
        values = draw.normal(size=(350, 4)) * 10.0 ** draw.integers(-6, 12, 4)
        values[: draw.integers(350)] = draw.integers(0, 9)
        values[draw.random(values.shape) < 0.05] = np.nan
        frame = pd.DataFrame(values, columns=list("abcd")).assign(y=np.arange(350) % 2)
        options = {"sep": ";", "decimal": draw.choice([".", ","])}
        text = saved(frame, float_format="%.12g", na_rep=draw.choice(["", "NA", "NaN"]), **options)
        expected = [[float(f"{value:.12g}") for value in row] for row in values]
        np.testing.assert_array_equal(read(text).x_test, expected)


def test_a_row_may_be_longer_than_a_chunk(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK", 8)
    assert_is_the_frame(read(CLEAN))


def test_one_job_reads_the_same_and_leaves_arrow_as_it_was(tmp_path):
    (path := tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    cores = pa.cpu_count()
    assert_is_the_frame(load_dataset(DatasetSpec(path=path, test="all"), jobs=1))
    assert pa.cpu_count() == cores
