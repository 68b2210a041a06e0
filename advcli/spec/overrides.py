"""`--set key.path=value`, applied to the spec as it was typed, so that it is read like the file."""

import os
from dataclasses import replace
from pathlib import Path

from advcli.errors import InputError
from advcli.spec.schema import short_key
from advcli.spec.tree import Node, from_python, from_yaml

_LISTS = ("model", "attack", "expect", "norm", "alpha", "seed")
_HAVE_SHORT_FORMS = ("dataset", "model", "attack", "certify")
# The keys under these are the user's own names, which may hold dots and may differ only in letter case.
_BY_NAME = ("threat.units", "threat.bounds", "threat.reach", "train.class_weight")
# Setting one of these takes the other's place.
_ALTERNATIVES = {"dataset": {"name", "path"}, "model": {"kind", "path"}, "epsilon": {"num", "step"}}


def override(root: Node, setting: str) -> Node:
    """A copy of `root` with the setting applied. A path in it starts at the working folder."""
    where = f"--set {setting[:200]}"
    key, _, text = (part.strip() for part in setting.partition("="))
    path = key.split(".")
    if ".".join(path[:2]).casefold().replace("-", "_") in _BY_NAME:
        path = key.split(".", 2)
    if not text or not all(path):
        tip = "write it as `--set train.epochs=5`; the value `null` restores a default"
        raise InputError("an override needs a key, `=` and a value", where, tip)
    if len(path) > 4:
        raise InputError(f"there is no key `{key}`", where, "keys look like `alpha` or `model.1.hidden`")
    if text.startswith(("[", "{", '"', "'")):
        value = from_yaml(os.fsencode(text), where, Path.cwd(), lines=False)
    else:  # Bare text is taken whole, so that `#`, `|` and `,` need no second pair of quotes.
        value = replace(from_python(text, Path.cwd()), where=where, quoted=False)
    if value.null and value.holding(key).word == "expect":  # In a file, a null there is an error.
        value = value.holding([])
    return _set(root, [], [value.holding(part) for part in path], value)


def _set(node: Node | None, above: list[str], path: list[Node], value: Node) -> Node:
    """A copy of `node`, which stands at the keys `above`, with `value` at `path` below it."""
    if not path:
        return value
    step = path[0]
    key = ".".join(above)
    if node is None or node.null:
        node = value.holding([] if key in _LISTS and step.text.isdecimal() else {})
    if isinstance(node.value, list) or (key in _LISTS and step.text.isdecimal()):
        return _set_item(node, above, path, value)
    if isinstance(node.value, str):
        if above[0] not in _HAVE_SHORT_FORMS or not all(part.isdecimal() for part in above[1:]):
            raise _no_keys(node, key, step)
        node = node.holding({node.holding(short_key(above[0], node)): node})
    if key in _BY_NAME:
        old = next((name for name in node.pairs if name.text == step.text), None)
    else:
        old = next((name for name in node.pairs if name.word == step.word), None)
    alternatives = _ALTERNATIVES.get(above[0], set()) if above else set()
    gone = alternatives if step.word in alternatives and not value.null else set()
    pairs = {name: each for name, each in node.pairs.items() if name is not old and name.word not in gone}
    pairs[old or step] = _set(node.pairs[old] if old else None, [*above, step.word], path[1:], value)
    return node.holding(pairs)


def _set_item(node: Node, above: list[str], path: list[Node], value: Node) -> Node:
    items = list(node.items)
    step = path[0]
    key = ".".join(above)
    if not step.text.isdecimal():
        if key not in ("model", "attack", "expect"):
            raise _no_keys(node, key, step)
        if len(items) != 1:
            tip = f"say which, counting from 0, as in `{key}.0.{step.text}`"
            raise InputError(f"`{key}` has {len(items)} entries", value.where, tip)
        return _set_item(node, above, [step.holding("0"), *path], value)
    if len(step.text) > 9 or (position := int(step.text)) >= len(items):
        tip = f"the spec gives {len(items)}, counted from 0; `--set {key}=[...]` replaces them all"
        raise InputError(f"`{key}` has no entry {step.text}", value.where, tip)
    items[position] = _set(items[position], [*above, step.text], path[1:], value)
    return node.holding(items)


def _no_keys(node: Node, key: str, step: Node) -> InputError:
    return InputError(f"`{key}` is {node}, so it has no key {step}", step.where, f"set it whole, as `--set {key}=...`")
