"""The keys of a data set, a model and an attack. Each may also be typed as one word."""

import math
import re
from itertools import pairwise
from typing import Any

from advcli.errors import InputError, Problem
from advcli.spec import limits
from advcli.spec.forms import (
    Form,
    Keys,
    Problems,
    any_of,
    choice,
    either,
    many,
    section,
    word_or,
    wrong,
)
from advcli.spec.scalars import (
    COLUMN,
    FINITE,
    FLAG,
    NAME,
    POSITIVE,
    SEED,
    SHARE,
    TEXT,
    file,
    to_share,
    whole,
)
from advcli.spec.schema import AttackSpec, DatasetSpec, FileSpec, LogisticSpec, MlpSpec, NormalizeSpec
from advcli.spec.tree import Node

DATASETS = ("digits", "breast_cancer", "wine", "iris", "moons", "mnist", "fashion_mnist")
MODELS = ("logistic", "mlp")
ATTACK_DEFAULTS: dict[str, dict[str, Any]] = {
    "noise": {},
    "fgsm": {"target": None},
    "bim": {"target": None, "steps": 40, "step_size": "auto"},
    "pgd": {"target": None, "steps": 40, "step_size": "auto", "restarts": 1},
    "auto": {},
}
"""The settings that each kind of attack takes."""

COLUMNS = many(COLUMN, least=0)
STEPS = whole(1, limits.STEPS)


def short_key(key: str, node: Node) -> str:
    """The key that a bare `dataset`, `model` or `attack` stands for: `model: mlp` is `model: {kind: mlp}`."""
    if key == "dataset":
        return "name" if node.word in DATASETS else "path"
    return "kind" if key == "attack" or node.word in MODELS else "path"


def _test(node: Node, key: str) -> Any:
    share = to_share(node)
    if math.isnan(share) and not re.fullmatch(r"[0-9]*,[0-9]+", node.text):
        return file("all").read(node, key)
    if not 0 < share < 1:
        tip = "`0.25` or `25%` holds out a quarter; `limit` evaluates a number of rows"
        raise wrong(node, key, "a share between 0 and 1, `all` or a path", tip)
    return share


def _decimal(node: Node, key: str) -> str:
    if node.text not in (".", ","):
        raise wrong(node, key, '"." or ","', "put quotes round it")
    return node.text


