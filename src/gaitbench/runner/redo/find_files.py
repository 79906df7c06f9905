"""Finding the files of a recipe by their hashes, wherever they are now."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ...harness.errors import GaitbenchError
from ...harness.hashing import file_digest
from ...harness.results.redo.recipe import RecipeFile
from .kept_files import kept_path


class FileFinder:
    """Looks where a file was, in the cache, in the working folder, and among the `given` paths."""

    def __init__(self, given: Sequence[str] = ()) -> None:
        self._given = [Path(path).expanduser().absolute() for path in given]
        self._digest = cache(file_digest)
        if absent := [str(path) for path in self._given if not path.exists()]:
            raise GaitbenchError(f"--file names {', '.join(absent)}, which does not exist.")

    def find(self, file: RecipeFile) -> Path | None:
        """Return a path that has the file's content."""
        return next((path for path in self._places(file) if self._holds(path, file)), None)

    def is_at_origin(self, file: RecipeFile) -> bool:
        return bool(file.origin and self._holds(Path(file.origin), file))

    def _places(self, file: RecipeFile) -> Iterator[Path]:
        name = Path(file.path).name
        if file.origin:
            yield Path(file.origin)
        yield from (kept_path(file.digest), Path.cwd() / name, *self._given)
        yield from self._in_folders.get(name, ())
        yield from self._in_folders.get(file.size, ())

    @cached_property
    def _in_folders(self) -> dict[str | int | None, list[Path]]:
        """The files in the given folders, both by name and by size."""
        found: dict[str | int | None, list[Path]] = {}
        for path in (path for folder in self._given for path in folder.rglob("*")):
            with suppress(OSError):
                for key in (path.name, path.stat().st_size):
                    found.setdefault(key, []).append(path)
        return found

    def _holds(self, path: Path, file: RecipeFile) -> bool:
        with suppress(OSError):
            if path.is_file() and file.is_code:
                return path.suffix == ".py" and file.matches(path.read_bytes())
            if path.is_file() and file.size in (None, path.stat().st_size):
                return self._digest(path) == file.digest
        return False
