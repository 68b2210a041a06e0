"""The forms of ε: a number, a list or a range, for all norms or for each."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from advcli.errors import InputError
from advcli.spec import limits
from advcli.spec.forms import Form, Json, Keys, any_of, many, mapping, mapping_or, section
from advcli.spec.scalars import FLAG, NORM, NOT_NEGATIVE, POSITIVE, rounded, whole
from advcli.spec.tree import Node

RANGE_KEYS: Keys = {
    "stop": (POSITIVE, "The largest ε, which is included, as in `{stop: 0.2, num: 11}`."),
    "start": (NOT_NEGATIVE, "The first ε. Default: 0."),
    "num": (whole(2, limits.EPSILONS), "How many values from `start` to `stop`. Default: 11."),
    "step": (POSITIVE, "The gap between values, instead of `num`."),
    "log": (FLAG, "Space the values by equal ratios. `start` must be above 0."),
}
_RANGE = section(RANGE_KEYS, dict, required=["stop"])
_LIST = many(NOT_NEGATIVE)


def _range(node: Node, key: str) -> list[float]:
    typed: Json = _RANGE.read(node, key)
    start, stop, gaps = typed.get("start", 0.0), typed["stop"], typed.get("num", 11) - 1
    if start > stop:
        raise InputError(f"`{key}.start` is above `{key}.stop`", node.where, "swap them")
    if "step" in typed:
        if "num" in typed or typed.get("log"):
            raise InputError(f"`{key}.step` cannot go with `num` or `log`", node.where, "keep `step` or `num`")
        count = (stop - start) / typed["step"]
        _check_count(count, node, key)
        # The slack keeps a last step that lands on `stop` from standing beside it.
        return [start + typed["step"] * each for each in range(max(1, math.ceil(count - 1e-6)))] + [stop]
    if not typed.get("log"):
        return [start + (stop - start) * each / gaps for each in range(gaps)] + [stop]
    if not start:
        raise InputError(f"`{key}.log` needs a `start` above 0", node.where, f"add `start: {stop / 100:g}`")
    return [start ** (1 - each / gaps) * stop ** (each / gaps) for each in range(gaps + 1)]


def _listed(node: Node, key: str) -> Any:
    """YAML reads `[0,05, 0,1]` as four numbers. A leading zero or a second 0 gives the decimal commas away."""
    texts = [item.text for item in node.items]
    zeros = [text for text in texts if text.startswith("0")]
    if node.where and len(texts) > 1 and all(map(str.isdecimal, texts)) and zeros not in ([], ["0"]):
        raise InputError(f"`{key}` seems to use decimal commas", node.where, "use points, as in `[0.05, 0.1]`")
    return _LIST.read(node, key)


def _check_count(count: float, node: Node, key: str) -> None:
    if count > limits.EPSILONS:
        raise InputError(f"`{key}` has more than {limits.EPSILONS:,} values", node.where, "take larger steps")


def _grid(form: Form, always: Iterable[float] = ()) -> Form:
    def read(node: Node, key: str) -> tuple[float, ...]:
        values = sorted({*always, *map(rounded, form.read(node, key))})
        _check_count(len(values), node, key)
        return tuple(values)

    return Form(read, form.json)


def _for_each_norm(form: Form) -> Form:
    """`form` as a tuple that holds for every norm, or a mapping from norm to such a tuple."""
    each = mapping(NORM, form)

    def read(node: Node, key: str) -> Any:
        return (each if node.value == {} or any(map(_is_norm, node.pairs)) else form).read(node, key)

    return Form(read, any_of(form, {**each.json, "propertyNames": NORM.json}))


def _is_norm(node: Node) -> bool:
    with suppress(InputError):
        return bool(NORM.read(node, "norm"))
    return False


EPSILON = _for_each_norm(_grid(mapping_or(Form(_range, _RANGE.json), Form(_listed, _LIST.json)), always=[0.0]))
TRAIN_EPSILON = _for_each_norm(_grid(many(POSITIVE)))
ONE_EPSILON = Form(lambda node, key: rounded(NOT_NEGATIVE.read(node, key)), NOT_NEGATIVE.json)
