"""The forms of single values: numbers, names, columns and paths."""

import math
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from advcli.errors import InputError
from advcli.spec import limits
from advcli.spec.forms import Form, Json, any_of, choice, did_you_mean, either, nearest, wrong
from advcli.spec.schema import Column
from advcli.spec.tree import Node

_DIGITS = r"[+-]?([0-9][0-9_]*\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_SPELLED = {"type": "string", "pattern": f"^{_DIGITS}( */ *{_DIGITS}| *%)?$"}
_CONTROL = r"\x00-\x1f\x7f-\x9f"
# What no file name may hold on some common system. A leading dot would hide the folder, or leave `results/`.
_UNSAFE = rf'[{_CONTROL}/\\<>:"|?*]|^[. ]|[. ]$'


def to_number(node: Node) -> float:
    """The value of `0.001`, `1e-3`, `8/255` or `.inf`, and NaN for anything else."""
    top, slash, bottom = node.text.replace("−", "-").casefold().replace(".inf", "inf").partition("/")
    with suppress(ValueError, ZeroDivisionError):
        return float(top) / float(bottom if slash else 1) + 0.0  # Adding 0 turns -0 into 0.
    return math.nan


def to_share(node: Node) -> float:
    """A number, or a percentage."""
    return rounded(to_number(node.holding(node.text[:-1])) / 100 if node.text.endswith("%") else to_number(node))


def rounded(value: float) -> float:
    """To 12 significant digits, so that 0.3 / 3 is 0.1."""
    return float(f"{value:.12g}")


def _number_tip(node: Node) -> str | None:
    if isinstance(node.value, list):
        return "give one value; a shell loop over `--set` runs several"
    if re.search(r"[0-9] *[,; ] *[0-9]", node.text):
        return "write decimals with a point (`0.5`), thousands with no separator, and a list in brackets (`[1, 2]`)"
    if re.search(r"[0-9](:|\.\.)[0-9]", node.text):
        return "write a sweep of ε as `{start: 0, stop: 1, step: 0.1}`, and any other as a list"
    return "numbers look like `0.001`, `1e-3` or `8/255`" if math.isnan(to_number(node)) else None


def number(wanted: str, allowed: Callable[[float], bool], json: Json) -> Form:
    def read(node: Node, key: str) -> float:
        value = to_number(node)
        if not math.isfinite(value) or not allowed(value):
            raise wrong(node, key, wanted, _number_tip(node))
        if abs(value) > limits.MAGNITUDE:
            raise wrong(node, key, f"at most {limits.MAGNITUDE:g} in size")
        return value

    return Form(read, any_of({"type": "number", **json}, _SPELLED))


def whole(low: int, high: int = int(limits.MAGNITUDE)) -> Form:
    wanted = f"a whole number from {low} " + (f"to {high:,}" if high < limits.MAGNITUDE else "up")
    json = {"type": "integer", "minimum": low, "maximum": high}
    form = number(wanted, lambda value: value.is_integer() and low <= value <= high, json)

    def read(node: Node, key: str) -> int:
        if re.fullmatch(r"[1-9][0-9]{0,2}\.000", node.text):
            raise wrong(node, key, wanted, f"write `{node.text[:-4]}` or `{node.text[:-4]}000`")
        return int(form.read(node, key))

    return Form(read, form.json)


def _share(node: Node, key: str) -> float:
    value = to_share(node)
    if not 0 <= value <= 1:
        tip = f"for {value:g}% write `{value / 100:g}`" if 2 <= value <= 100 else None
        raise wrong(node, key, "a share from 0 to 1", tip or _number_tip(node))
    return value


def _text(node: Node, key: str) -> str:
    if not node.text:
        raise wrong(node, key, "text", "put quotes round text that has punctuation")
    return node.text


def _column(node: Node, key: str) -> Column:
    position = not node.quoted and re.fullmatch(r"0|-?[1-9][0-9]{0,8}", node.text)
    return int(node.text) if position else _text(node, key)


