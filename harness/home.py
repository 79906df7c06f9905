"""The one folder that holds all state."""

import os
from pathlib import Path

from platformdirs import user_data_path

from .errors import GaitbenchError


def home() -> Path:
    """Return `GAITBENCH_HOME`, or the platform's user data folder, creating it if need be."""
    chosen = os.environ.get("GAITBENCH_HOME")
    path = Path(chosen).expanduser().absolute() if chosen else user_data_path("gaitbench")
    try:
        # Private, because silhouettes and embeddings are biometric data.
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise GaitbenchError(
            f"Can't use {path} as gaitbench's home: {error.strerror}. "
            "Set GAITBENCH_HOME to a folder that you can write to."
        ) from None
    return path
