"""Fixed costs that hundreds of tests would pay. Commands in other processes still pay them."""

import functools

import sqlalchemy

from gaitbench.harness.results.db import database
from gaitbench.harness.results.mlflow.mirror import Mirror

_migrate, _enter, _exit = database._migrate, Mirror.__enter__, Mirror.__exit__


def take_shortcuts(monkeypatch, closed_uri):
    """Copy a new database's tables, and start no process only to find MLflow's address closed."""

    def enter(mirror):
        return mirror if mirror._uri == closed_uri else _enter(mirror)

    def leave(mirror, *error):
        if mirror._uri != closed_uri:
            _exit(mirror, *error)

    monkeypatch.setattr(Mirror, "__enter__", enter)
    monkeypatch.setattr(Mirror, "__exit__", leave)
    monkeypatch.setattr(database, "_migrate", _copy_or_migrate)


def _copy_or_migrate(connection, name):
    if connection.dialect.name != "sqlite" or sqlalchemy.inspect(connection).get_table_names():
        _migrate(connection, name)
        return
    for statement in _migrated_tables():
        connection.exec_driver_sql(statement)


@functools.cache
def _migrated_tables():
    """Return the statements that make what the migrations make of an empty SQLite database."""
    with sqlalchemy.create_engine("sqlite://").begin() as connection:
        _migrate(connection, "memory")
        _begin, *statements, _commit = connection.connection.driver_connection.iterdump()
    return statements
