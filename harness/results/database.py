"""Opening the database, and bringing its schema up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError
from sqlmodel import Session

from ..errors import GaitbenchError
from ..home import home
from . import migrations

FILE = "results.db"


@contextmanager
def transaction(*, write: bool = False) -> Iterator[Session]:
    """Give a session whose changes land whole or not at all. Its rows stay readable afterwards."""
    path = home() / FILE
    try:
        with _connection(path, write=False) as connection:
            revision = _revision(connection)
        if revision != migrations.HEAD:
            with _connection(path, write=True) as connection:
                migrate(connection, path)
        with (
            _connection(path, write) as connection,
            Session(connection, expire_on_commit=False) as session,
        ):
            yield session
            session.flush()
            session.expunge_all()
    except DatabaseError as error:
        raise GaitbenchError(
            f"Can't use the results database {path}: {error.orig}. "
            "Check the disk's space and the file's rights, or restore it from a backup."
        ) from None


def migrate(connection: Connection, path: Path) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    folder = str(Path(migrations.__file__).parent)
    config.set_main_option("script_location", folder.replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if _revision(connection) not in {None, *known}:
        raise GaitbenchError(
            f"{path} was written by a newer gaitbench, and is left as it is. Upgrade gaitbench."
        )
    command.upgrade(config, migrations.HEAD)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


@contextmanager
def _connection(path: Path, write: bool) -> Iterator[Connection]:
    # No WAL, since homes are often on network disks, where it is unsafe.
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        poolclass=NullPool,
        connect_args={"timeout": 120, "isolation_level": None},
    )

    @event.listens_for(engine, "begin")
    def begin(connection: Any) -> None:
        connection.exec_driver_sql("PRAGMA foreign_keys = ON")
        # A writer takes the lock before it reads, so that two can't both create one board.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    with engine.begin() as connection:
        yield connection
