"""Hiding the secrets in rows from release 0.1.0, which hid only the passwords in URLs."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from ...redaction import redacted, redacted_command
from ..db.storable import redacted_submission

Fields = dict[str, Any]


def hide_stored_secrets(connection: sa.Connection) -> None:
    """Rewrite the texts that hold a secret. Ids and scores stay as they are."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA secure_delete = ON")  # Or the file would keep them.
    # In this order, since a secret that is found in one row is then hidden in all later ones.
    _rewrite(connection, "submission", ["name", "paper"], ["sources", "parameters"], _submission)
    _rewrite(connection, "attempt", ["name", "command"], ["parameters", "failed"], _attempt)
    _rewrite(connection, "result", ["command", "training"], ["notes"], _result)
    _rewrite(connection, "board", ["description"], [], dict)
    _rewrite(connection, "printed", ["text"], [], dict, keys=("attempt_id", "place"))


def _submission(row: Fields) -> Fields:
    sources, parameters = redacted_submission(row["sources"], row["parameters"])
    return row | {"sources": sources, "parameters": parameters}


def _result(row: Fields) -> Fields:
    return row | {"command": redacted_command(row["command"])}


def _attempt(row: Fields) -> Fields:
    clean = _result(row) | {"parameters": redacted(row["parameters"])}
    if clean["command"] != row["command"]:  # Its name may repeat the parameters.
        clean["name"] = row["name"].partition(" (")[0]
    return clean


def _rewrite(
    connection: sa.Connection,
    name: str,
    texts: list[str],
    documents: list[str],
    clean: Callable[[Fields], Fields],
    keys: tuple[str, ...] = ("id",),
) -> None:
    columns = [*(sa.column(one) for one in texts), *(sa.column(one, sa.JSON) for one in documents)]
    table = sa.table(name, *map(sa.column, keys), *columns)
    # One row at a time, since all the output and source together may not fit in memory.
    for key in connection.execute(sa.select(*(table.c[one] for one in keys))).mappings().all():
        chosen = [table.c[one] == value for one, value in key.items()]
        row = dict(connection.execute(sa.select(*columns).where(*chosen)).mappings().one())
        if (cleaned := redacted(clean(row), by_name=False)) != row:
            connection.execute(table.update().where(*chosen).values(cleaned))
