"""Checking what an entrant sends, and unpacking it. None of it is imported or run here.

intake/entries/ID/model/            the code, and the files beside it
intake/entries/ID/weights/          the folder for `--weights`, if there is one
intake/entries/ID/predictions.csv   or a competition's CSV
"""

import errno
import hashlib
import io
import json
import os
import secrets
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ...harness.errors import GaitbenchError
from ...harness.files import limits
from ...harness.files.ownership import OwnedFolder
from ...harness.files.safe_zip import DAMAGE_ERRORS, SafeZip, TooLargeError
from ...harness.results.db.database import transaction
from ...harness.results.db.tables import Upload
from ...harness.results.redo.recipe import MODEL_FOLDER, WEIGHTS_FOLDER
from ...protocols.competition.read_predictions import read_predictions
from ...protocols.competition.storage import CompetitionStorage
from ..competitions.organise import read_csv_bytes
from . import queue
from .messages import EntryStatus, RefusalError
from .settings import Intake, JobSpec, upload_folder

PREDICTIONS = "predictions.csv"
MOST_FILES = 5000
CODE_BYTES = 8 * 2**20
"""The most that an upload's Python files may hold together. They are parsed outside the sandbox."""
LONGEST_NAME, LONGEST_PARAMETERS = 100, 4000
_LIST_BYTES = 2 * 2**20


def read_options(intake: Intake, query: Mapping[str, str]) -> JobSpec:
    """Return the job that an upload's query asks for."""
    file = PurePosixPath(query.get("file", ""))
    if file.suffix.lower() not in intake.info.accepts:
        kinds = " or ".join(intake.info.accepts)
        raise RefusalError("malformed", f"This intake takes only a {kinds} file.")
    name = " ".join(query.get("name", "").split()) or file.stem
    if not all(text.isprintable() and len(text) <= LONGEST_NAME for text in (name, file.name)):
        raise RefusalError(
            "malformed", f"Give the file and the entry names of 1 to {LONGEST_NAME} characters."
        )
    return JobSpec(
        target=intake.target,
        name=name,
        file=file.name,
        main=query.get("main", ""),
        weights=query.get("weights", "").removesuffix("/"),
        parameters=_parameters(query.get("parameters") or "{}"),
        public_source=query.get("public_source") == "true",
    )


def accept_upload(intake: Intake, token: str, job: JobSpec, body: Path) -> EntryStatus:
    """Check an upload, keep its files and queue it. `body` is in a temporary folder."""
    with body.open("rb") as file:
        job.digest = hashlib.file_digest(file, "sha256").hexdigest()
    files = body.with_name("files")
    job.main = _unpack(intake, job, body, files)
    upload_id = secrets.token_hex(6)
    folder = OwnedFolder(upload_folder(upload_id))
    for part in list(files.iterdir()):  # Before the row, so that no queued entry lacks its files.
        folder.move_in(part, part.name)
    try:
        return queue.add_upload(intake.info, token, upload_id, job)
    except RefusalError:
        folder.remove()
        raise


def discard_unless_counted(upload_id: str) -> None:
    """Delete the files of an upload that ended before its real run, and keep its logs."""
    with transaction() as session:
        if session.get_one(Upload, upload_id).counted:
            return
    sent = (MODEL_FOLDER, WEIGHTS_FOLDER)
    OwnedFolder(upload_folder(upload_id)).remove(lambda name: name.startswith(sent))


