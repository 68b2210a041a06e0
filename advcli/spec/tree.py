"""A spec as it was typed: every scalar is still text, and knows its line.

YAML's own typing is never used, since it reads `no` as false, `010` as 8 and `1e-3` as text. The key decides the type.
"""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Number
from pathlib import Path
from typing import Any

import yaml

from advcli.errors import InputError
from advcli.spec import limits

_PARSER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "null", "seq", "map"))}


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """A scalar, list or mapping. A mapping keeps a repeated key, for its reader to refuse."""

    value: str | list[Node] | dict[Node, Node]
    where: str | None
    folder: Path  # Where a relative path starts.
    quoted: bool = False
    key: str = ""  # Dotted, for messages. It is set as the node is validated.

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def word(self) -> str:
        """The text as one of our names, in which letter case and `-` or `_` make no difference."""
        return "_".join(unicodedata.normalize("NFKC", self.text).casefold().replace("-", " ").split())

    @property
    def null(self) -> bool:
        return not self.quoted and self.value in ("", "~", "null", "Null", "NULL")

    @property
    def items(self) -> list[Node]:
        """One value stands for a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    @property
    def pairs(self) -> dict[Node, Node]:
        return self.value if isinstance(self.value, dict) else {}

    def get(self, word: str) -> Node | None:
        return next((value for key, value in self.pairs.items() if key.word == word and not value.null), None)

    def key_of(self, name: object) -> str:
        return f"{self.key}.{name}" if self.key else str(name)

    def named(self, key: str) -> Node:
        return Node(self.value, self.where, self.folder, self.quoted, key)

    def at(self, word: str) -> Node:
        """The value of one of our keys, to place an error at. If it was not typed, this node."""
        return (self.get(word) or self).named(self.key_of(word))

    def holding(self, value: str | list[Node] | dict[Node, Node]) -> Node:
        """Another value at the same place."""
        return Node(value, self.where, self.folder, key=self.key)

    def __str__(self) -> str:
        if not isinstance(self.value, str):
            return "a list" if isinstance(self.value, list) else "a mapping"
        shown = "".join(each if each.isprintable() else repr(each)[1:-1] for each in self.value[:200])
        return f"`{shown}{'…' * (len(self.value) > 200)}`" if shown else "an empty value"


def from_yaml(data: bytes, source: str, folder: Path, lines: bool = True) -> Node:
    """The one document in `data`. Places read `source:line`, or only `source` without `lines`."""
    builder = _Builder(source, folder, lines)
    try:
        events = yaml.parse(data, _PARSER)
        nodes = [builder.node(event, events) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data, builder) from None
    except yaml.reader.ReaderError as error:
        where = builder.place(data.count(b"\n", 0, error.position))
        raise InputError(f"this is not UTF-8 text: {error.reason}", where, "save the spec as UTF-8") from None
    nodes = [node for node in nodes if not node.null]
    if len(nodes) > 1:
        raise InputError("a second YAML document starts here", nodes[1].where, "give each spec a file of its own")
    return nodes[0] if nodes else Node({}, builder.place(0), folder)


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes, builder: _Builder) -> InputError:
    problem, context = error.problem or "", error.context or ""
    # An open bracket or quote, or a missing colon, is noticed only on a later line.
    opened = any(word in context for word in ("flow sequence", "flow mapping", "quoted", "simple key"))
    mark = error.context_mark if opened else error.problem_mark
    line = mark.line if mark else 0
    typed = b"".join(data.splitlines()[line : line + 1])
    if not opened and b"\t" in typed:
        return InputError("YAML does not allow a tab here", builder.place(line), "indent with spaces")
    if b"\xc2\xa0" in typed:
        return _pasted_space(builder.place(line))
    if typed.startswith(b"```"):
        return InputError("this is a Markdown fence", builder.place(line), "remove the lines of backticks")
    if "escape" in problem or "hex" in problem:
        tip = "write a backslash inside single quotes, or use `/` in paths"
    elif opened and "simple key" not in context:
        tip = "close each bracket and quote, and put commas between the items"
    else:
        tip = "write `key: value` with a space after the colon, indent evenly, and quote text that has punctuation"
    return InputError(f"this is not valid YAML: {problem} {context}".rstrip(), builder.place(line), tip)


def _pasted_space(where: str | None) -> InputError:
    return InputError("YAML does not take a no-break space for a space", where, "retype the spaces on this line")


class _Builder:
    """Makes nodes, and stops as soon as they pass a limit."""

    def __init__(self, source: str | None, folder: Path, lines: bool = False) -> None:
        self.source = source
        self.folder = folder
        self.lines = lines
        self.anchors: dict[str | None, tuple[Node, int]] = {}  # Each with the count of the values in it.
        self.size = 0

    def place(self, line: int) -> str | None:
        return f"{self.source}:{line + 1}" if self.lines else self.source

    def count(self, size: int, depth: int, where: str | None) -> None:
        self.size += size
        if self.size > limits.VALUES:
            message = f"the spec holds more than {limits.VALUES:,} values, counting each alias in full"
            raise InputError(message, where, "split it into several specs")
        if depth > limits.NESTING:
            raise InputError(f"the spec is nested more than {limits.NESTING} deep", where, "check the brackets")

    def scalar(self, text: str, where: str | None, quoted: bool) -> Node:
        if len(text) > limits.TEXT_LENGTH:
            message = f"a value is longer than {limits.TEXT_LENGTH:,} characters"
            raise InputError(message, where, "is this a data file? A spec names it, as `dataset: FILE`")
        return Node(text, where, self.folder, quoted)

    def node(self, event: Any, events: Iterator[Any], depth: int = 0) -> Node:
        where = self.place(event.start_mark.line)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"no value above is marked `&{event.anchor}`", where, "quote text that starts with *")
            node, size = self.anchors[event.anchor]
            self.count(size, depth, where)
            return replace(node, where=where)
        if event.tag not in _TAGS:
            raise InputError("a spec takes no YAML tag", where, "remove the word that starts with `!`, or quote it")
        before = self.size
        self.count(1, depth, where)
        if isinstance(event, yaml.ScalarEvent):
            # As an indent, it would silently move a key up a level.
            if not event.style and (event.value.startswith("\xa0") or ":\xa0" in event.value):
                raise _pasted_space(where)
            node = self.scalar(event.value, where, bool(event.style) or str(event.tag).endswith("str"))
        else:
            children = []
            while not isinstance(child := next(events), yaml.CollectionEndEvent):
                children.append(self.node(child, events, depth + 1))
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            node = Node(_paired(children) if is_mapping else children, where, self.folder)
        self.anchors[event.anchor] = node, self.size - before
        return node

    def python(self, value: object, depth: int = 0) -> Node:
        self.count(1, depth, None)
        if isinstance(value, os.PathLike):  # Made absolute, so that Path("iris") is no built-in name.
            text = os.fsdecode(value)
            return self.scalar(text if text.startswith("~") else str(self.folder / text), None, quoted=True)
        if isinstance(value, str):
            return self.scalar(str.__str__(value), None, quoted=True)
        if value is None or isinstance(value, Number) or getattr(value, "ndim", None) == 0:
            return self.scalar("" if value is None else as_typed(value), None, quoted=False)
        if isinstance(value, Mapping):
            pairs = {self.python(key, depth + 1): self.python(each, depth + 1) for key, each in value.items()}
            return Node(pairs, None, self.folder)
        if isinstance(value, Iterable) and not isinstance(value, bytes):
            items = sorted(value, key=str) if isinstance(value, Set) else value
            return Node([self.python(each, depth + 1) for each in items], None, self.folder)
        tip = "a spec holds numbers, text, paths, lists and mappings; pass a fitted model to `advcli.evaluate`"
        raise InputError(f"a spec cannot hold a value of type {type(value).__name__}", tip=tip)


def as_typed(number: Any) -> str:
    """A number as its owner would type it. A float32 0.1 stays 0.1, and a float32 7/255 keeps its seventh step."""
    if getattr(number, "dtype", None) == "float32" and 0 < number < 1:
        simple = float(Fraction(float(number)).limit_denominator(1000))
        if number.dtype.type(simple) == number:
            return str(simple)
    return str(number)


def _paired(children: list[Node]) -> dict[Node, Node]:
    """A mapping's pairs, with those that YAML's `<<` merges in. A value is placed on its key's line."""
    pairs, merged = {}, []
    for key, value in zip(children[::2], children[1::2], strict=True):
        if key.value == "<<" and not key.quoted and all(each.pairs for each in value.items):
            merged += [pair for each in value.items for pair in each.pairs.items()]
        else:
            pairs[key] = replace(value, where=key.where)
    taken = {key.text for key in pairs}
    for key, value in merged:
        if key.text not in taken:
            taken.add(key.text)
            pairs[key] = value
    return pairs


def from_python(value: object, folder: Path) -> Node:
    """Python's values as if they had been typed."""
    return _Builder(None, folder).python(value)
