"""The types of single values: numbers, names, columns and paths."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from advcli.errors import InputError
from advcli.paths import exists
from advcli.spec import limits
from advcli.spec.forms import Form, Json, any_case, any_of, choose, either, nearest, refusal, wrong
from advcli.spec.tree import Node

_DIGITS = r"[+-]?([0-9][0-9_]*\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_CONTROL = r"\x00-\x1f\x7f-\x9f"
# What no file name may hold on some common system. A leading dot would hide the folder, or leave `results/`.
_UNSAFE = rf'[{_CONTROL}/\\<>:"|?*]|^[. ]|[. ]$'
_TRUTHS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def rounded(value: float) -> float:
    """To 12 significant digits, so that 0.3 / 3 is 0.1."""
    return float(f"{value:.12g}")


def any_scalar() -> Json:
    """An editor's YAML reader types `no` and `1.0` before the JSON Schema sees them."""
    return {"type": ["string", "number", "boolean"]}


def or_spelled(schema: Json) -> Json:
    """To an editor, `8/255` and `60%` are text."""
    return any_of(schema, {"type": "string", "pattern": f"^{_DIGITS}( */ *{_DIGITS}| *%)?$"})


def _to_number(text: str) -> float:
    """The value of `0.001`, `1e-3`, `8/255` or `.inf`, and NaN for anything else."""
    top, slash, bottom = text.replace("−", "-").casefold().replace(".inf", "inf").partition("/")
    with suppress(ValueError, ZeroDivisionError):
        return float(top) / float(bottom if slash else 1) + 0.0  # Adding 0 turns -0 into 0.
    return math.nan


def _to_share(text: str) -> float:
    return rounded(_to_number(text[:-1]) / 100 if text.endswith("%") else _to_number(text))


def _number_tip(node: Node) -> str | None:
    if isinstance(node.value, list):
        return "give one value; a shell loop over `--set` runs several"
    if re.search(r"[0-9] *[,; ] *[0-9]", node.text):
        return "write decimals with a point (`0.5`), thousands with no separator, and a list in brackets (`[1, 2]`)"
    if re.search(r"[0-9](:|\.\.)[0-9]", node.text):
        return "write a sweep of ε as `{start: 0, stop: 1, step: 0.1}`, and any other as a list"
    return "numbers look like `0.001`, `1e-3` or `8/255`" if math.isnan(_to_number(node.text)) else None


def _number(node: Node, wanted: str = "a finite number") -> float:
    value = _to_number(node.text)
    if not math.isfinite(value):
        raise wrong(node, wanted, _number_tip(node))
    if abs(value) > limits.MAGNITUDE:
        raise wrong(node, f"at most {limits.MAGNITUDE:g} in size")
    return value


def _whole(node: Node) -> int:
    if re.fullmatch(r"[1-9][0-9]{0,2}\.000", node.text):
        raise wrong(node, "a whole number", f"write `{node.text[:-4]}` or `{node.text[:-4]}000`")
    value = _number(node, "a whole number")
    if not value.is_integer():
        raise wrong(node, "a whole number")
    return int(value)


def _share(node: Node) -> float:
    value = _to_share(node.text)
    if not 0 <= value <= 1:
        tip = f"for {value:g}% write `{value / 100:g}`" if 2 <= value <= 100 else _number_tip(node)
        raise wrong(node, "a share from 0 to 1", tip)
    return value


def _reach(node: Node) -> float | str:
    """A share stays text, such as `10%`, so that it is written back as it was meant."""
    if not 0 <= _to_share(node.text) <= limits.MAGNITUDE:
        raise wrong(node, "a number or a percentage of 0 or more", _number_tip(node.holding(node.text.rstrip("%"))))
    return f"{100 * _to_share(node.text):.12g}%" if node.text.endswith("%") else _to_number(node.text)


def _interval(node: Node) -> tuple[float, float]:
    def side(typed: Node, infinity: float) -> float:
        is_open = typed.null or typed.word == "none" or _to_number(typed.text) == infinity
        return infinity if is_open else _number(typed.named(node.key))

    if len(node.items) != 2:
        tip = "`inf` leaves a side open, as in `[0, inf]`; for all columns, `none` and `data` also do"
        raise wrong(node, "a pair `[low, high]`", tip)
    low, high = side(node.items[0], -math.inf), side(node.items[1], math.inf)
    if low > high:
        raise refusal(node, "has its low side above its high side", f"write `[{high:g}, {low:g}]`")
    return low, high


def _interval_schema(schema: Json) -> Json:
    is_open = {"type": ["string", "null"], "pattern": r"^([+-]?\.?[iI][nN][fF]|[nN]one)$"}
    return {"type": "array", "items": any_of(or_spelled({"type": "number"}), is_open), "minItems": 2, "maxItems": 2}


def _flag(node: Node) -> bool:
    return choose(node, ["true", "false"], _TRUTHS) == "true"


def _text(node: Node) -> str:
    if not node.text:
        raise wrong(node, "text", "put quotes round text that has punctuation")
    return node.text


def read_column(node: Node) -> str | int:
    position = not node.quoted and re.fullmatch(r"0|-?[1-9][0-9]{0,8}", node.text)
    return int(node.text) if position else _text(node)


