"""Where advcli keeps what outlives a run."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """The root of the cache: $ADVCLI_CACHE, or the user's cache folder. It may not exist yet."""
    if chosen := os.environ.get("ADVCLI_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return Path(platformdirs.user_cache_dir("advcli"))