def _parameters(text: str) -> dict[str, Any]:
    try:
        found = json.loads(text) if len(text) <= LONGEST_PARAMETERS else None
        json.dumps(found, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        found = None
    nested = text.count("[") + text.count("{")
    if not isinstance(found, dict) or not all(map(str.isidentifier, found)) or nested > 100:
        raise RefusalError(
            "malformed",
            'The parameters must be a JSON object such as {"strips": 8}, with at most '
            f"{LONGEST_PARAMETERS:,} characters and 100 lists or objects.",
        )
    return found


def _unpack(intake: Intake, job: JobSpec, body: Path, folder: Path) -> str:
    """Write an upload's files into a folder, and return the path of its main Python file."""
    suffix = PurePosixPath(job.file).suffix.lower()
    try:
        if suffix == ".zip":
            return _unpack_zip(job, body, folder, intake.info.upload_bytes)
        if job.weights:
            raise ValueError("only a zip can hold a folder of weights")
        with body.open("rb") as file:
            if suffix == ".csv":
                _check_predictions(job, body)
                _write(file, folder / PREDICTIONS)
                return ""
            main = f"{PurePosixPath(job.file).stem}.py"
            _check_files({main: body.stat().st_size})
            _write(file, folder / MODEL_FOLDER / main)
            return main
    except TooLargeError as error:
        raise RefusalError("size", f"{job.file} is refused: {error}.") from None
    except DAMAGE_ERRORS as error:
        raise RefusalError("malformed", f"{job.file} is refused: {error!s:.300}.") from None
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL):
            raise
        raise RefusalError(
            "malformed", f"{job.file} is refused: its paths clash, or are too long or damaged."
        ) from None


def _check_predictions(job: JobSpec, body: Path) -> None:
    key = CompetitionStorage(job.target.competition or "").key()
    try:
        read_predictions(read_csv_bytes(body, key), job.file, key.sides, key.depth)
    except GaitbenchError as error:
        raise RefusalError("malformed", str(error).replace(str(body), job.file)) from None


class _ZipFileReader(io.FileIO):
    """A file that refuses a large read. zipfile reads and parses a zip's whole list at once."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _LIST_BYTES:
            raise TooLargeError(f"it has over {MOST_FILES:,} files")
        return super().read(size)


def _unpack_zip(job: JobSpec, body: Path, folder: Path, most_bytes: int) -> str:
    with _ZipFileReader(body) as stream, SafeZip(stream, most_bytes) as archive:
        archive.check_size(archive.sizes)
        members = {name.replace("\\", "/"): name for name in archive.sizes}
        members = {path: name for path, name in members.items() if not path.startswith("__MACOSX/")}
        _check_files({path: archive.sizes[name] for path, name in members.items()})
        weights = {path for path in members if job.weights and path.startswith(f"{job.weights}/")}
        if job.weights and not weights:
            raise ValueError(f"it has no folder {job.weights!r}")
        main = _main_file(job, members.keys() - weights)
        for path, name in members.items():
            if path in weights:
                target = folder / WEIGHTS_FOLDER / path.removeprefix(f"{job.weights}/")
            else:
                target = folder / MODEL_FOLDER / path
            with archive.open(name) as file:  # A link becomes a plain file.
                _write(file, target)
    return main


def _check_files(sizes: Mapping[str, int]) -> None:
    if len(sizes) > MOST_FILES:
        raise TooLargeError(f"it has over {MOST_FILES:,} files")
    if sum(size for path, size in sizes.items() if path.endswith(".py")) > CODE_BYTES:
        raise TooLargeError(f"it has over {CODE_BYTES // 2**20} MiB of Python code")
    for path in sizes:
        parts = path.split("/")
        is_plain = path.isprintable() and not {"\\", ":"} & {*path} and len(parts) <= limits.NESTING
        if not is_plain or {"", ".", ".."} & {*parts}:
            raise ValueError(f"{path!a:.200} is no plain relative path")


def _main_file(job: JobSpec, paths: Collection[str]) -> str:
    """Return the file that was named, or the only likely one among the least nested."""
    code = [path for path in paths if path.endswith(".py")]
    if job.main:
        if job.main not in code:
            raise ValueError(f"it has no Python file {job.main!r}")
        return job.main
    if not code:
        raise ValueError("it has no Python file")
    depth = min(path.count("/") for path in code)
    outer = [path for path in code if path.count("/") == depth]
    likely = (PurePosixPath(job.file).stem, "model")
    for found in (outer, *([p for p in outer if PurePosixPath(p).stem == stem] for stem in likely)):
        if len(found) == 1:
            return found[0]
    raise ValueError("it has several Python files. Name the main one, or call it model.py")


def _write(content: IO[bytes], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        shutil.copyfileobj(content, file)
        file.flush()
        os.fsync(file.fileno())
