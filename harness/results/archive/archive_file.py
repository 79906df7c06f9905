"""The results archive: a zip of `manifest.json` and a JSON file for each row.

Rows follow the tables' own fields, with bytes in base64. The manifest gives the format's version
and each file's SHA-256.
"""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from sqlmodel import SQLModel

from ...errors import GaitbenchError
from ...files.atomic_write import drafted
from ...files.limits import UNPACKED_BYTES
from ...files.safe_zip import DAMAGE_ERRORS, SafeZip, TooLargeError
from ..db.tables import Board, Detail, RedoRecipe, Result, Submission
from ..legacy.results import missing_fields
from ..report.publishing import public_rows

FORMAT = 2
"""Format 1 lacks some fields, so a new field of a table needs a default."""
MANIFEST = "manifest.json"
TABLES: dict[str, type[SQLModel]] = {
    "submissions": Submission,
    "boards": Board,
    "results": Result,
    "details": Detail,
    "recipes": RedoRecipe,
}
MOST_BYTES = UNPACKED_BYTES
MOST_BYTES_A_ROW = 2**26

_STRICT = ConfigDict(
    strict=True,
    extra="forbid",
    allow_inf_nan=False,
    ser_json_bytes="base64",
    val_json_bytes="base64",
)


class InvalidArchiveError(Exception):
    """An archive can't be imported. The text is a clause that says why."""


class _Manifest(BaseModel):
    model_config = _STRICT

    format: int
    gaitbench: str
    sha256: dict[str, str]


def write_archive(path: Path, rows: Iterable[SQLModel]) -> None:
    """Write the whole file, with no secret and no folder, or leave the path as it was."""
    folders = {table: folder for folder, table in TABLES.items()}
    digests, size = dict[str, str](), 0
    with drafted(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for row in public_rows(rows):
            fields = {name: getattr(row, name) for name in type(row).model_fields}
            form = _schema(type(row)).model_construct(**fields)
            # Pydantic's own writer refuses the lone surrogates of odd file names.
            text = json.dumps(form.model_dump(mode="json"), ensure_ascii=False)
            content = text.encode(errors="replace")
            size += len(content)
            if size > MOST_BYTES or len(content) > MOST_BYTES_A_ROW:
                raise GaitbenchError(f"{path} would be too big to import. Pick fewer with -p.")
            name = f"{folders[type(row)]}/{len(digests)}.json"
            archive.writestr(name, content)
            digests[name] = hashlib.sha256(content).hexdigest()
        manifest = _Manifest(format=FORMAT, gaitbench=version("gaitbench"), sha256=digests)
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))


def read_archive(path: Path) -> list[SQLModel]:
    """Return an archive's rows, after checking their checksums and their fields' types."""
    files = _read_files(path)
    manifest = _manifest(path, files.pop(MANIFEST, None))
    if strays := files.keys() ^ manifest.sha256.keys():
        raise InvalidArchiveError(f"{min(strays)!r} is in only one of the archive and its manifest")
    rows = []
    for name, digest in manifest.sha256.items():
        content, table = files.pop(name), TABLES.get(name.partition("/")[0])
        if hashlib.sha256(content).hexdigest() != digest:
            raise InvalidArchiveError(f"{name!r} doesn't match its checksum")
        if table is None:
            raise InvalidArchiveError(f"{name!r} is not a row of a table")
        rows.append(table(**dict(_parsed(_schema(table), name, content))))
    for row in rows:
        if manifest.format == 1 and isinstance(row, Result):
            row.sqlmodel_update(missing_fields(row.protocol, row.training, row.metrics))
    return rows


def is_archive(path: Path) -> bool:
    try:
        with SafeZip(path) as archive, archive.open(MANIFEST) as manifest:
            return b'"gaitbench"' in manifest.read(200)
    except (*DAMAGE_ERRORS, OSError):
        return False


def _read_files(path: Path) -> dict[str, bytes]:
    try:
        with SafeZip(path, MOST_BYTES) as archive:
            if (largest := max(archive.sizes.values(), default=0)) > MOST_BYTES_A_ROW:
                raise TooLargeError(f"it would unpack to {largest:,} bytes for one row")
            return archive.read_all()
    except TooLargeError as error:
        raise InvalidArchiveError(str(error)) from None
    except DAMAGE_ERRORS as error:
        raise InvalidArchiveError(f"it is not a valid zip file ({error})") from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors(include_input=False)[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".lstrip(": ")


def _manifest(path: Path, content: bytes | None) -> _Manifest:
    if content is None:
        raise InvalidArchiveError(f"it has no {MANIFEST}, so `gaitbench export` didn't write it")
    try:
        newer = json.loads(content)["format"] > FORMAT
    except (ValueError, TypeError, KeyError, RecursionError):
        newer = False
    if newer:
        raise GaitbenchError(
            f"{path} was written by a newer gaitbench. Nothing was imported. Upgrade gaitbench."
        )
    return _parsed(_Manifest, MANIFEST, content)


def _parsed(schema: type[BaseModel], name: str, content: bytes) -> Any:
    try:
        return schema.model_validate_json(content)
    except ValidationError as error:
        raise InvalidArchiveError(
            f"{name!r} is not as it should be ({first_problem(error)})"
        ) from None


@cache
def _schema(table: type[SQLModel]) -> type[BaseModel]:
    """Return a model that checks a table's fields, which the table itself doesn't."""
    fields: dict[str, Any] = {
        name: (
            field.annotation,
            ... if field.is_required() else field.get_default(call_default_factory=True),
        )
        for name, field in table.model_fields.items()
    }
    return create_model(table.__name__, __config__=_STRICT, **fields)
