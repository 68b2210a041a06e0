"""Accuracy against the attacker's budget, bracketed by attacks and proofs."""

from typing import TYPE_CHECKING, Any

from advcli.errors import Fault, InputError

if TYPE_CHECKING:
    from advcli.api import Run, evaluate, run

__all__ = ["Fault", "InputError", "Run", "evaluate", "run"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    """Import the Python interface on first use, so that `advcli --help` does not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module 'advcli' has no attribute {name!r}")
    from advcli import api

    return getattr(api, name)