def _name(node: Node, key: str) -> str:
    """A model's or an attack's. A colon is allowed, as in the names that we make."""
    name = " ".join(_text(node, key).split())
    if not name or re.search(rf"[{_CONTROL}\ud800-\udfff/\\]", name) or len(name.encode()) > limits.NAME_BYTES:
        raise wrong(node, key, f"a line of up to {limits.NAME_BYTES} bytes with no slash")
    return name


def folder_name(text: str) -> str:
    """The nearest name that is safe for a folder."""
    short = text.encode(errors="replace")[: limits.NAME_BYTES].decode(errors="ignore")
    return re.sub(_UNSAFE, "_", short) or "experiment"


def _folder_name(node: Node, key: str) -> str:
    if folder_name(_text(node, key)) != node.text:
        tip = f"try `{folder_name(node.text)}`; `--out` puts the results elsewhere"
        raise wrong(node, key, f"a plain folder name of up to {limits.NAME_BYTES} bytes", tip)
    return node.text


def file(*names: str) -> Form:
    """The path of a file that exists. `names` are the words that could have stood in its place."""

    def read(node: Node, key: str) -> Path:
        if not node.text:
            raise wrong(node, key, f"one file or {either(names)}" if names else "a file's path")
        try:
            path = node.folder / os.path.expanduser(node.text)  # noqa: PTH111  Path would also expand `./~old`.
            # A link keeps its own name, which gives the file's format and the model's name.
            path = path.parent.resolve() / path.name
            if path.is_dir():
                raise InputError(f"`{key}` is the folder {node}", node.where, "name the file inside it")
            if not path.exists():
                raise _not_found(node, key, path, names)
        except (OSError, ValueError, RuntimeError) as error:
            raise wrong(node, key, "a path that can be read", getattr(error, "strerror", None) or str(error)) from None
        return path

    return Form(read, {"type": "string", "minLength": 1})


def _not_found(node: Node, key: str, path: Path, names: Sequence[str]) -> InputError:
    wordlike = names and not re.search(r"[./\\]", node.text)
    beside = [each.name for each in path.parent.iterdir()] if os.access(path.parent, os.R_OK) else []
    if guess := nearest(node.word, names, 0.6 if wordlike else 0.7):
        tip = did_you_mean(guess)
    elif Path(node.text).is_file():
        tip = f"paths start at the spec's folder: write `{os.path.relpath(node.text, node.folder)}`"
    elif "\\" in node.text:
        tip = "write `/` between folders"
    elif guess := nearest(path.name, beside, 0.75):
        tip = did_you_mean(str(Path(node.text).with_name(guess)))
    else:
        tip = f"choose {either(names)}, or give a file's path" if wordlike else f"it was looked for at {path}"
    message = f"`{key}`: {node} is neither a name that advcli knows nor a file" if wordlike else None
    return InputError(message or f"`{key}`: there is no file {node}", node.where, tip)


_TRUTH = choice("true", "false", also={"yes": "true", "on": "true", "no": "false", "off": "false"})

FLAG = Form(lambda node, key: _TRUTH.read(node, key) == "true", any_of({"type": "boolean"}, _TRUTH))
FINITE = number("a number", lambda _: True, {})
POSITIVE = number("a number above 0", lambda value: value > 0, {"exclusiveMinimum": 0})
NOT_NEGATIVE = number("a finite number, 0 or more", lambda value: value >= 0, {"minimum": 0})
SHARE = Form(_share, any_of({"type": "number", "minimum": 0, "maximum": 1}, _SPELLED))
SEED = whole(0, limits.SEED)
# An editor's YAML reader types `no` and `1.0` before the JSON Schema sees them.
TEXT = Form(_text, {"type": ["string", "number", "boolean"]})
COLUMN = Form(_column, TEXT.json)
NAME = Form(_name, {"type": ["string", "number"], "pattern": r"^[^/\\]+$"})
FOLDER_NAME = Form(_folder_name, {"type": ["string", "number"], "not": {"type": "string", "pattern": _UNSAFE}})
NORM = choice(
    "linf", "l2", "l1", also={"inf": "linf", ".inf": "linf", "l_inf": "linf", "l∞": "linf", "2": "l2", "1": "l1"}
)
