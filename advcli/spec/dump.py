"""Writing a resolved spec back as YAML, and what users may type as a JSON Schema."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from advcli.spec.forms import READS_AUTO, Json, SchemaWriter, Section
from advcli.spec.schema import Spec


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Quote text with odd spaces or line breaks, which would not be read back as it is."""
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


def dump_spec(spec: Spec, folder: Path) -> str:
    """The spec with its defaults filled in, for a file in `folder`. Loaded from there, it gives an equal Spec."""
    plain = _plain(spec, folder.resolve())
    plain["epsilon"] = {norm: grid or "auto" for norm, grid in plain["epsilon"].items()}
    if len(spec.train.attack) == 1:  # As in 0.1.0, or `advcli report` would see a difference from its runs.
        plain["train"]["attack"] = spec.train.attack[0]
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def _keys(section: Section) -> Iterator[tuple[str, Any]]:
    """A key that is off by default is written only when it is on. So a new one changes no saved spec."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        is_off = value in (None, ()) or (value is False and field.default is False)
        if value is None and READS_AUTO in field.metadata:
            yield name, "auto"
        elif not is_off:
            yield field.alias or name, value


def _plain(value: Any, folder: Path) -> Any:
    if isinstance(value, Section):
        value = dict(_keys(value))
    if isinstance(value, dict):
        return {key: _plain(each, folder) for key, each in value.items()}
    if isinstance(value, tuple):
        return [_plain(each, folder) for each in value]
    if isinstance(value, Path):
        if value.drive != folder.drive:
            return value.as_posix()
        relative = Path(os.path.relpath(value, folder)).as_posix()
        # Without the `./`, a file named `all` or `~old` would be read as something else.
        return relative if relative.startswith("../") else f"./{relative}"
    return value


def spec_schema() -> Json:
    """The JSON Schema of what users may type, short forms included."""
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "advcli spec"}
    return Spec.model_json_schema(schema_generator=SchemaWriter) | header
