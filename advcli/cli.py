"""The command line: parse, call, print, exit. Each command imports its own code, so that `--help` is instant."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import advcli
from advcli.errors import Fault, InputError

GATE_FAILED, BAD_INPUT, FAULT, INTERRUPTED = 1, 2, 3, 130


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
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document instead of tables.")]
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
    as_json: Json = False,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Cores to use. Default: all.")] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache.")] = False,
    save_examples: Annotated[bool, typer.Option("--save-examples", help="Keep each broken row's example.")] = False,
    junit: Junit = None,
    trust_pickle: TrustPickle = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    quiet: Quiet = False,
) -> None:
    """Train, attack and certify, and write tables and plots."""
    from advcli.commands.output import Output
    from advcli.commands.run import run_specs
    from advcli.runner.options import Options

    output = Output(as_json, quiet, junit)
    options = Options(jobs, not no_cache, save_examples, trust_pickle, scheduler, output.meter)
    raise typer.Exit(0 if run_specs(specs, overrides or [], out, options, output) else GATE_FAILED)


@app.command()
def init(data: Annotated[Path | None, typer.Argument(metavar="DATA", help="A table or .npz file.")] = None) -> None:
    """Write a commented spec.yaml, fitted to DATA if given."""
    from advcli.commands.files import write_starter

    write_starter(data)


@app.command()
def check(specs: Specs, overrides: Overrides = None, trust_pickle: TrustPickle = False) -> None:
    """Validate specs, and print the plan without running it."""
    from advcli.commands.run import check_specs

    check_specs(specs, overrides or [], trust_pickle)


@app.command()
def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The baseline's result folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The new run's result folder.")],
    max_drop: Annotated[str, typer.Option(metavar="SHARE", help="The fall allowed, as a share of the rows.")] = "1%",
    max_class_drop: Annotated[
        str, typer.Option(metavar="SHARE", help="The fall allowed in one class, as a share of its rows.")
    ] = "10%",
    as_json: Json = False,
    junit: Junit = None,
    quiet: Quiet = False,
) -> None:
    """Fail if `worst` has fallen from one result folder to another."""
    from advcli.commands.folders import compare_folders
    from advcli.commands.output import Output

    passed = compare_folders(old, new, max_drop, max_class_drop, Output(as_json, quiet, junit))
    raise typer.Exit(0 if passed else GATE_FAILED)


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR", help="Result folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("report"),
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Merge result folders into one table, plot and page."""
    from advcli.commands.folders import merge_folders
    from advcli.commands.output import Output

    merge_folders(folders, out, Output(as_json, quiet))


@app.command()
def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from a result folder's models/.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new .onnx, .skops or .joblib file.")],
) -> None:
    """Hand a trained model back as ONNX or as a scikit-learn estimator."""
    from advcli.commands.files import write_export

    write_export(model, out)


@app.command()
def schema() -> None:
    """Print the spec's JSON Schema, for editors."""
    from advcli.commands.files import print_schema

    print_schema()


@app.command()
def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete all entries. Downloads stay.")] = False) -> None:
    """Say where the cache is and how large, or clear it."""
    from advcli.commands.files import show_cache

    show_cache(clear)


def main() -> None:
    """The entry point."""
    from advcli.commands.interrupt import watch_for_interrupt
    from advcli.commands.streams import prepare_streams

    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # We run our own threads. Idle pools only slow the start.
    prepare_streams()
    code, interrupted = FAULT, watch_for_interrupt(INTERRUPTED)
    try:
        code = _dispatch()
        if code in (BAD_INPUT, FAULT):
            _record_error(code)
    except KeyboardInterrupt:
        code = INTERRUPTED
    finally:
        # Everything is on disk. An orderly exit would take 0.1 s, and wait for a solver after Ctrl-C.
        os._exit(INTERRUPTED if interrupted.is_set() else code)


def _record_error(code: int) -> None:
    """Tell the --junit file, even if the rest of the command line made no sense.

    The cause is left out, since it may quote the data, and the file gets uploaded.
    """
    import argparse

    from advcli.commands.output import write_junit_error

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--junit", nargs="?", type=Path)
    if path := parser.parse_known_args()[0].junit:
        cause = "bad input" if code == BAD_INPUT else "a fault"
        with suppress(InputError, Fault):  # The file may be the very thing that was wrong.
            write_junit_error(path, f"advcli stopped on {cause} (exit {code}); its output has the cause")


def _dispatch() -> int:
    try:
        app(prog_name="advcli")
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else FAULT
    except Exception as error:  # Uncaught, it would exit 1, the code of a failed gate.
        from advcli.commands.output import explain

        explain(error)
        return BAD_INPUT if isinstance(error, InputError) else FAULT
    return 0