def _delimiter(node: Node, key: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(node.word, node.text)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise wrong(node, key, "one character, `tab` or `space`", 'put quotes round it, as in "|"')
    return delimiter


DATASET_KEYS: Keys = {
    "name": (choice(*DATASETS), "A built-in data set."),
    "path": (file(), "A table or an .npz file."),
    "test": (
        word_or(Form(_test, any_of(file(), SHARE)), {"all": "all"}),
        "A file of test rows, `all`, or the share to hold out. Default: the data's own test set, else 0.25.",
    ),
    "label": (COLUMN, "The label's column, by name or by position from 0. Default: the last."),
    "classes": (many(TEXT, least=2), "Keep only the rows of these classes."),
    "drop": (COLUMNS, "Columns to leave out."),
    "limit": (whole(1), "Evaluate only this many test rows."),
    "split_seed": (SEED, "Drives the split. Default: 0."),
    "header": (FLAG, "Whether the first row names the columns."),
    "skip": (whole(0), "How many lines lie above the table."),
    "delimiter": (Form(_delimiter, {"type": "string"}), "The character between cells, `tab` or `space`."),
    "decimal": (Form(_decimal, {"enum": [".", ","]}), "The decimal mark."),
    "sheet": (TEXT, "The worksheet of an xlsx file."),
    "text": (COLUMNS, "Columns that hold categories, even where they look like numbers."),
    "missing": (many(TEXT, least=0), "Further words or numbers that mean a missing cell."),
}
_DATASET = section(DATASET_KEYS, DatasetSpec.model_construct)


def _dataset(node: Node, key: str) -> Any:
    if not isinstance(node.value, dict):
        if short_key("dataset", node) == "name":
            return DatasetSpec.model_construct(name=node.word)
        return DatasetSpec.model_construct(path=file(*DATASETS).read(node, key))
    dataset = _DATASET.read(node, key)
    if (dataset.name is None) == (dataset.path is None):
        tip = f"`path` is a file; `name` is {either(DATASETS)}"
        raise InputError(f"`{key}` needs exactly one of `name` and `path`", node.where, tip)
    return dataset


def _hidden(node: Node, key: str) -> tuple[int, ...]:
    sizes: tuple[int, ...] = _SIZES.read(node, key)
    if (weights := sum(left * right for left, right in pairwise(sizes))) > limits.WEIGHTS:
        raise InputError(f"`{key}` makes {weights:,} weights", node.where, f"the limit is {limits.WEIGHTS:,}")
    return sizes


_SIZES = many(whole(1, limits.WIDTH), most=limits.LAYERS, repeats=True)
_MODEL_NAME = (NAME, "The model's name in the results.")
NORMALIZE_KEYS: Keys = {
    "mean": (many(FINITE, repeats=True), "One number, or one for each column or channel. Default: 0."),
    "std": (many(POSITIVE, repeats=True), "One number, or one for each column or channel. Default: 1."),
}
MODEL_KEYS: dict[str, Keys] = {
    "logistic": {
        "kind": (choice("logistic"), "Logistic regression."),
        "name": _MODEL_NAME,
        "C": (POSITIVE, "The inverse of the L2 penalty's weight, as in scikit-learn. Default: 1."),
    },
    "mlp": {
        "kind": (choice("mlp"), "A multilayer perceptron."),
        "name": _MODEL_NAME,
        "hidden": (Form(_hidden, _SIZES.json), "The width of each hidden layer. Default: [64]."),
        "activation": (choice("relu", "tanh", "sigmoid"), "The hidden layers' activation. Default: relu."),
    },
    "file": {
        "path": (file(), "A saved model: .onnx, .skops, .npz, or a pickle with --trust-pickle."),
        "name": _MODEL_NAME,
        "classes": (many(TEXT, least=2, repeats=True), "The class of each of the model's outputs, in order."),
        "normalize": (
            section(NORMALIZE_KEYS, NormalizeSpec.model_construct),
            "What your own code does to a row before the model sees it: (x − mean) / std.",
        ),
    },
}
_MODELS = {
    "logistic": section(MODEL_KEYS["logistic"], LogisticSpec.model_construct, ["kind"]),
    "mlp": section(MODEL_KEYS["mlp"], MlpSpec.model_construct, ["kind"]),
    "file": section(MODEL_KEYS["file"], FileSpec.model_construct, ["path"]),
}


def _model(node: Node, key: str) -> Any:
    if not isinstance(node.value, dict):
        if short_key("model", node) == "path":
            return FileSpec.model_construct(path=file(*MODELS).read(node, key))
        node = node.holding({node.holding("kind"): node})
    kind, path = node.get("kind"), node.get("path")
    if bool(kind) == bool(path):
        tip = "write `{kind: logistic}`, `{kind: mlp, hidden: [64]}` or `{path: model.onnx}`"
        raise InputError(f"a `{key}` needs exactly one of `kind` and `path`", node.where, tip)
    model = _MODELS[choice(*MODELS).read(kind, f"{key}.kind") if kind else "file"].read(node, key)
    if path and model.classes and len(set(model.classes)) < len(model.classes):
        raise InputError(f"`{key}.classes` repeats a class", node.where, "name each output's class once, in order")
    return model


_ATTACK_KIND = choice(*ATTACK_DEFAULTS)
ATTACK_KEYS: Keys = {
    "kind": (_ATTACK_KIND, f"The attack: {either(list(ATTACK_DEFAULTS))}."),
    "name": (NAME, "The attack's name in the results."),
    "steps": (STEPS, "For bim and pgd: how many steps. Default: 40."),
    "step_size": (word_or(POSITIVE, {"auto": "auto"}), "For bim and pgd, in ε's units. Default: 2.5 ε / steps."),
    "restarts": (whole(1, limits.RESTARTS), "For pgd: how many random starts. Default: 1."),
    "target": (
        word_or(TEXT, {"least_likely": "least_likely", "random": "random"}),
        "For fgsm, bim and pgd: aim at `least_likely`, `random` or a class.",
    ),
}
_ATTACK = section(ATTACK_KEYS, dict, ["kind"])


def _attack(node: Node, key: str) -> AttackSpec:
    typed = _ATTACK.read(node, key) if isinstance(node.value, dict) else {"kind": _ATTACK_KIND.read(node, key)}
    defaults, problems = ATTACK_DEFAULTS[typed["kind"]], Problems()
    for setting in typed:
        if setting not in ("kind", "name", *defaults):
            kinds = [kind for kind, settings in ATTACK_DEFAULTS.items() if setting in settings]
            where = (node.get(setting) or node).where
            problems.add(
                Problem(f"`{typed['kind']}` takes no `{setting}`", where, f"remove it, or use {either(kinds)}")
            )
    problems.raise_any()
    return AttackSpec.model_construct(**(defaults | typed))


DATASET = Form(_dataset, any_of(choice(*DATASETS), file(), _DATASET))
MODEL = Form(_model, any_of(choice(*MODELS), file(), *_MODELS.values()))
ATTACK = Form(_attack, any_of(_ATTACK_KIND, _ATTACK))
