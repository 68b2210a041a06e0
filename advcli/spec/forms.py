"""A form is one kind of thing that users may type: how to read it, and its JSON Schema. These build forms of forms."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from advcli.errors import InputError, Problem
from advcli.spec import limits
from advcli.spec.tree import Node

Json = dict[str, Any]


@dataclass(frozen=True)
class Form:
    """`read(node, key)` gives the resolved value or raises InputError. `key` is dotted, and only for messages."""

    read: Callable[[Node, str], Any]
    json: Json


Keys = Mapping[str, tuple[Form, str]]
"""A mapping's keys, each with its form and its description."""


class Problems(list[Problem]):
    """Gathers errors, so that all are shown at once."""

    def add(self, *problems: Problem) -> None:
        self.extend(problems)
        if len(self) >= limits.PROBLEMS:
            self.raise_any()

    @contextmanager
    def kept(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(*error.problems)

    def raise_any(self) -> None:
        if self:
            raise InputError.of(dict.fromkeys(self[: limits.PROBLEMS]))


def wrong(node: Node, key: str, wanted: str, tip: str | None = None) -> InputError:
    return InputError(f"`{key}` must be {wanted}, not {node}", node.where, tip)


def either(words: Sequence[str]) -> str:
    *most, last = (f"`{word}`" for word in words)
    return f"{', '.join(most)} or {last}" if most else last


def nearest(word: str, words: Collection[str], cutoff: float = 0.6) -> str | None:
    import difflib  # Only errors need it.

    folded = {each.casefold(): each for each in words}
    return next((folded[each] for each in difflib.get_close_matches(word.casefold(), folded, 1, cutoff)), None)


def did_you_mean(guess: str | None) -> str | None:
    return guess and f"did you mean `{guess}`?"


def any_of(*forms: Form | Json) -> Json:
    return {"anyOf": [form.json if isinstance(form, Form) else form for form in forms]}


def choice(*words: str, also: Mapping[str, str] | None = None) -> Form:
    """One of `words`, or another spelling of one."""
    meanings = {word: word for word in words} | dict(also or {})

    def read(node: Node, key: str) -> str:
        if node.word not in meanings:
            raise wrong(node, key, either(words), did_you_mean(nearest(node.word, words)))
        return meanings[node.word]

    # JSON Schema has no flag for letter case. Editors complete from the enum.
    anycase = "|".join("".join(f"[{each}{each.upper()}]" for each in word) for word in meanings)
    numbers = [int(word) for word in meanings if word.isdigit()]
    spellings = any_of({"enum": list(words)}, {"type": "string", "pattern": f"^({anycase})$"})
    return Form(read, any_of(spellings, {"enum": numbers}) if numbers else spellings)


def word_or(form: Form, meanings: Mapping[str, Any]) -> Form:
    """`form`, or a word with a meaning of its own."""

    def read(node: Node, key: str) -> Any:
        return meanings[node.word] if node.word in meanings else form.read(node, key)

    return Form(read, any_of(choice(*meanings), form))


def many(form: Form, least: int = 1, most: int = limits.VALUES, repeats: bool = False) -> Form:
    """One value or a list, as a tuple."""

    def read(node: Node, key: str) -> tuple[Any, ...]:
        if len(node.items) > most:
            raise InputError(f"`{key}` has {len(node.items):,} entries", node.where, f"the limit is {most:,}")
        values, problems = [], Problems()
        for item in node.items:
            with problems.kept():
                values.append(form.read(item, key))
        problems.raise_any()
        kept = tuple(values if repeats else dict.fromkeys(values))
        if len(kept) < least:
            wanted = "an entry" if least == 1 else f"a list of at least {least} different entries"
            raise InputError(f"`{key}` needs {wanted}", node.where, "write a list as `[a, b]`")
        return kept

    listed = {"type": "array", "items": form.json, "minItems": least, "maxItems": most}
    return Form(read, any_of(form, listed) if least <= 1 else listed)


def repeated(name: Node, first: Node, key: str) -> InputError:
    return InputError(f"`{key}` is given twice", name.where, f"keep either this or the one at {first.where or name}")


def mapping(names: Form, form: Form) -> Form:
    """A mapping whose keys are the user's own, such as columns."""

    def read(node: Node, key: str) -> dict[Any, Any]:
        values, problems = {}, Problems()
        seen: dict[Any, Node] = {}
        for name, value in node.pairs.items():
            with problems.kept():
                entry = names.read(name, key)
                if seen.setdefault(entry, name) is not name:
                    raise repeated(name, seen[entry], f"{key}.{entry}")
                values[entry] = form.read(value, f"{key}.{entry}")
        problems.raise_any()
        return values

    return Form(read, {"type": "object", "additionalProperties": form.json})


def _unknown(typed: Node, prefix: str, guess: str | None, keys: Keys) -> InputError:
    tip = did_you_mean(guess and prefix + guess) or f"a key here is one of {either(list(keys))}"
    if ":" in typed.text:
        tip = "put a space after the colon"
    elif guess and "." in typed.text.rstrip("."):
        tip = f"dots are for `--set`; in a file, write `{guess}: {{{typed.text.partition('.')[2]}: ...}}`"
    return InputError(f"unknown key {typed.holding(prefix + typed.text)}", typed.where, tip)


def read_keys(node: Node, key: str, keys: Keys, required: Sequence[str], problems: Problems) -> tuple[Json, set[str]]:
    """The values that could be read, and the keys of those that could not. A null leaves the default."""
    prefix = f"{key}." if key else ""
    known = {name.casefold(): name for name in keys}
    values, failed = {}, set()
    seen: dict[str, Node] = {}
    for typed, value in node.pairs.items():
        name = known.get(typed.word)
        with problems.kept():
            if name is None:
                guess = nearest(re.split("[:.]", typed.word)[0], keys)
                failed.add(guess or "")
                raise _unknown(typed, prefix, guess, keys)
            if seen.setdefault(name, typed) is not typed:
                raise repeated(typed, seen[name], prefix + name)
            if not value.null:
                failed.add(name)
                values[name] = keys[name][0].read(value, prefix + name)
                failed.remove(name)
    for name in required:
        if name not in values and name not in failed:
            failed.add(name)
            problems.add(Problem(f"`{prefix}{name}` is missing", seen.get(name, node).where, keys[name][1]))
    return values, failed


def keys_json(keys: Keys, required: Sequence[str] = ()) -> Json:
    properties = {
        name: {"description": text, **(form.json if name in required else any_of(form, {"type": "null"}))}
        for name, (form, text) in keys.items()
    }
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def section(keys: Keys, build: Callable[..., Any], required: Sequence[str] = ()) -> Form:
    """A mapping with our keys, whose values are passed to `build`."""

    def read(node: Node, key: str) -> Any:
        if not isinstance(node.value, dict):
            raise wrong(node, key, "a mapping", f"write `{key}: {{{next(iter(keys))}: ...}}`")
        problems = Problems()
        values, _ = read_keys(node, key, keys, required, problems)
        problems.raise_any()
        return build(**values)

    return Form(read, keys_json(keys, required))


def mapping_or(long: Form, short: Form) -> Form:
    """`long` for a mapping, and `short` for anything else."""
    return Form(
        lambda node, key: (long if isinstance(node.value, dict) else short).read(node, key), any_of(short, long)
    )
