import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sample_table import CLEAN, FRAME, assert_is_the_frame, load

from advcli.errors import InputError


def test_a_workbook_equals_text(tmp_path, monkeypatch):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["hello"]}).to_excel(book, sheet_name="notes", index=False)
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    assert_is_the_frame(load(path))
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME.assign(pay=[*FRAME.pay[:59], "#DIV/0!"]).to_excel(book, sheet_name="bad", index=False, startrow=2)
    assert_is_the_frame(load(path, sheet="Data"))
    for keys, message in (({}, "dataset.sheet"), ({"sheet": "bad"}, "xlsx:63: `#DIV/0!`"), ({"sheet": "x"}, "`notes`")):
        with pytest.raises(InputError, match=message):
            load(path, **keys)
    path.write_text(CLEAN, encoding="utf-8")
    with pytest.raises(InputError, match=r"not a \.xlsx file"):
        load(path)
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"\.\[xlsx\]"):
        load(path)


def test_hidden_sheets_and_styled_empty_cells_do_not_count(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx", engine="openpyxl") as writer:
        FRAME.to_excel(writer, sheet_name="data", index=False)
        FRAME.head(30).to_excel(writer, sheet_name="lookup", index=False)
        writer.book["lookup"].sheet_state = "hidden"
        writer.book["data"]["XFD1048576"].font = openpyxl.styles.Font(bold=True)
    assert_is_the_frame(load(path))
    assert len(load(path, sheet="lookup").y_test) == 30
    book = openpyxl.load_workbook(path)
    book["data"]["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(InputError, match="GB"):
        load(path)


def test_a_late_number_typed_as_text_has_its_own_mark(tmp_path):
    frame = pd.DataFrame({"v": [1.234] * 400 + ["2,5", None], "y": [0, 1] * 201})
    frame.to_excel(path := tmp_path / "t.xlsx", index=False)
    np.testing.assert_array_equal(load(path).x_test[-3:, 0], [1.234, 2.5, np.nan])
