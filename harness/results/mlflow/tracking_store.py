"""Where MLflow is, and whether it answers. Nothing here imports it."""

import os
import re
import socket
import ssl
import threading
import time
import urllib.error
import urllib.request
import uuid
from contextlib import AbstractContextManager
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from ...files.atomic_write import write_whole
from ...files.ownership import numbered
from ...hashing import fingerprint
from ...home import home
from ...redaction import quote_password
from ..db.backends import Claim, claim_file
from ..db.database import claim

ANSWER_SECONDS = 10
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
    """Return what the database calls a store. Who logs in to it makes no difference."""
    if uri != local_uri():
        return fingerprint(_without_login(uri))
    # Homes that share a database each have a store, and one that was deleted starts afresh.
    made = (local_folder() / "mlflow.db").exists() and (local_folder() / "name").exists()
    return (local_folder() / "name").read_text() if made else "unmade"


def name_local_store() -> None:
    write_whole(local_folder() / "name", [uuid.uuid4().hex.encode()])


def claim_store(uri: str) -> AbstractContextManager[Claim]:
    """Try to be the only one who copies from this database to a store."""
    if uri == local_uri():
        return claim_file(home() / "mlflow.lock")
    return claim(f"mlflow-{store_name(uri)[:8]}")


class HealthCheck:
    """Asks a store whether it is there, from a thread, so that nobody waits for the answer."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._asked: float | None = None
        self._lock = threading.Lock()
        self.answered: bool | None = None
        """How the last question ended."""

    def ask(self) -> None:
        with self._lock:
            if self._asked is None:
                self._asked = time.monotonic()
                threading.Thread(target=self._ask, daemon=True).start()

    def unanswered_seconds(self) -> float:
        asked = self._asked
        return 0 if asked is None else time.monotonic() - asked

    def _ask(self) -> None:
        self.answered, self._asked = answers(self._uri), None


def answers(uri: str) -> bool:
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
