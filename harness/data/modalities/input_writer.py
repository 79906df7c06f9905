"""Packing one input of all of a data set's walks, and comparing its frames with the main input."""

import errno
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import GaitbenchError
from ...process_pool import ProcessPool
from ...progress import Progress
from ..frame_numbers import in_step
from ..packing import PackResult, accepted, map_walks
from ..recordings import Recording
from ..store.block import Block
from ..store.blocks import BLOCKS, Blocks, block_writer
from ..store.info import InputInfo

if TYPE_CHECKING:
    from .modality import Modality

_MISSING = (
    "There are no {ours} for {some}, such as {example}. A model that reads {ours} is skipped on a "
    "protocol that uses those."
)
_OUT_OF_STEP = (
    "The {ours} and the {theirs} can't be put in step in {some}, such as {example}. A model may "
    "read either, but one that reads both is skipped on a protocol that uses those."
)
_BY_ORDER = (
    "The {ours} and the {theirs} were paired in order in {some}, such as {example}: they have as "
    "many frames, and are not both numbered."
)
_PARTLY = (
    "Some frames are missing from the {ours} or the {theirs} in {some}, such as {example}. A model "
    "that reads both gets the frames that have both."
)


class InputWriter:
    """Packs one input from one source. A subclass checks that its walks agree with each other."""

    def __init__(self, modality: "Modality", source: str) -> None:
        self.modality, self.source = modality, source
        self.folder = f"{modality.fingerprint_key}-{uuid.uuid4().hex}"
        self.walks = 0
        self.notes: list[str] = []

    def accept(self, details: Any, where: str) -> None:
        """Take the `PackResult.details` of the next walk that has frames. Raise to refuse it."""

    def describe(self) -> tuple[dict[str, Any], list[str]]:
        """Return the values of the modality's `constants`, and notes for the user."""
        return {}, []

    def empty_error(self) -> GaitbenchError:
        """Return the error for a source in which no walk has any frames."""
        return GaitbenchError(
            f"All the {self.modality.plural} in {self.source} are empty. Check how they were saved."
        )

    def pack_all(
        self, recordings: Sequence[Recording], pool: ProcessPool, progress: Progress
    ) -> Iterator[PackResult | GaitbenchError]:
        """Yield each recording's result or error, in order. It is empty if it lacks this input."""
        job, label = partial(_pack_one, self.modality), f"Packing {self.modality.plural}"
        results = map_walks(job, recordings, label, pool, progress)
        for result in accepted(results, recordings, self.accept):
            self.walks += isinstance(result, PackResult) and result.block.frames > 0
            yield result

    def write(
        self, folder: Path, recordings: Sequence[Recording], pool: ProcessPool, progress: Progress
    ) -> dict[int, GaitbenchError]:
        """Write a block for each recording into a new folder, and return the errors by row."""
        errors = {}
        with block_writer(folder / BLOCKS) as add:
            for row, result in enumerate(self.pack_all(recordings, pool, progress)):
                if isinstance(result, GaitbenchError):
                    errors[row] = result
                add(result.block if isinstance(result, PackResult) else Block())
        if not self.walks and not errors:
            raise self.empty_error()
        return errors

    def compare(self, folder: Path, main: Blocks, main_plural: str, names: Sequence[str]) -> None:
        """Note each way in which the frames in a folder differ from those of the main input."""
        blocks, plural = Blocks(folder / BLOCKS), self.modality.plural
        examples: defaultdict[str, list[str]] = defaultdict(list)
        for row, name in enumerate(names):
            ours, theirs = blocks.numbering(row), main.numbering(row)
            assert theirs
            if ours is None:
                examples[_MISSING].append(name)
                continue
            example = f"{name} ({main_plural}: {theirs.described()}; {plural}: {ours.described()})"
            if not (step := in_step([theirs, ours])):
                examples[_OUT_OF_STEP].append(example)
                continue
            if not (ours.named and theirs.named):
                examples[_BY_ORDER].append(name)
            if len(step[0]) < max(blocks.frames[row], main.frames[row]):
                examples[_PARTLY].append(example)
        for note in (_MISSING, _OUT_OF_STEP, _BY_ORDER, _PARTLY):
            if walks := examples[note]:
                some = f"{len(walks):,} of the {len(names):,} walks"
                words = {"ours": plural, "theirs": main_plural, "some": some, "example": walks[0]}
                self.notes.append(note.format_map(words))

    def info(self) -> InputInfo:
        constants, notes = self.describe()
        return InputInfo(
            folder=self.folder,
            source=self.source,
            walks=self.walks,
            constants=constants,
            notes=[*notes, *self.notes],
        )


@contextmanager
def plugin_errors(modality: "Modality", where: str) -> Iterator[None]:
    """Turn an exception in a modality's code into an error that names it and the walk."""
    try:
        yield
    except GaitbenchError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise  # A full disk is no fault of the walk's.
        raise GaitbenchError(
            f"The modality {modality.name} failed on {where}: {error!r}. Fix that data, or the "
            f"code in {type(modality).__module__}."
        ) from error


def _pack_one(modality: "Modality", recording: Recording) -> PackResult:
    if modality.name not in recording.inputs:
        return PackResult()
    with plugin_errors(modality, recording.source):
        return modality.pack(recording.inputs[modality.name](), recording.source)
