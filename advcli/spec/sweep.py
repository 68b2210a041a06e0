"""The types of the norms and of ε: a number, a list or a range, for all norms or for each."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field

from advcli.spec import limits
from advcli.spec.forms import Form, Json, Many, SchemaWriter, Section, T, any_case, any_of, choose, key, refusal
from advcli.spec.scalars import WHOLE, Flag, NotNegative, Positive, rounded
from advcli.spec.tree import Node

NormName = Literal["linf", "l2", "l1", "l0"]
NORM_WORDS = get_args(NormName)
_SPELLINGS = {"inf": "linf", ".inf": "linf", "l_inf": "linf", "l∞": "linf", "2": "l2", "1": "l1", "0": "l0"}

AUTO: tuple[float, ...] = ()
"""`epsilon: auto`, until a run has chosen its values. Any other sweep has 0 in it."""

AUTO_STEPS = 16
"""The most steps that `epsilon: auto` takes. Rounding their size may leave as few as eight."""


class RangeSpec(Section):
    stop: Positive = key(..., "The largest ε, which is included, as in `{stop: 0.2, num: 11}`.")
    start: NotNegative = key(0.0, "The first ε.")
    num: Annotated[int, Field(ge=2, le=limits.EPSILONS), WHOLE] = key(11, "How many values from `start` to `stop`.")
    step: Positive | None = key(None, "The gap between values, instead of `num`.")
    log: Flag = key(False, "Space the values by equal ratios. `start` must be above 0.")

    def checked(self, node: Node) -> Self:
        if self.start > self.stop:
            raise refusal(node, "has its `start` above its `stop`", "swap them")
        if self.step and (self.log or "num" in self.model_fields_set):
            raise refusal(node, "has a `step`, which cannot go with `num` or `log`", "keep `step` or `num`")
        if self.log and not self.start:
            raise refusal(node, "needs a `start` above 0 for `log`", f"add `start: {self.stop / 100:g}`")
        if self.step:
            _check_count((self.stop - self.start) / self.step, node)
        return self

    def values(self) -> list[float]:
        start, stop, gaps = self.start, self.stop, self.num - 1
        if self.step:
            # The slack keeps a last step that lands on `stop` from standing beside it.
            count = max(1, math.ceil((stop - start) / self.step - 1e-6))
            return [start + self.step * each for each in range(count)] + [stop]
        if self.log:
            return [start ** (1 - each / gaps) * stop ** (each / gaps) for each in range(self.num)]
        return [start + (stop - start) * each / gaps for each in range(gaps)] + [stop]


def _check_count(count: float, node: Node) -> None:
    if count > limits.EPSILONS:
        raise refusal(node, f"has more than {limits.EPSILONS:,} values", "take larger steps")


def _sweep(node: Node) -> list[float] | Node:
    if node.word == "auto":
        return [0]  # It stands in until the values are checked.
    if isinstance(node.value, dict):
        return RangeSpec.model_validate(node).values()
    # YAML reads `[0,05, 0,1]` as four numbers. A leading zero or a second 0 gives the decimal commas away.
    texts = [item.text for item in node.items]
    zeros = [text for text in texts if text.startswith("0")]
    if node.where and len(texts) > 1 and all(map(str.isdecimal, texts)) and zeros not in ([], ["0"]):
        raise refusal(node, "seems to use decimal commas", "use points, as in `[0.05, 0.1]`")
    return node


def _grid(values: Iterable[float], node: Node) -> tuple[float, ...]:
    grid = tuple(sorted(set(map(rounded, values))))
    _check_count(len(grid), node)
    return grid


def _swept(values: Iterable[float], node: Node) -> tuple[float, ...]:
    return AUTO if node.word == "auto" else _grid([0, *values], node)


def _norm(node: Node) -> str:
    return choose(node, NORM_WORDS, _SPELLINGS)


def names_norms(node: Node) -> bool:
    """Whether this is a mapping from norms, and not a value for all of them."""
    return node.value == {} or any(typed.word in (*NORM_WORDS, *_SPELLINGS) for typed in node.pairs)


def _by_norm(node: Node) -> Node | dict[str, Node]:
    """One value for all norms is validated once, as if it were the first norm's."""
    return node if names_norms(node) else {NORM_WORDS[0]: node}


def _for_every_norm(grids: Json, node: Node) -> Json:
    return grids if names_norms(node) else dict.fromkeys(NORM_WORDS, grids[NORM_WORDS[0]])


def _norm_schema(schema: Json) -> Json:
    return any_of(schema, any_case([*NORM_WORDS, *_SPELLINGS]), {"enum": [0, 1, 2]})


def _by_norm_schema(schema: Json) -> Any:
    return any_of(schema["additionalProperties"], schema | {"propertyNames": _norm_schema(schema["propertyNames"])})


def _sweep_schema(schema: Json) -> Json:
    return any_of(schema, any_case(["auto"]), RangeSpec.model_json_schema(schema_generator=SchemaWriter))


NormWord = Annotated[NormName, Form(_norm, _norm_schema)]
ByNorm = Annotated[dict[NormName, T], Form(_by_norm, _by_norm_schema, _for_every_norm, read_key=_norm)]
Sweep = Annotated[Many[NotNegative], Form(_sweep, _sweep_schema, _swept)]
Budgets = Annotated[Many[Positive], Form(finish=_grid)]
Epsilon = Annotated[NotNegative, Form(finish=lambda value, node: rounded(value))]
