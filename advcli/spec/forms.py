"""How pydantic reads what users type.

A `Form` turns a `Node` into a plain value, pydantic validates that against the field's type, and the form words any
error at the node's line. Values that are not nodes, as in `DatasetSpec(name="iris")`, meet the type alone.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, ValidationError, model_validator
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import CoreSchema, core_schema

from advcli.errors import InputError, Problem
from advcli.spec import limits
from advcli.spec.tree import Node

Json = dict[str, Any]
_BATCH = 1_000  # More entries than anyone types, so that a typed list gives all its errors at once.
_RANGES = {"greater_than": "above {gt:g}", "greater_than_equal": "{ge:g} or more", "less_than_equal": "at most {le:,}"}


class Problems(list[Problem]):
    """Gathers errors, so that all are shown at once."""

    @contextmanager
    def kept(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(error.problems)

    def raise_any(self) -> None:
        if self:
            raise InputError.of(islice(dict.fromkeys(self), limits.PROBLEMS))


def refusal(node: Node, complaint: str, tip: str | None = None) -> InputError:
    return InputError(f"`{node.key}` {complaint}", node.where, tip)


def wrong(node: Node, wanted: str, tip: str | None = None) -> InputError:
    return refusal(node, f"must be {wanted}, not {node}", tip)


def either(words: Sequence[str]) -> str:
    *most, last = (f"`{word}`" for word in words)
    return f"{', '.join(most)} or {last}" if most else last


def nearest(word: str, words: Collection[str], cutoff: float = 0.6) -> str | None:
    import difflib  # Only errors need it.

    folded = {each.casefold(): each for each in words}
    return next((folded[each] for each in difflib.get_close_matches(word.casefold(), folded, 1, cutoff)), None)


def any_of(*schemas: Json) -> Json:
    return {"anyOf": list(schemas)}


def _problems(error: ValidationError, node: Node) -> Problems:
    """Those of the values inside `node`, and a bound that it breaks. The rest come from a union's other members."""
    problems = Problems()
    for each in error.errors():
        if each["type"] == "value_error":
            problems.extend(each["ctx"]["error"].args)
        elif each["type"] in _RANGES:
            problems.extend(wrong(node, _RANGES[each["type"]].format(**each["ctx"])).problems)
    return problems


@contextmanager
def _reported(node: Node) -> Iterator[None]:
    """Hand the problems to pydantic in a ValueError, after which it goes on to the other values."""
    try:
        yield
    except InputError as error:
        raise ValueError(*error.problems) from None
    except ValidationError as error:
        problems = _problems(error, node) or wrong(node, "another kind of value", error.errors()[0]["msg"]).problems
        raise ValueError(*problems) from None


def _in_batches[T](validate: Callable[[Any], T], values: Any) -> T:
    """Stop at the first batch that has errors. pydantic would word every one in a long list, which takes seconds."""
    if isinstance(values, list | dict) and len(values) > _BATCH:
        items = list(values.items() if isinstance(values, dict) else values)
        for start in range(0, len(items), _BATCH):
            validate(type(values)(items[start : start + _BATCH]))
    return validate(values)


@dataclass(frozen=True, eq=False)
class Form:
    """An annotation for a type. `read` runs before pydantic's validation, and `finish` after it.

    `widen` takes the JSON Schema that pydantic writes for the type, and adds the other ways to type it.
    `read_key` is for a mapping whose keys are the user's own, such as columns.
    """

    read: Callable[[Node], Any] = lambda node: node
    widen: Callable[[Json], Json] = lambda schema: schema
    finish: Callable[[Any, Node], Any] = lambda value, node: value
    read_key: Callable[[Node], Any] | None = None

    def _validate(self, value: Any, validate: Callable[[Any], Any]) -> Any:
        if not isinstance(value, Node):
            return validate(value)
        validate = partial(_in_batches, validate)
        with _reported(value):
            read = self.read(value)
            if self.read_key and isinstance(read, Node) and isinstance(read.value, dict):
                return self.finish(_read_mapping(read, self.read_key, validate), value)
            return self.finish(validate(read), value)

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_wrap_validator_function(self._validate, handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Any) -> Json:
        return self.widen(handler(schema))


def choose(node: Node, words: Sequence[str], also: Mapping[str, str] = {}) -> str:
    """One of `words`. `also` has their other spellings."""
    word = also.get(node.word, node.word)
    if word not in words:
        guess = nearest(word, words)
        raise wrong(node, either(words), guess and f"did you mean `{guess}`?")
    return word


