"""Opening the database, and bringing its schema up to date."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session

from ...errors import GaitbenchError
from ...home import home
from ...observer import Observer
from ...redaction import redacted
from . import migrations
from .backends import SETTING, Claim, Database, PostgreSQL, SQLite

if TYPE_CHECKING:
    from alembic.config import Config

FILE = "results.db"
RETRY_SECONDS = 600.0

T = TypeVar("T")
_opening = threading.Lock()
_migrating = threading.Lock()  # Alembic keeps its context in a global.


class UnavailableError(GaitbenchError):
    """The database is busy or doesn't answer. A later try may succeed."""


def backend() -> Database:
    """Return the database that `GAITBENCH_DATABASE_URL` names, or else the one in the home."""
    place = os.environ.get(SETTING, "").strip() or home() / FILE
    with _opening:
        return _backend(place)


@lru_cache(maxsize=4)
def _backend(place: str | Path) -> Database:
    return SQLite(place) if isinstance(place, Path) else PostgreSQL(place)


@contextmanager
def transaction(*, write: bool = False) -> Iterator[Session]:
    """Yield a session whose changes are all stored, or none. Its rows stay readable.

    Writers go one at a time, from before they read, so two can't both create one board.
    """
    database = backend()
    with _clear_errors(database), database.engine.connect() as connection:
        database.reached = True
        database.begin(connection, write)
        # Asked each time, since a colleague may upgrade a shared database during our run.
        if not _is_current(database, connection):
            connection.rollback()
            _begin_migration(database, connection)
            _migrate(connection, database.name)
            connection.commit()
            database.begin(connection, write)
        with Session(connection, expire_on_commit=False) as session:
            yield session
            session.flush()
            session.expunge_all()
        connection.commit()


def is_up_to_date() -> bool:
    """Tell whether the tables are made and current. Unlike a transaction, it changes nothing."""
    database = backend()
    if isinstance(database, SQLite) and not Path(database.name).exists():
        return False
    with _clear_errors(database), database.engine.connect() as connection:
        return _pending(connection, database.name) is None


@contextmanager
def claim(job: str) -> Iterator[Claim]:
    """Try, without waiting, to take a named lock that all the database's users share."""
    database = backend()
    with _clear_errors(database), database.claim(job) as held:
        yield held


def with_retries(
    call: Callable[[], T], observer: Observer | None = None, *, seconds: float = RETRY_SECONDS
) -> T:
    """Return what `call` does, calling it again while the database is busy or away.

    A commit may succeed although its answer is lost, so calling twice must do no harm. A database
    that this process has never reached is not waited for.
    """
    deadline, pause = None, 0.1
    while True:
        try:
            return call()
        except UnavailableError:
            if deadline is None:
                deadline = time.monotonic() + seconds
                if observer:
                    observer.say(f"The database doesn't answer. Trying for {seconds:.0f} s more.")
            if time.monotonic() >= deadline:
                raise
        time.sleep(pause)
        pause = min(2 * pause, 2.0)


@contextmanager
def _clear_errors(database: Database) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        cause = redacted(str(error.orig)).strip().partition("\n")[0].rstrip(".")
        kind = UnavailableError if database.is_temporary(error) else GaitbenchError
        raise kind(
            f"Can't use the results database {database.name}: {cause}. {database.advice}"
        ) from None


def _is_current(database: Database, connection: Connection) -> bool:
    try:
        return _revision(connection) == migrations.HEAD
    except DBAPIError as error:
        if database.lacks_table(error):
            return False
        raise


def _revision(connection: Connection) -> str | None:
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _begin_migration(database: Database, connection: Connection) -> None:
    if isinstance(database, SQLite):
        # SQLite alters a table by copying and dropping it. With foreign keys on, the drop would
        # delete the rows that refer to it.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        database.begin(connection, write=True)


def _migrate(connection: Connection, name: str) -> None:
    # Someone else may have done it while we waited for the lock.
    if config := _pending(connection, name):
        from alembic import command

        with _migrating:
            command.upgrade(config, migrations.HEAD)


def _pending(connection: Connection, name: str) -> "Config | None":
    """Return what Alembic needs to upgrade the tables, or None if they are current."""
    tables = inspect(connection).get_table_names()
    found = _revision(connection) if "alembic_version" in tables else None
    if found == migrations.HEAD:
        return None

    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    folder = str(Path(migrations.__file__).parent)
    config.set_main_option("script_location", folder.replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    # A PostgreSQL database may be shared with other programs, but a file is one program's.
    foreign = connection.dialect.name == "sqlite" and found is None and tables
    if foreign or found not in {None, *known}:
        raise GaitbenchError(
            f"{name} was written by a newer gaitbench or by another program, such as MLflow, and "
            "is left as it is. Upgrade gaitbench, or give it a database of its own."
        )
    return config
