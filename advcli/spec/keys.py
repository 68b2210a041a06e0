"""The keys of a spec: what may be typed for each, and what it means."""

import math
from typing import Any

from advcli.errors import InputError
from advcli.spec import limits
from advcli.spec.entries import ATTACK, ATTACK_DEFAULTS, COLUMNS, DATASET, MODEL, STEPS
from advcli.spec.forms import (
    Form,
    Keys,
    any_of,
    choice,
    many,
    mapping,
    mapping_or,
    section,
    word_or,
    wrong,
)
from advcli.spec.scalars import (
    COLUMN,
    FINITE,
    FOLDER_NAME,
    NORM,
    NOT_NEGATIVE,
    POSITIVE,
    SEED,
    SHARE,
    TEXT,
    to_number,
    whole,
)
from advcli.spec.schema import GateSpec, ThreatSpec
from advcli.spec.sweep import EPSILON, ONE_EPSILON, TRAIN_EPSILON
from advcli.spec.tree import Node

CURVES = ("worst", "certified")
REQUIRED = ("dataset", "model", "epsilon")
_UNIT = word_or(POSITIVE, {unit: unit for unit in ("raw", "std", "range")})


def _chosen(form: Form, text: str) -> tuple[Form, str]:
    return word_or(form, {"auto": None}), f"{text} Default: `auto`, chosen from the data."


TRAIN_KEYS: Keys = {
    "epsilon": (TRAIN_EPSILON, "The ε to train against: one, a list, or either for each norm. Needed for α below 1."),
    "norm": (word_or(NORM, {"auto": None}), "The norm to train against. Default: the norm being evaluated."),
    "attack": (choice("auto", "pgd", "fgsm"), "What makes the training examples. Default: auto."),
    "steps": _chosen(STEPS, "The training attack's steps."),
    "epochs": _chosen(whole(1, limits.EPOCHS), "Passes over the training rows."),
    "batch_size": _chosen(whole(1), "Rows for each update."),
    "learning_rate": _chosen(POSITIVE, "The optimiser's step."),
    "weight_decay": _chosen(NOT_NEGATIVE, "The weight of the L2 penalty."),
}


def _side(node: Node, key: str, infinity: float) -> float:
    return infinity if node.null or node.word == "none" or to_number(node) == infinity else FINITE.read(node, key)


def _pair(node: Node, key: str) -> tuple[float, float]:
    if len(node.items) != 2:
        tip = "`inf` leaves a side open, as in `[0, inf]`; for all columns, `none` and `data` also do"
        raise wrong(node, key, "a pair `[low, high]`", tip)
    low, high = _side(node.items[0], key, -math.inf), _side(node.items[1], key, math.inf)
    if low > high:
        raise InputError(f"`{key}` has its low side above its high side", node.where, f"write `[{high:g}, {low:g}]`")
    return low, high


_OPEN = {"type": ["string", "null"], "pattern": r"^([+-]?\.?[iI][nN][fF]|[nN]one)$"}
_PAIR = Form(_pair, {"type": "array", "items": any_of(FINITE, _OPEN), "minItems": 2, "maxItems": 2})
THREAT_KEYS: Keys = {
    "units": (
        mapping_or(mapping(COLUMN, _UNIT), _UNIT),
        "The unit of ε: raw, std, range, a number, or one for each column. Default: std for tables, else raw.",
    ),
    "bounds": (
        mapping_or(mapping(COLUMN, _PAIR), word_or(_PAIR, {"none": "none", "data": "data"})),
        "none, data, [low, high], or a pair for each column. Default: [0, 1] for built-in images, else none.",
    ),
    "frozen": (COLUMNS, "Columns that cannot change."),
    "increase_only": (COLUMNS, "Columns that can only rise."),
    "decrease_only": (COLUMNS, "Columns that can only fall."),
    "integer": (COLUMNS, "Columns that change by whole numbers."),
}

GATE_KEYS: Keys = {
    "epsilon": (ONE_EPSILON, "The ε to judge at, which must be in the sweep, as in `{epsilon: 0.1, min: 0.6}`."),
    "min": (SHARE, "The least accuracy that passes, from 0 to 1, as in `{epsilon: 0.1, min: 0.6}`."),
    "model": (TEXT, "Only the model of this name."),
    "norm": (NORM, "Only this norm."),
    "alpha": (SHARE, "Only this α."),
    "train_epsilon": (ONE_EPSILON, "Only this training ε."),
    "seed": (SEED, "Only this seed."),
    "class": (TEXT, "Judge only the rows of this class."),
    "method": (
        word_or(TEXT, {word: word for word in (*CURVES, *ATTACK_DEFAULTS)}),
        "The curve to judge: worst, certified or an attack's name. Default: worst.",
    ),
}


def _gate(**keys: Any) -> GateSpec:
    return GateSpec.model_construct(class_=keys.pop("class", None), **keys)


SPEC_KEYS: Keys = {
    "name": (FOLDER_NAME, "Names the output folder. Default: the spec file's stem."),
    "dataset": (
        DATASET,
        "A built-in data set, a file or a mapping, as in `dataset: digits`.",
    ),
    "model": (
        many(MODEL, most=limits.CELLS, repeats=True),
        "The models to train or load, as in `model: [logistic, mlp]`.",
    ),
    "norm": (many(NORM), "The norms of the attacker's budget: linf, l2, l1. Default: linf."),
    "epsilon": (EPSILON, "The attacker's budgets, as in `epsilon: [0.1, 0.2]` or `epsilon: {stop: 0.2, num: 11}`."),
    "alpha": (many(SHARE), "The weight of the clean loss in training. Default: 1, which is ordinary training."),
    "train": (section(TRAIN_KEYS, dict), "How models are trained."),
    "attack": (
        many(ATTACK, most=limits.ATTACKS, repeats=True),
        "The attacks to report. Default: [fgsm, auto].",
    ),
    "certify": (choice("none", "bounds", "exact"), "How rows are proved robust. Default: bounds."),
    "threat": (section(THREAT_KEYS, ThreatSpec.model_construct), "What the attacker may change."),
    "seed": (many(SEED), "Drives training and attacks, but not the split. Default: 0."),
    "expect": (
        many(section(GATE_KEYS, _gate, ["epsilon", "min"]), least=0),
        "Gates: the run fails unless every matching result reaches `min`.",
    ),
}
