"""The `advcli` command. `main` turns whatever happens in one of the `commands` into an exit code."""

import gc
import os
from contextlib import suppress
from pathlib import Path

from advcli.cli.commands import app
from advcli.cli.process import prepare_streams, watch_for_interrupt
from advcli.errors import Fault, InputError

BAD_INPUT, FAULT, INTERRUPTED = 2, 3, 130


def main() -> None:
    """The entry point."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # We run our own threads. Idle pools only slow the start.
    gc.set_threshold(100_000)  # Imports make many objects and no garbage. Scanning them is a tenth of a short run.
    prepare_streams()
    interrupted = watch_for_interrupt(INTERRUPTED)
    code = FAULT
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

    from advcli.cli.output import write_junit_error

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
        from advcli.cli.output import explain

        explain(error)
        return BAD_INPUT if isinstance(error, InputError) else FAULT
    return 0
