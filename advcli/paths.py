"""Telling a missing file from one that cannot be reached."""

from pathlib import Path


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, this raises where the cause is another: no permission, or a name too long."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True
