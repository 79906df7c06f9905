"""Listing a run's files in its recipe, and deciding which of their contents may be given out."""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec

from pydantic import ValidationError

from ...harness.identity.digests import LARGEST_TEXT, MOST_SETTINGS, FileReader
from ...harness.identity.plugin_code import imported_files
from ...harness.redaction import is_secret_name, redacted, redacted_source
from ...harness.redaction.names import looks_random
from ...harness.results.redo.public import as_text
from ...harness.results.redo.recipe import (
    ProtocolRecipe,
    Recipe,
    RecipeFile,
    ScoreRecipe,
    StoredRecipe,
    SubmitRecipe,
)
from ...harness.results.redo.stored import author
from .kept_files import keep, kept_path

SETTINGS = {".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".txt"}
MOST_BYTES = 16 * 2**20
"""Of all the small files of one recipe together."""
MOST_KEPT = 100

_NUMBER = re.compile(r"\d+(?:\.\d+)?")


Arguments = ParamSpec("Arguments")


def never_failing(
    write: Callable[Arguments, StoredRecipe],
) -> Callable[Arguments, StoredRecipe | None]:
    """Make a recipe None if a file is gone or has an odd name, since the score must be stored."""

    def attempt(*args: Arguments.args, **kwargs: Arguments.kwargs) -> StoredRecipe | None:
        try:
            return write(*args, **kwargs)
        except (OSError, SyntaxError, ValidationError):
            return None

    return attempt


def read_small_files(paths: Iterable[Path]) -> dict[Path, bytes]:
    """Return the contents of small files, code first, until there are `MOST_BYTES`."""
    contents, left = {}, MOST_BYTES
    for path in sorted(paths, key=lambda path: (path.suffix != ".py", path)):
        with suppress(OSError):
            if path.is_file() and (size := path.stat().st_size) <= min(left, LARGEST_TEXT):
                contents[path] = path.read_bytes()
                left -= max(size, 4096)
    return contents


def has_private_name(path: Path) -> bool:
    """Tell whether a file is hidden, or is named like a secret, as `credentials.json` is."""
    stem = path.stem.lower().removesuffix("s")
    is_word = stem in ("token", "key", "auth", "cookie")
    is_key = path.suffix.lower() in (".pem", ".key", ".p12", ".pfx", ".env")
    return path.name.startswith(".") or is_secret_name(stem) or is_word or is_key


def is_settings(path: Path, text: str) -> bool:
    """Tell whether a text file holds settings, and neither data nor just a secret."""
    suffix, words = path.suffix.lower(), text.split()
    if suffix not in SETTINGS or has_private_name(path) or is_data(path, text):
        return False
    # Plain text has no labels by which a secret could be found in it.
    may_be_password = len(words) == 1 and not _NUMBER.fullmatch(words[0])
    return suffix != ".txt" or not (may_be_password or any(map(looks_random, words)))


def is_data(path: Path, text: str | None) -> bool:
    """Tell whether a file is binary, a table, or full of numbers."""
    if text is None or path.suffix.lower() in (".csv", ".tsv"):
        return True
    return len(_NUMBER.findall(text)) > MOST_SETTINGS


class FileCollector:
    """The files of one recipe, and the texts of those that are code or settings.

    Args:
        data_folders: The sources of data sets. Their files are licensed, whatever they look like.
    """

    def __init__(self, data_folders: Collection[Path] = ()) -> None:
        self.files: dict[str, RecipeFile] = {}
        self.texts: dict[str, str] = {}
        self._data_folders, self._kept = data_folders, 0

    def add(self, key: str, source: Path, content: bytes | None, **fields: Any) -> str:
        """List a file with the `fields` of a `RecipeFile`. `content` may be out of date."""
        # Code that names a file by its absolute path needs it there, even if it is only a link.
        origin = source if fields.get("cut_path") else source.resolve()
        file = RecipeFile(origin=str(origin), **fields)
        if content is not None and file.matches(content):
            file = file.model_copy(update={"size": len(content)})
            self._take(key, file, source, content)
        elif content is None and source.is_file():
            file = file.model_copy(update={"size": source.stat().st_size})
        self.files[key] = file
        return key

    def add_data(self, folder: str, source: Path, digest: str | None = None) -> str:
        """List a file of which no copy is kept, and return its key."""
        source = source.expanduser()
        digest = digest or _digest(source)
        key = source.name if source.name not in self.files else f"{folder}/{source.name}"
        return self.add(key, source, None, path=f"{folder}/{source.name}", digest=digest)

    def add_arrays(self, key: str, write: Callable[[Path], object]) -> str:
        """List arrays that were given in Python, and keep the file that `write` makes of them."""
        path = keep(write, Path(key).suffix)
        return self.add(key, path, None, path=f"arrays/{key}", digest=path.parent.name)

    def stored(
        self,
        run: SubmitRecipe | ScoreRecipe,
        extra_metrics: Iterable[str],
        protocol: ProtocolRecipe | None,
        *,
        is_copy: bool,
    ) -> StoredRecipe:
        """Return the whole recipe, once the run's own files are listed."""
        metrics = self._add_metrics(extra_metrics)
        recipe = Recipe(run=run, files=self.files, extra_metrics=metrics)
        return StoredRecipe(
            recipe=recipe, protocol=protocol, texts=self.texts, author=author(), is_copy=is_copy
        )

    def _add_metrics(self, files: Iterable[str]) -> list[str]:
        """List the files of extra metrics with their modules, and return the former's keys."""
        keys = []
        for number, given in enumerate(files, 1):
            file = Path(given).expanduser().resolve()
            keys.append(f"metric-{number}/{file.name}")
            for path in imported_files(file, file.parent):
                key = f"metric-{number}/{path.relative_to(file.parent).as_posix()}"
                self.add(key, path, path.read_bytes(), path=key, digest=_digest(path))
        return keys

    def _take(self, key: str, file: RecipeFile, source: Path, content: bytes) -> None:
        text = as_text(content)
        licensed = any(map(source.is_relative_to, self._data_folders))
        if text is not None and file.is_code:
            self.texts[key] = redacted_source(text)
        elif text is not None and not licensed and is_settings(source, text):
            self.texts[key] = redacted(text)
        elif not file.is_code and is_data(source, text) and self._kept < MOST_KEPT:
            self._kept += 1
            if not kept_path(file.digest).exists():
                keep(lambda path: path.write_bytes(content))


def _digest(path: Path) -> str:
    if content := FileReader().of(str(path)):
        return content.digest
    raise FileNotFoundError(path)
