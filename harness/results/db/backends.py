"""All that differs between SQLite and PostgreSQL."""

import os
import re
import socket
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from ...errors import GaitbenchError
from ...hashing import fingerprint
from ...redaction import quote_password, redacted
from .storable import storable, storable_json

SETTING = "GAITBENCH_DATABASE_URL"
LOCK_SECONDS = 120

Claim = Callable[[], object] | None
"""None if another process has the lock. Otherwise a function to call regularly, to keep it."""


class Database(ABC):
    """A connection pool for one database, with the operations that differ between the two systems.

    Attributes:
        name: Its path or address, with no password.
        identity: A hash that is the same for all its users.
        advice: What to tell a user who can't reach it.
        reached: Whether this process has ever connected to it.
    """

    name: str
    identity: str
    advice: str

    def __init__(self, url: URL, **options: Any) -> None:
        self.engine = create_engine(
            url, json_serializer=storable_json, hide_parameters=True, **options
        )
        self.reached = False

        @event.listens_for(self.engine, "before_cursor_execute", retval=True, named=True)
        def clean(statement: str, parameters: Any, **_: Any) -> tuple[str, Any]:
            return statement, storable(parameters)

    @abstractmethod
    def begin(self, connection: Connection, write: bool) -> None:
        """Start a transaction. A reader sees a snapshot, and a writer excludes other writers."""

    @abstractmethod
    def lacks_table(self, error: DBAPIError) -> bool: ...

    @abstractmethod
    def is_temporary(self, error: DBAPIError) -> bool:
        """Tell whether an error may go away if the call is tried again."""

    @abstractmethod
    def claim(self, job: str) -> AbstractContextManager[Claim]:
        """Try, without waiting, to take a named lock that all the database's users share."""


@contextmanager
def claim_file(path: Path) -> Iterator[Claim]:
    """Try, without waiting, to lock a file."""
    lock = FileLock(path)
    with suppress(Timeout):
        lock.acquire(timeout=0)
    try:
        yield (lambda: None) if lock.is_locked else None
    finally:
        lock.release()


class SQLite(Database):
    """A database in one file, which is the default."""

    advice = "Check the disk's space and the file's permissions, or restore it from a backup."

    def __init__(self, path: Path) -> None:
        # No WAL, since homes are often on network disks, where it is unsafe.
        super().__init__(
            URL.create("sqlite", database=str(path)),
            poolclass=NullPool,
            connect_args={"timeout": LOCK_SECONDS, "isolation_level": None},
        )
        self.name, self.identity = str(path), fingerprint(socket.gethostname(), str(path))

    def begin(self, connection: Connection, write: bool) -> None:
        connection.exec_driver_sql("PRAGMA foreign_keys = ON")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def lacks_table(self, error: DBAPIError) -> bool:
        return "no such table" in str(error.orig)

    def is_temporary(self, error: DBAPIError) -> bool:
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        return code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)

    def claim(self, job: str) -> AbstractContextManager[Claim]:
        return claim_file(Path(self.name).with_name(f"{job}.lock"))


class PostgreSQL(Database):
    """A team's shared database."""

    advice = f"Check {SETTING}, that its server is running, and that the database exists."

    # A lost connection, a shutdown, too many clients, a lock's time limit, and a deadlock.
    _TEMPORARY_STATES = ("08", "57P", "53300", "55P03", "40")
    # An error while connecting has no code.
    _BUSY = re.compile("the database system is|too many clients|connection slots")
    # Without these, a server whose machine has vanished is awaited for hours.
    _DEFAULTS = (
        ("connect_timeout", "10"),
        ("keepalives_idle", "20"),
        ("keepalives_interval", "5"),
        ("tcp_user_timeout", "40000"),
        ("client_encoding", "utf8"),
        ("application_name", "gaitbench"),
    )
    # And without these, a client whose machine has vanished keeps its lock for hours.
    _LIMITS = (
        f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'; "
        f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_SECONDS}s'"
    )

    def __init__(self, address: str) -> None:
        url = self._parsed(address)
        if find_spec("psycopg") is None:
            raise GaitbenchError(
                f"{SETTING} names a PostgreSQL database, but its driver is not installed. "
                'Run: pip install "gaitbench[postgres]"'
            )
        self.name = redacted(url.set(drivername="postgresql", query={}).render_as_string())
        self.identity = fingerprint(url.host, url.port or 5432, url.database)
        super().__init__(
            url.set(query={**dict(self._DEFAULTS), **url.query}),
            pool_size=2,
            max_overflow=-1,
            pool_pre_ping=True,
            connect_args={"prepare_threshold": None},  # Poolers break prepared statements.
        )
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: self.engine.dispose(close=False))

    @staticmethod
    def _parsed(address: str) -> URL:
        with suppress(ArgumentError, ValueError):
            url = make_url(quote_password(address))
            known = url.drivername in ("postgres", "postgresql", "postgresql+psycopg")
            if known and "@" not in f"{url.host}{url.database}":
                return url.set(drivername="postgresql+psycopg")
        # It isn't shown, since any part of it may be the password.
        raise GaitbenchError(
            f"{SETTING} is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "Fix it, or unset it to use SQLite."
        )

    def begin(self, connection: Connection, write: bool) -> None:
        # A writer must see what the one before it wrote, so its snapshot can't predate the lock.
        level = "READ COMMITTED" if write else "REPEATABLE READ"
        steps = [f"SET TRANSACTION ISOLATION LEVEL {level}", "SET LOCAL TIME ZONE 'UTC'"]
        if write:
            steps += [self._LIMITS, f"SELECT pg_advisory_xact_lock({_lock_number('writing')})"]
        connection.exec_driver_sql("; ".join(steps))

    def lacks_table(self, error: DBAPIError) -> bool:
        return getattr(error.orig, "sqlstate", None) == "42P01"

    def is_temporary(self, error: DBAPIError) -> bool:
        if error.connection_invalidated:
            return True
        if state := getattr(error.orig, "sqlstate", None):
            return state.startswith(self._TEMPORARY_STATES)
        busy = bool(self._BUSY.search(str(error.orig)))
        return isinstance(error, OperationalError) and (self.reached or busy)

    @contextmanager
    def claim(self, job: str) -> Iterator[Claim]:
        with self.engine.connect() as connection:
            ask = connection.exec_driver_sql
            ask(self._LIMITS)
            won = ask(f"SELECT pg_try_advisory_xact_lock({_lock_number(job)})").scalar()
            yield (lambda: ask("SELECT 1").scalar()) if won else None


def _lock_number(job: str) -> int:
    return int(fingerprint("gaitbench", job)[:15], 16)
