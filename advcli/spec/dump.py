"""Writing a resolved spec back as YAML, and what users may type as a JSON Schema."""

import os
from pathlib import Path
from typing import Any

import yaml

from advcli.spec.forms import Json, SchemaWriter, Section, descriptions
from advcli.spec.schema import Spec
from advcli.spec.train import TrainSpec


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Quote text with odd spaces or line breaks, which would not be read back as it is."""
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


def dump_spec(spec: Spec, folder: Path) -> str:
    """The spec with its defaults filled in, for a file in `folder`. Loaded from there, it gives an equal Spec."""
    plain = _plain(spec, folder.resolve())
    plain["epsilon"] = {norm: grid or "auto" for norm, grid in plain["epsilon"].items()}
    if not spec.distances:
        del plain["distances"]
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def _plain(value: Any, folder: Path) -> Any:
    if isinstance(value, TrainSpec):
        settings = dict(value) | ({"attack": value.attack[0]} if len(value.attack) == 1 else {})
        if value.class_weight is None:
            del settings["class_weight"]
        return {key: "auto" if each is None else _plain(each, folder) for key, each in settings.items()}
    if isinstance(value, Section):
        keys = zip(descriptions(type(value)), dict(value).values(), strict=True)
        return {key: _plain(each, folder) for key, each in keys if each not in (None, ())}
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
