"""Making the file that is uploaded, and refusing one that holds a secret."""

import json
import os
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from ....harness.errors import GaitbenchError
from ....harness.files import safe_zip
from ....harness.identity.digests import LARGEST_TEXT
from ....harness.identity.parameters import texts
from ....harness.plugin.generated_file import GeneratedFile
from ....harness.plugin.source import Source, replace_paths
from ....harness.redaction import redacted, redacted_source
from ....harness.results.redo.public import as_text
from ...built_ins import Submitted, as_file, locate
from ..messages import IntakeInfo
from .sent_files import SentFiles, is_private

WEIGHTS, INPUTS = "sent-weights", "sent-inputs"
"""The zip file's folders for `--weights`, and for the files that `--set` names."""


@dataclass(frozen=True)
class Package:
    """One upload.

    Attributes:
        content: The open file to send.
        query: The fields that go with it, of which `file` is its name.
        sizes: The size of each file in it, by name.
        left_out: The reason for each file that the code names, but that it doesn't hold.
    """

    content: IO[bytes]
    query: dict[str, str]
    sizes: dict[str, int]
    left_out: Mapping[Path, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return os.fstat(self.content.fileno()).st_size


@contextmanager
def packed(
    submission: Submitted,
    parameters: Mapping[str, Any],
    weights: str | Path | None,
    intake: IntakeInfo,
) -> Iterator[Package]:
    """Yield a CSV or a zip file as it is. Any other submission is zipped with its files."""
    file = as_file(submission)
    file = file if isinstance(file, GeneratedFile) else locate(file)
    name, suffix = Path(file).name, Path(file).suffix.lower()
    if suffix not in intake.accepts:
        raise GaitbenchError(
            f"This intake doesn't take {name}. Send {' or '.join(intake.accepts)}."
        )
    if suffix == ".py":
        with tempfile.TemporaryFile() as content:
            yield _zipped(Source.read(file, dict(parameters)), weights, content, intake)
        return
    with Path(file).open("rb") as content:
        _check_size({name: (size := os.fstat(content.fileno()).st_size)}, intake)
        # In a zip file of the entrant's own, the weights are a folder inside it.
        query = {"file": name, "parameters": _as_json(parameters), "weights": str(weights or "")}
        yield Package(content, query, _checked(content, name) if suffix == ".zip" else {name: size})


def size_text(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 100_000 else f"{size / 1e3:.1f} kB"


def _zipped(
    source: Source, weights: str | Path | None, content: IO[bytes], intake: IntakeInfo
) -> Package:
    found = SentFiles(source)
    main, files, moved = found.name_of(source.path), found.chosen, dict[str, str]()
    for text in texts(source.parameters):
        path = Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111
        if path.suffix and os.path.isfile(path) and path != source.path:  # noqa: PTH113
            inside = path.is_relative_to(found.root)
            name = found.name_of(path) if inside else f"{INPUTS}/{len(moved)}/{path.name}"
            files[name], moved[text] = path, "../" * main.count("/") + name
        elif text and os.path.exists(path) and path not in files.values():  # noqa: PTH110
            found.left_out[path] = "--set sends only a file with a suffix, such as .pt"
    if weights is not None:
        from ...weights.folder import CARD, HASHES, Weights

        saved = Weights.read(weights)
        files |= {f"{WEIGHTS}/{n}": saved.folder / n for n in (CARD, HASHES, *saved.card.files)}
    query = {
        "file": f"{source.path.stem}.zip",
        "main": main,
        "name": source.path.stem.removeprefix("submitted_") if source.generated else "",
        "parameters": _as_json(replace_paths(source.parameters, moved)),
        "weights": "" if weights is None else WEIGHTS,
    }
    _check_size({name: path.stat().st_size for name, path in files.items()}, intake)
    # It is not compressed, since weights hardly shrink, and so its size is known beforehand.
    with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
        archive.writestr(main, source.code)
        for name, path in sorted(files.items()):
            archive.write(path, name)
    _check_size({query["file"]: content.tell()}, intake)
    left_out = {path: why for path, why in found.left_out.items() if path not in files.values()}
    return Package(content, query, _checked(content, source.path.name), left_out)


def _check_size(sizes: Mapping[str, int], intake: IntakeInfo) -> None:
    if (total := sum(sizes.values())) > intake.upload_bytes:
        largest = max(sizes, key=sizes.__getitem__)
        raise GaitbenchError(
            f"The entry has {size_text(total)}, and this intake takes "
            f"{size_text(intake.upload_bytes)}. Its largest file is {largest}. Make it smaller."
        )


def _as_json(parameters: Mapping[str, Any]) -> str:
    """Return the parameters as JSON, unless one is a secret or would arrive as another value."""

    def plain(value: object) -> str:
        if not isinstance(value, Path):
            raise TypeError
        return str(value)

    for name, value in parameters.items():
        try:
            arrives = json.loads(json.dumps(value, allow_nan=False, default=plain))
        except (TypeError, ValueError):
            arrives = NotImplemented
        if not isinstance(value, Path) and (arrives is NotImplemented or arrives != value):
            raise GaitbenchError(
                f"The parameter {name} can't be sent as JSON. Use numbers, text, lists and dicts, "
                "or make it the default in __init__."
            )
        if redacted({name: arrives}) != {name: arrives}:
            raise GaitbenchError(f"The parameter {name} holds a secret. Leave it out.")
    return json.dumps(parameters, default=plain) if parameters else ""


def _checked(content: IO[bytes], sent: str) -> dict[str, int]:
    """Return the size of each file in a zip file, after searching them all for secrets."""
    try:
        with safe_zip.SafeZip(content) as archive:
            for name, size in archive.sizes.items():
                text = as_text(archive.read(name)) if size <= LARGEST_TEXT else None
                if fault := _secret_in(name, text or ""):
                    raise GaitbenchError(
                        f"Nothing was sent, since {fault}. Take it out of {sent} and its files. "
                        "The model will have no network, so it needs no key."
                    )
            return archive.sizes
    except safe_zip.DAMAGE_ERRORS as error:
        raise GaitbenchError(f"Can't read {sent}: {error}. Zip your model again.") from None


def _secret_in(name: str, text: str) -> str | None:
    if is_private(name):
        return f"{name} is hidden, or is named like a secret"
    clean = redacted_source(text) if name.endswith(".py") else redacted(text)
    if clean == text:
        return None
    pairs = zip(text.split("\n"), clean.split("\n"), strict=False)
    line = next((number for number, (old, new) in enumerate(pairs, 1) if old != new), 1)
    return f"line {line} of {name} holds a secret, such as a token or a password"
