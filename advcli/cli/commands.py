"""The commands and their options. Each command imports its own code, so that `--help` is instant."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import advcli
from advcli.errors import Fault, InputError

GATE_FAILED = 1


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (EOFError, BrokenPipeError) as error:  # On these typer would exit 1, as if a gate had failed.
            raise Fault(f"input or output ended early: {error!r}") from error


app = typer.Typer(
    cls=_Commands,
    help="Accuracy against the attacker's budget, bracketed by attacks and proofs.",
    epilog="Start with `advcli init && advcli run spec.yaml`.\n\n"
    "Exit codes: 0 done, 1 a gate or comparison failed, 2 bad input, 3 a fault of advcli or the machine, "
    "130 interrupted.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Specs = Annotated[list[Path], typer.Argument(metavar="SPEC", help="Spec files, or - for stdin.", allow_dash=True)]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in train.epochs=5. Repeatable."),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document instead of tables.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the gates as JUnit XML.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors, failed gates, self-checks and --json.")]
TrustPickle = Annotated[bool, typer.Option("--trust-pickle", help="Load pickle and joblib models, which can run code.")]


def _version(wanted: bool) -> None:
    if wanted:
        print(f"advcli {advcli.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    specs: Specs,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The result folder, instead of results/<name>.")
    ] = None,
    overrides: Overrides = None,
    as_json: JsonFlag = False,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Cores to use. Default: all.")] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache.")] = False,
    save_examples: Annotated[bool, typer.Option("--save-examples", help="Keep each broken row's example.")] = False,
    junit: Junit = None,
    trust_pickle: TrustPickle = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    quiet: Quiet = False,
) -> None:
    """Train, attack and certify, and write tables and plots."""
    from advcli.cli.output import Output
    from advcli.cli.run import run_specs
    from advcli.runner.options import Options

    output = Output(as_json, quiet, junit)
    options = Options(jobs, not no_cache, save_examples, trust_pickle, scheduler, output.progress_bar)
    raise typer.Exit(0 if run_specs(specs, overrides or [], out, options, output) else GATE_FAILED)


@app.command()
def init(data: Annotated[Path | None, typer.Argument(metavar="DATA", help="A table or .npz file.")] = None) -> None:
    """Write a commented spec.yaml, fitted to DATA if given."""
    from advcli.cli.output import say
    from advcli.data.starter import starter_spec
    from advcli.store.publish import write_file

    if os.path.lexists("spec.yaml"):
        raise InputError("this file exists, and advcli will not replace it", "spec.yaml", "rename or remove it")
    write_file(Path("spec.yaml"), starter_spec(data).encode(), ours=lambda old: False)
    say("wrote", "spec.yaml; run it with `advcli run spec.yaml`")


@app.command()
def check(specs: Specs, overrides: Overrides = None, trust_pickle: TrustPickle = False) -> None:
    """Validate specs, and print the plan without running it."""
    from advcli.cli.run import check_specs

    check_specs(specs, overrides or [], trust_pickle)


@app.command()
def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The baseline's result folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The new run's result folder.")],
    max_drop: Annotated[str, typer.Option(metavar="SHARE", help="The fall allowed, as a share of the rows.")] = "1%",
    max_class_drop: Annotated[
        str, typer.Option(metavar="SHARE", help="The fall allowed in one class, as a share of its rows.")
    ] = "10%",
    as_json: JsonFlag = False,
    junit: Junit = None,
    quiet: Quiet = False,
) -> None:
    """Fail if `worst` has fallen from one result folder to another."""
    from advcli.cli.folders import compare_folders
    from advcli.cli.output import Output

    passed = compare_folders(old, new, max_drop, max_class_drop, Output(as_json, quiet, junit))
    raise typer.Exit(0 if passed else GATE_FAILED)


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR", help="Result folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("report"),
    methods: Annotated[
        list[str] | None,
        typer.Option(metavar="METHOD", help="Draw only this curve, such as worst or fgsm. Repeatable."),
    ] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="pdf|tex", help="Also write PDF figures, or a LaTeX table. Repeatable."),
    ] = None,
    as_json: JsonFlag = False,
    quiet: Quiet = False,
) -> None:
    """Merge result folders into one table, plot and page."""
    from advcli.cli.folders import merge_folders
    from advcli.cli.output import Output

    merge_folders(folders, out, methods or [], formats or [], Output(as_json, quiet))


@app.command()
def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from a result folder's models/.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new .onnx, .skops or .joblib file.")],
) -> None:
    """Hand a trained model back as ONNX or as a scikit-learn estimator."""
    from advcli.cli.output import say
    from advcli.models.export import export_model

    export_model(model, out)
    say("wrote", str(out))


@app.command()
def schema() -> None:
    """Print the spec's JSON Schema, for editors."""
    from advcli.spec.dump import spec_schema

    print(json.dumps(spec_schema(), indent=2))


@app.command()
def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete all entries. Downloads stay.")] = False) -> None:
    """Say where the cache is and how large, or clear it."""
    from advcli.cli.output import say
    from advcli.places import cache_folder
    from advcli.runner.cache import Cache

    entries = Cache(cache_folder())
    if clear:
        entries.clear()
    print(f"{entries.folder}\n{entries.size() / 1e6:,.1f} MB of at most {entries.limit / 1e6:,.0f} MB")
    if not clear:
        say("tip:", "`advcli cache --clear` empties it, and ADVCLI_CACHE moves it", "cyan")