def _delimiter(node: Node) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(node.word, node.text)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise wrong(node, "one character, `tab` or `space`", 'put quotes round it, as in "|"')
    return delimiter


def _decimal(node: Node) -> str:
    if node.text not in (".", ","):
        raise wrong(node, '"." or ","', "put quotes round it")
    return node.text


def _name(node: Node) -> str:
    """A model's or an attack's. A colon is allowed, as in the names that we make."""
    name = " ".join(_text(node).split())
    if not name or re.search(rf"[{_CONTROL}\ud800-\udfff/\\]", name) or len(name.encode()) > limits.NAME_BYTES:
        raise wrong(node, f"a line of up to {limits.NAME_BYTES} bytes with no slash")
    return name


def folder_name(text: str) -> str:
    """The nearest name that is safe for a folder."""
    short = text.encode(errors="replace")[: limits.NAME_BYTES].decode(errors="ignore")
    return re.sub(_UNSAFE, "_", short) or "experiment"


def _folder_name(node: Node) -> str:
    if folder_name(_text(node)) != node.text:
        tip = f"try `{folder_name(node.text)}`; `--out` puts the results elsewhere"
        raise wrong(node, f"a plain folder name of up to {limits.NAME_BYTES} bytes", tip)
    return node.text


def read_path(node: Node, names: Sequence[str] = ()) -> Path:
    """The path of a file that exists. `names` are the words that could have stood in its place."""
    if not node.text:
        raise wrong(node, f"one file or {either(names)}" if names else "a file's path")
    try:
        path = node.folder / os.path.expanduser(node.text)  # noqa: PTH111  Path would also expand `./~old`.
        # A link keeps its own name, which gives the file's format and the model's name.
        path = path.parent.resolve() / path.name
        found = exists(path)
    except (OSError, ValueError, RuntimeError) as error:
        raise wrong(node, "a path that can be read", getattr(error, "strerror", None) or str(error)) from None
    if path.is_dir():
        raise refusal(node, f"is the folder {node}", "name the file inside it")
    if not found:
        raise _not_found(node, path, names)
    return path


def _not_found(node: Node, path: Path, names: Sequence[str]) -> InputError:
    wordlike = names and not re.search(r"[./\\]", node.text)
    beside = next(os.walk(path.parent), ("", [], []))[2]
    if guess := nearest(node.word, names, 0.6 if wordlike else 0.7):
        tip = f"did you mean `{guess}`?"
    elif os.path.isfile(node.text):  # noqa: PTH113  Path raises where it may not look.
        tip = f"paths start at the spec's folder: write `{os.path.relpath(node.text, node.folder)}`"
    elif "\\" in node.text:
        tip = "write `/` between folders"
    elif guess := nearest(path.name, beside, 0.75):
        tip = f"did you mean `{Path(node.text).with_name(guess)}`?"
    else:
        tip = f"choose {either(names)}, or give a file's path" if wordlike else f"it was looked for at {path}"
    message = f"{node} is neither a name that advcli knows nor a file" if wordlike else f"there is no file {node}"
    return InputError(f"`{node.key}`: {message}", node.where, tip)


def _test_rows(node: Node) -> Any:
    if node.word == "all":
        return "all"
    share = _to_share(node.text)
    if math.isnan(share) and not re.fullmatch(r"[0-9]*,[0-9]+", node.text):
        return read_path(node, ["all"])
    if not 0 < share < 1:
        tip = "`0.25` or `25%` holds out a quarter; `limit` evaluates a number of rows"
        raise wrong(node, "a share between 0 and 1, `all` or a path", tip)
    return share


# Bounds stand before a form, so that pydantic applies them to the number that the form has read.
FINITE = Form(_number, or_spelled)
WHOLE = Form(_whole, or_spelled)
COLUMN = Form(read_column, lambda _: any_scalar())
DELIMITER = Form(_delimiter)
DECIMAL = Form(_decimal)
TEST_ROWS = Form(_test_rows)

Number = Annotated[float, FINITE]
Positive = Annotated[float, Field(gt=0), FINITE]
NotNegative = Annotated[float, Field(ge=0), FINITE]
Share = Annotated[float, Field(ge=0, le=1), Form(_share, or_spelled)]
Count = Annotated[int, Field(ge=1), WHOLE]
Steps = Annotated[int, Field(ge=1, le=limits.STEPS), WHOLE]
Seed = Annotated[int, Field(ge=0, le=limits.SEED), WHOLE]
Reach = Annotated[float | str, Form(_reach, lambda _: or_spelled({"type": "number", "minimum": 0}))]
BoundsPair = Annotated[tuple[float, float], Form(_interval, _interval_schema)]
Flag = Annotated[bool, Form(_flag, lambda schema: any_of(schema, any_case(["true", "false", *_TRUTHS])))]
Text = Annotated[str, Form(_text, lambda _: any_scalar())]
Name = Annotated[str, Form(_name, lambda _: any_scalar() | {"pattern": r"^[^/\\]+$"})]
FolderName = Annotated[
    str, Form(_folder_name, lambda _: any_scalar() | {"not": {"type": "string", "pattern": _UNSAFE}})
]
File = Annotated[Path, Form(read_path)]