def any_case(words: Iterable[str]) -> Json:
    """JSON Schema has no flag for letter case."""
    spellings = ("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words)
    return {"type": "string", "pattern": f"^({'|'.join(spellings)})$"}


def _words(source: Any, handler: Any) -> Any:
    """Read the words of a Literal in any letter case. In a union, other text goes on to the other member."""
    alone = get_origin(source) is Literal
    words = get_args(source if alone else get_args(source)[0])

    def read(node: Node) -> Any:
        return choose(node, words) if alone or node.word in words else node

    return handler.generate_schema(Annotated[source, Form(read, lambda schema: any_of(schema, any_case(words)))])


def many(least: int = 1, most: int = limits.VALUES, repeats: bool = False) -> Form:
    """For a tuple: one value or a list."""

    def read(node: Node) -> list[Node]:
        if len(node.items) > most:
            raise refusal(node, f"has {len(node.items):,} entries", f"the limit is {most:,}")
        return [item.named(node.key) for item in node.items]

    def finish(values: tuple[Any, ...], node: Node) -> tuple[Any, ...]:
        kept = values if repeats else tuple(dict.fromkeys(values))
        if len(kept) < least:
            wanted = "an entry" if least == 1 else f"a list of at least {least} different entries"
            raise refusal(node, f"needs {wanted}", "write a list as `[a, b]`")
        return kept

    def widen(schema: Json) -> Json:
        listed = schema | {"minItems": least, "maxItems": most}
        return any_of(schema["items"], listed) if least <= 1 else listed

    return Form(read, widen, finish)


def _read_mapping[T](node: Node, read_key: Callable[[Node], Any], validate: Callable[[dict[Any, Node]], T]) -> T:
    """Validate the values even where a key is refused or repeated, so that all errors come at once."""
    values: dict[Any, Node] = {}
    problems = Problems()
    for typed, value in node.pairs.items():
        with problems.kept():
            name = read_key(typed.named(node.key))
            value = value.named(node.key_of(name))
            if name in values:
                raise refusal(value, "is given twice", f"keep either this or the one at {values[name].where or typed}")
            values[name] = value
        if len(problems) >= limits.PROBLEMS:
            problems.raise_any()
    try:
        result = validate(values)
    except InputError as error:
        problems += error.problems
    except ValidationError as error:
        problems += _problems(error, node)
    problems.raise_any()
    return result


def key(default: Any, description: str, **options: Any) -> Any:
    """Declare a key. Its default is `...` if it is required."""
    return Field(default, description=description, **options)


class Section(BaseModel):
    """A mapping with our own keys. A null leaves a key at its default."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, ser_json_inf_nan="constants")

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, value: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(value, Node):
            return validate(value)
        with _reported(value):
            return read_section(value, descriptions(cls), validate).checked(value)

    def checked(self, node: Node) -> Self:
        """The section, once its typed keys are known to fit together."""
        return self


class SchemaWriter(GenerateJsonSchema):
    def default_schema(self, schema: core_schema.WithDefaultSchema) -> Json:
        """Allow null for a key that has a default."""
        return any_of(super().default_schema(schema), {"type": "null"})

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def descriptions(section: type[Section]) -> dict[str, str | None]:
    """Each key as users type it, and what it means."""
    return {field.alias or name: field.description for name, field in section.model_fields.items()}


def meant_key(typed: Node, keys: Collection[str]) -> str | None:
    return nearest(re.split("[:.]", typed.word)[0], keys)


def _known_key(keys: Collection[str], typed: Node) -> str:
    for name in keys:
        if name.casefold() == typed.word:
            return name
    guess = meant_key(typed, keys)
    tip = f"did you mean `{typed.key_of(guess)}`?" if guess else f"a key here is one of {either(list(keys))}"
    if ":" in typed.text:
        tip = "put a space after the colon"
    elif guess and "." in typed.text.rstrip("."):
        tip = f"dots are for `--set`; in a file, write `{guess}: {{{typed.text.partition('.')[2]}: ...}}`"
    raise InputError(f"unknown key {typed.holding(typed.key_of(typed.text))}", typed.where, tip)


def read_section[T](node: Node, keys: Mapping[str, str | None], validate: Callable[[Json], T]) -> T:
    if not isinstance(node.value, dict):
        raise wrong(node, "a mapping", f"write `{node.key}: {{{next(iter(keys))}: ...}}`")

    def validate_keys(values: dict[str, Node]) -> T:
        try:
            return validate({name: value for name, value in values.items() if not value.null})
        except ValidationError as error:
            problems = _problems(error, node)
            for name in (str(each["loc"][0]) for each in error.errors() if each["type"] == "missing"):
                misspelt = name not in values and any(meant_key(typed, keys) == name for typed in node.pairs)
                if not misspelt:
                    where = values.get(name, node).where
                    problems.append(Problem(f"`{node.key_of(name)}` is missing", where, keys[name]))
            problems.raise_any()
            raise

    return _read_mapping(node, partial(_known_key, keys), validate_keys)


T = TypeVar("T")  # pydantic would give each `type` alias a name of its own in the JSON schema.
Word = Annotated[T, GetPydanticSchema(_words)]
Many = Annotated[tuple[T, ...], many()]
AnyNumberOf = Annotated[tuple[T, ...], many(least=0)]
READS_AUTO = Form(lambda node: None if node.word == "auto" else node, lambda schema: any_of(schema, any_case(["auto"])))
OrAuto = Annotated[T | None, READS_AUTO]
