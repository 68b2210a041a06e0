import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from model_samples import dataset_of

from advcli.errors import InputError
from advcli.models import limits
from advcli.models.encoding import Model, fit_encoding
from advcli.models.network import Layer, Network
from advcli.models.npz import from_npz, to_npz

TRAIN = pd.DataFrame({"size": [1, 2, 9, np.nan], "color": ["red", "blue", "red", None]})
ENCODING = fit_encoding(dataset_of(TRAIN, list("abab")))
MODEL = Model(ENCODING, Network((Layer(np.arange(6.0).reshape(3, 2), np.ones(2)),)))


def test_npz_round_trip_holds_no_time():
    data = to_npz(MODEL)
    loaded = from_npz(data)
    assert loaded.encoding == ENCODING
    assert to_npz(loaded) == data
    assert {member.date_time[0] for member in zipfile.ZipFile(io.BytesIO(data)).infolist()} == {1980}


def test_every_truncation_is_an_input_error():
    data = to_npz(MODEL)
    for length in range(0, len(data), 23):
        with pytest.raises(InputError, match="not a whole"):
            from_npz(data[:length])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "format 3"),
        ({"weight_0": np.ones((4, 2))}, "do not fit"),
        ({"bias_0": np.array([0, np.nan])}, "NaN"),
        ({"bias_0": np.array([0, None])}, "not a whole"),
    ],
)
def test_altered_npz(change, message):
    np.savez(file := io.BytesIO(), **dict(np.load(io.BytesIO(to_npz(MODEL)))) | change)
    with pytest.raises(InputError, match=message):
        from_npz(file.getvalue())


@pytest.mark.parametrize(("limit", "message"), [("MAX_BYTES", "bytes unpacked"), ("MAX_WEIGHTS", "6 weights")])
def test_npz_limits(monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match=message):
        from_npz(to_npz(MODEL))


def test_format_1_loads_and_is_saved_as_format_2():
    stored = {"name": "a", "number": False, "fill": None, "categories": ["x", "X"], "flag": False, "strict": False}
    description = {"columns": [stored | {"fussy": True}], "classes": ["0", "1"], "named": True, "activations": [None]}
    text = np.frombuffer(json.dumps(description).encode(), np.uint8)
    np.savez(file := io.BytesIO(), format=1, description=text, weight_0=np.eye(2), bias_0=np.zeros(2))
    model = from_npz(file.getvalue())
    assert model.encoding.columns[0].case_sensitive
    assert np.load(io.BytesIO(to_npz(model)))["format"] == 2
    assert from_npz(to_npz(model)).encoding == model.encoding
