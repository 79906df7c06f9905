"""Where MLflow is, and whether it answers. Nothing here imports MLflow."""

import os
import re
import socket
import ssl
import urllib.error
import urllib.request
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from ...files.ownership import numbered
from ...hashing import fingerprint
from ...home import home
from ...redaction import quote_password

ANSWER_SECONDS = 10
UNMADE = "unmade"
"""The name of the store in the home, until it is created."""
_DATABASE_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}


def local_folder() -> Path:
    """Return `mlflow` in the home, or `mlflow+2` if the user keeps a store of their own there."""
    return next(filter(_is_ours_or_free, numbered(home() / "mlflow")))


def _is_ours_or_free(folder: Path) -> bool:
    # Our `name` is written before the database, so it is looked for after it.
    database = folder / "mlflow.db"
    taken = folder.is_file() or (database.is_file() and database.stat().st_size > 0)
    if (folder / "name").is_file():
        return re.fullmatch(rb"[0-9a-f]{32}", (folder / "name").read_bytes()) is not None
    return not (taken or (folder / "name").exists())


def local_uri() -> str:
    return f"sqlite:///{(local_folder() / 'mlflow.db').as_posix()}"


def tracking_uri() -> str:
    return quote_password(os.environ.get("MLFLOW_TRACKING_URI", "").strip()) or local_uri()


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def store_name(uri: str) -> str:
    """Return a store's name in the database. It is the same whoever logs in to the store."""
    if uri != local_uri():
        return fingerprint(_without_login(uri))
    # Homes that share a database each have a store, and one that was deleted starts afresh.
    made = (local_folder() / "mlflow.db").exists() and (local_folder() / "name").exists()
    return (local_folder() / "name").read_text() if made else UNMADE


def answers(uri: str) -> bool:
    """Tell whether a store's server is up. A store in a file always is."""
    try:
        parts = urlsplit(uri)
        if is_server(uri):
            urllib.request.urlopen(f"{_without_login(uri)}/health", timeout=ANSWER_SECONDS).close()
        elif parts.hostname and (port := _DATABASE_PORTS.get(parts.scheme.partition("+")[0])):
            socket.create_connection((parts.hostname, parts.port or port), ANSWER_SECONDS).close()
    except urllib.error.HTTPError as error:
        return error.code < 500  # A proxy answers 502 for a server that is down.
    except (OSError, ValueError, HTTPException) as error:
        # MLflow has its own settings for certificates.
        return isinstance(getattr(error, "reason", error), ssl.SSLError)
    return True


def _without_login(uri: str) -> str:
    scheme, _, rest = uri.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}".rstrip("/")
