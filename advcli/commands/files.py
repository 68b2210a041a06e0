"""The small commands: `init`, `export`, `schema` and `cache`."""

import json
import os
from pathlib import Path

from advcli.commands.output import say
from advcli.errors import InputError

STARTER = Path("spec.yaml")


def write_starter(data: Path | None) -> None:
    from advcli.data.starter import starter_spec
    from advcli.runner.folder import write_file

    if os.path.lexists(STARTER):
        raise InputError("this file exists, and advcli will not replace it", str(STARTER), "rename or remove it")
    write_file(STARTER, starter_spec(data).encode(), lambda old: False)
    say("wrote", f"{STARTER}; run it with `advcli run {STARTER}`")


def write_export(model: Path, out: Path) -> None:
    from advcli.models.export import export_model

    export_model(model, out)
    say("wrote", str(out))


def print_schema() -> None:
    from advcli.spec.dump import spec_schema

    print(json.dumps(spec_schema(), indent=2))


def show_cache(clear: bool) -> None:
    from advcli.runner.options import Options

    cache = Options().open_cache()
    if clear:
        cache.clear()
    print(f"{cache.folder}\n{cache.size() / 1e6:,.1f} MB of at most {cache.limit / 1e6:,.0f} MB")
    if not clear:
        say("tip:", "`advcli cache --clear` empties it, and ADVCLI_CACHE moves it", "cyan")
