import pytest

from advcli.data.tables.cells import parse_number


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\u00a0234,5 €", ",", 1234.5),
        ("(12)", ".", -12),
        ("12-", ".", -12),
        ("\u22121E3", ".", -1000),
        ("7%", ".", 0.07),
        ("12,34,567.5", ".", 1234567.5),
        (" $ -   ", ".", 0),
        ("$ (1,200.50)", ".", -1200.5),
        ("1,5", ".", None),
        ("1_0", ".", None),
        ("0x10", ".", None),
    ],
)
def test_spellings_of_numbers(cell, decimal, value):
    assert parse_number(cell, decimal) == value
