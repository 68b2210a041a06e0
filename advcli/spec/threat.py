"""The keys of `threat`: who attacks, and what they may change."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import PrivateAttr

from advcli.spec.forms import AnyNumberOf, Form, Many, Section, Word, any_case, any_of, key, many, refusal
from advcli.spec.scalars import COLUMN, BoundsPair, Positive, Reach, Text, any_scalar, or_spelled, read_column
from advcli.spec.tree import Node

Column = Annotated[str | int, COLUMN]
Columns = AnyNumberOf[Column]
Unit = Word[Literal["raw", "std", "range"] | Positive]
BY_COLUMN = Form(read_key=read_column)


class CategorySpec(Section):
    cost: Positive | None = key(None, "The length of a change in the norm, or of each step in `order`. Default: 1.")
    order: Annotated[tuple[Text, ...], many(least=2, repeats=True)] | None = key(None, "The categories, lowest first.")
    columns: Many[Column] | None = key(None, "Dummy columns of 0 and 1 that together are this one column.")

    def checked(self, node: Node) -> Self:
        if self.order and len(set(self.order)) < len(self.order):
            raise refusal(node.at("order"), "repeats a category", "name each category once")
        return self


def _category(node: Node) -> Node:
    """A bare number is the cost, and no value leaves the defaults."""
    if isinstance(node.value, list):
        raise refusal(node, "is a list", "write `{order: [...]}` for its order, or `{columns: [...]}` to join dummies")
    return node if isinstance(node.value, dict) else node.holding({node.holding("cost"): node})


def _categories(node: Node) -> Any:
    if isinstance(node.value, dict):
        return node
    if node.word == "all":
        return {"*": CategorySpec()}
    return {read_column(item.named(node.key)): CategorySpec() for item in node.items}


def _categories_schema(schema: dict[str, Any]) -> dict[str, Any]:
    return any_of(schema, any_case(["all"]), any_scalar(), {"type": "array", "items": any_scalar()})


CategoryEntry = Annotated[
    CategorySpec, Form(_category, lambda schema: any_of(schema, or_spelled({"type": ["number", "null"]})))
]
Categories = Annotated[dict[Column, CategoryEntry], Form(_categories, _categories_schema, read_key=read_column)]


@dataclass(frozen=True)
class _Typed:
    """The section as it was typed, which makes no difference to what it means."""

    node: Node | None = field(default=None, compare=False)


class ThreatSpec(Section):
    from_: Many[Text] | None = key(None, "The classes whose rows attack. Default: all.", alias="from")
    to: Many[Text] | None = key(None, "The classes that they try to be taken for. Default: any other.")
    only: Many[Column] | None = key(None, "The columns that can change. The rest are frozen.")
    units: Annotated[Unit | dict[Column, Unit], BY_COLUMN] | None = key(
        None, "The unit of ε: raw, std, range, a number, or one for each column. Default: std for tables, else raw."
    )
    bounds: Annotated[Word[Literal["none", "data"] | BoundsPair] | dict[Column, BoundsPair], BY_COLUMN] | None = key(
        None, "none, data, [low, high], or a pair for each column. Default: [0, 1] for built-in images, else none."
    )
    reach: Annotated[Reach | dict[Column, Reach], BY_COLUMN] | None = key(
        None, "The most that a number can move whatever ε is, such as 500 or 10%: for all columns, or for each."
    )
    categories: Categories | None = key(
        None, "The category columns that can change: `all`, a list, or a mapping to `cost`, `order` and `columns`."
    )
    frozen: Columns = key((), "Columns that cannot change.")
    increase_only: Columns = key((), "Columns that can only rise.")
    decrease_only: Columns = key((), "Columns that can only fall.")
    integer: Columns = key((), "Columns that change by whole numbers.")
    _typed: _Typed = PrivateAttr(_Typed())

    def checked(self, node: Node) -> Self:
        if self.from_ and self.to and len({*self.from_, *self.to}) == 1:
            raise refusal(node.at("to"), "is the class in `from`", "name the class that those rows want to pass for")
        self._typed = _Typed(node)
        return self

    @property
    def is_specific(self) -> bool:
        """Whether it says who lies about what, beyond how the columns work."""
        return any(each is not None for each in (self.from_, self.to, self.only, self.reach, self.categories))

    def where(self, *path: object) -> str:
        """The line of a key, or of an entry in it, for a problem that only the data can show."""
        node = self._typed.node
        if node is None or node.where is None:
            return ".".join(["threat", *map(str, path[:1])])
        for step in map(str, path):
            entries = node.pairs or {item: item for item in node.items}
            node = next((value for name, value in entries.items() if step in (name.text, name.word)), node)
        return str(node.where)
