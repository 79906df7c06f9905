"""The files of an organiser's competitions, in the home. None of them is replaced or deleted.

competitions/NAME/key.json
competitions/NAME/entries/00001.json   a team and the hash of its CSV, in the order of arrival
competitions/NAME/sheets/HASH.csv.gz   that CSV, kept to score the private probes at the reveal
competitions/NAME/revealed
"""

import gzip
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock
from pydantic import BaseModel

from ...harness.errors import GaitbenchError
from ...harness.files.atomic_write import drafted
from ...harness.home import home
from .export_format import FORMAT, NAME
from .key import CompetitionKey

_KEY = "key.json"


class ClosedError(GaitbenchError):
    """A competition takes no more entries, from one team or from any."""


class SentCode(BaseModel):
    """The code that made an entry, if the organiser ran it. A private one has only its `id`."""

    id: str
    sources: dict[str, str]
    parameters: dict[str, Any]


class EntryRecord(BaseModel):
    """One team's entry. `sheet` is the hash of its CSV, and `file` is the CSV's name."""

    team: str
    sheet: str
    file: str
    code: SentCode | None = None


class CompetitionStorage:
    """The folder of one competition."""

    def __init__(self, name: str) -> None:
        if not re.fullmatch(NAME, name):
            raise GaitbenchError(
                f"{name!r} can't name a competition. Use up to 48 lower-case letters and digits, "
                "with '-', '_' or '.' between them, such as spring-cup."
            )
        self.name, self.folder = name, _root() / name
        self.key_path = self.folder / _KEY

    def check_free(self) -> None:
        """Raise GaitbenchError if a competition has this name already."""
        if self.key_path.exists():
            raise GaitbenchError(
                f"There is a competition named {self.name}, and its key is never replaced. Pick "
                f"another name. For its file again: gaitbench competition export {self.name} FILE"
            )

    def keep_key(self, key: CompetitionKey) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.locked():
            self.check_free()
            with durable_file(self.key_path) as file:
                file.write(key.model_dump_json().encode())
            self.key_path.chmod(0o400)

    def key(self) -> CompetitionKey:
        try:
            fields = json.loads(self.key_path.read_bytes())
            if fields["format"] > FORMAT:
                raise GaitbenchError(f"{self.key_path} is from a newer gaitbench. Upgrade it here.")
            return CompetitionKey.model_validate(fields)
        except FileNotFoundError:
            raise GaitbenchError(
                f"There is no key of a competition named {self.name} in {_root()} (there are: "
                f"{', '.join(names()) or 'none'}). Only the organiser's home has it."
            ) from None
        except (ValueError, KeyError, TypeError):
            raise _damaged(self.key_path) from None

    def locked(self) -> FileLock:
        return FileLock(self.folder / ".lock", is_singleton=True)

    @property
    def revealed(self) -> bool:
        return (self.folder / "revealed").exists()

    def reveal(self) -> None:
        (self.folder / "revealed").touch()

    def entries(self) -> list[EntryRecord]:
        entries = []
        for path in self._entry_paths():
            try:
                entries.append(EntryRecord.model_validate_json(path.read_bytes()))
            except ValueError:
                raise _damaged(path) from None
        return entries

    def keep_entry(self, entry: EntryRecord, content: bytes) -> None:
        """Add an entry, with the lock held."""
        number = 1 + max((int(path.stem) for path in self._entry_paths()), default=0)
        files = {
            self._sheet_path(entry): gzip.compress(content, 1, mtime=0),
            self.folder / "entries" / f"{number:05d}.json": entry.model_dump_json().encode(),
        }
        for path, data in files.items():
            path.parent.mkdir(exist_ok=True)
            with durable_file(path) as file:
                file.write(data)

    def sheet(self, entry: EntryRecord) -> bytes:
        """Return the bytes of an entry's CSV."""
        path = self._sheet_path(entry)
        try:
            content = gzip.decompress(path.read_bytes())
        except Exception:
            raise _damaged(path) from None
        if predictions_digest(content) != entry.sheet:
            raise _damaged(path)
        return content

    def _entry_paths(self) -> list[Path]:
        paths = (self.folder / "entries").glob("*.json")
        return sorted((path for path in paths if path.stem.isdecimal()), key=lambda p: int(p.stem))

    def _sheet_path(self, entry: EntryRecord) -> Path:
        return self.folder / "sheets" / f"{entry.sheet}.csv.gz"


def names() -> list[str]:
    """Return the names of the competitions in this home."""
    found = (path.parent.name for path in _root().glob(f"*/{_KEY}"))
    return sorted(name for name in found if re.fullmatch(NAME, name))


def predictions_digest(content: bytes) -> str:
    # Entrants choose these bytes, so the hash must resist deliberate collisions.
    return hashlib.sha256(content).hexdigest()


@contextmanager
def durable_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that appears at `path` only when it is complete and on the disk."""
    with drafted(path) as draft, draft.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _damaged(path: Path) -> GaitbenchError:
    return GaitbenchError(f"{path} is damaged or missing. Restore it from your backup.")


def _root() -> Path:
    return home() / "competitions"
