"""Figures that others have published for MNIST. These need the data, and ERAN's networks, in $ADVCLI_DATA."""

import os
from pathlib import Path

import pytest
from support import run_without_files


def outside(name):
    path = Path(os.environ.get("ADVCLI_DATA", "absent"), name).absolute()
    if not path.exists():
        pytest.skip(f"needs {name} in $ADVCLI_DATA")
    return str(path)


def on_mnist(dataset, **keys):
    outside("mnist")
    return run_without_files({"dataset": {"name": "mnist", **dataset}, **keys})


def test_an_eran_network():
    # On the first 1,000 test images. auto_LiRPA 0.7.1's CROWN proves 166, and the attack in ERAN's README leaves 842.
    pytest.importorskip("onnx")
    run = on_mnist({"limit": 1000}, model=outside("networks/eran_6x100.onnx"), epsilon=0.026, certify="bounds")
    assert run.accuracy(0) == 0.960
    assert 0.166 <= run.accuracy(0.026, "certified") <= run.accuracy(0.026, "auto") <= 0.842


def test_threes_against_sevens():
    # Goodfellow, Shlens and Szegedy (2015), figure 2: 1.6% error when clean, and 99% at ε = 0.25.
    run = on_mnist({"classes": [3, 7]}, model="logistic", epsilon=0.25)
    assert 1 - run.accuracy(0) == pytest.approx(0.016, abs=0.002)
    assert run.accuracy(0.25, "fgsm") == run.accuracy(0.25, "certified") <= 0.01
