"""Opening a saved scikit-learn estimator."""

import bz2
import gzip
import lzma
import re
from pathlib import Path
from typing import Any

from advcli.errors import InputError, require
from advcli.models.limits import check_archive, check_bytes, explained

# What ordinary estimators keep from fitting, beyond the types that skops trusts. Prediction calls none of them.
HARMLESS = re.compile(
    r"""sklearn\.(
        neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer
        | compose\._column_transformer\.(_RemainderColsList|make_column_selector)
        | feature_selection\.(_univariate_selection\.(f_classif|chi2)|_mutual_info\.mutual_info_classif)
        | metrics\._scorer\._(Passthrough|Multimetric)?Scorer
        | metrics\._(classification|ranking)\.[a-z0-9_]+_(score|loss)
        | model_selection\._split\.[A-Za-z]*(KFold|Split|Out)
        | model_selection\._search_successive_halving\.(_SubsampleMetaSplitter|Halving(Grid|Random)SearchCV)
        | utils\._bunch\.Bunch
        | _loss\.(_loss\.CyHalf[A-Za-z]+Loss)
    ) | numpy\.(dtype|number)""",
    re.VERBOSE,
)


def open_skops(path: Path, trust_pickle: bool) -> Any:
    skops = require("skops.io", "skops")
    with explained("this is not a whole .skops file", "save the estimator with skops.io.dump"):
        with path.open("rb") as file:
            check_archive(file)
        types = skops.get_untrusted_types(file=path)
        if not trust_pickle and (unknown := [name for name in types if not HARMLESS.fullmatch(name)]):
            raise InputError(
                f"the file holds {', '.join(unknown[:5])}, which could run code",
                tip="if you trust the file, pass --trust-pickle; of a search, you can save `best_estimator_` alone",
            )
        return skops.load(path, trusted=types)


def open_pickle(path: Path, trust_pickle: bool) -> Any:
    if not trust_pickle:
        raise InputError(
            "only .skops, .onnx and .npz models load by default: a pickle or joblib file can run any code",
            tip="if this is one and you trust it, pass --trust-pickle; or save the model with skops.io.dump",
        )
    import joblib

    with explained("this is not a whole pickle or joblib file of a scikit-learn estimator"):
        _check_unpacked(path)
        return joblib.load(path)


def _check_unpacked(path: Path) -> None:
    """These formats state no size, so unpack the file once without keeping it."""
    from joblib.compressor import BinaryZlibFile

    openers = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7z": lzma.open, b"]\0": lzma.open, b"x": BinaryZlibFile}
    with path.open("rb") as file:
        head = file.peek(3)
        for prefix, opener in openers.items():
            if head.startswith(prefix):
                with opener(file, "rb") as stream:
                    while stream.read(1 << 24):
                        check_bytes(stream.tell())
