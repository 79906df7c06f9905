"""Writing data sets into the store."""

import shutil
import uuid
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import GaitbenchError
from ...files.bad_files import BadFiles
from ...process_pool import ProcessPool
from ...progress import Progress
from .. import forms
from ..duplicates import FrameIndex
from ..mask_options import with_options
from ..modalities.input_writer import InputWriter
from ..modalities.registry import check_input_name, get_modality, installed_modalities, modalities
from ..packing import PackResult, accepted, pack_all
from ..preview.video_sheet import write_footage
from ..recordings import LABELS, Recording
from ..silhouette_checks import Findings
from ..walk_names import walk_name
from . import store_folder
from .blocks import BLOCKS, FRAMES, Blocks, block_writer, source_hashes
from .damage import WALKS
from .dataset import BASE_HEIGHT, DUPLICATES, edition_folder, height_folder
from .info import SILHOUETTES, Info, Origin
from .tables import read_table, write_table


@dataclass
class _Written:
    """What was stored of a data set's main input, and what was left out."""

    kept: list[Recording] = field(default_factory=list)
    empty: list[Recording] = field(default_factory=list)
    failed: set[tuple[str, ...]] = field(default_factory=set)
    frames: int = 0
    blank_frames: int = 0
    colour_walks: int = 0


class BadWalksError(GaitbenchError):
    """Some of the walks that have their main input lack another that they should have.

    Attributes:
        errors: The error of each, by its row in the walk table.
    """

    def __init__(self, errors: Mapping[int, GaitbenchError]) -> None:
        super().__init__(str(next(iter(errors.values()))))
        self.errors = errors


def write_dataset(
    name: str,
    origin: Origin,
    recordings: Iterable[Recording],
    pool: ProcessPool,
    progress: Progress,
    options: Mapping[str, Any] | None = None,
    bad: BadFiles | None = None,
    files: Sequence[Path] = (),
) -> None:
    """Pack recordings as the data set `name`, or on any failure nothing.

    `options` go to each modality's writer. `bad` has the problems that were found so far. Those of
    the walks are added to it, and all are reported together, or are skipped if it says so.
    `files` are copied into the edition's folder.
    """
    remaining = [with_options(walk, origin.masks) for walk in in_key_order(recordings)]
    settings = pool, progress, options or {}, bad or BadFiles(), files
    with store_folder.write_lock(name, progress):
        # The rows of all inputs must match. So if a later input fails, start again without it.
        while failed := _write_edition(name, origin, remaining, *settings):
            remaining = [walk for walk in remaining if walk.key not in failed]


def _write_edition(
    name: str,
    origin: Origin,
    ordered: list[Recording],
    pool: ProcessPool,
    progress: Progress,
    options: Mapping[str, Any],
    bad: BadFiles,
    files: Sequence[Path],
) -> set[tuple[str, ...]]:
    """Store the walks and return nothing, or else return the keys of those to skip first."""
    input_names = {input_name for recording in ordered for input_name in recording.inputs}
    for input_name in sorted(input_names):
        check_input_name(input_name)
    if SILHOUETTES in input_names:
        raise GaitbenchError("An input can't be named silhouettes. Give those as the walk's path.")
    writers = {
        modality.name: modality.writer(origin.source, options)
        for modality in modalities(input_names)
    }
    main, findings = _main_input(ordered, list(writers)), Findings()
    with store_folder.draft() as draft:
        check_name_is_free(name, origin.source)
        edition = draft / "edition"
        if main == SILHOUETTES:
            file = edition / str(BASE_HEIGHT) / FRAMES
            results = pack_all(ordered, BASE_HEIGHT, origin.masks, pool, progress)
            results = accepted(results, ordered, findings.accept)
        else:
            file = edition / writers[main].folder / BLOCKS
            results = writers[main].pack_all(ordered, pool, progress)
        written = _write_walks(file, ordered, results, bad)
        findings.check(skip=bad.skip)
        if not (kept := written.kept):
            bad.check(origin.source, rest=False)
            raise writers[main].empty_error() if main in writers else _all_blank(origin, written)
        others = [
            writer
            for input_name, writer in writers.items()
            if input_name != main and any(input_name in recording.inputs for recording in kept)
        ]
        failed = _write_other_inputs(edition, kept, others, pool, progress, bad)
        bad.check(origin.source, rest=len(failed) < len(kept))
        if failed:
            return failed | written.failed
        names = [walk_name(*walk.key) for walk in kept]
        for writer in others:
            writer.compare(edition / writer.folder, Blocks(file), get_modality(main).plural, names)
        inputs = {key: writer.info() for key, writer in writers.items() if writer.walks}
        write_footage(edition / forms.FOOTAGE, kept, written.empty, pool)
        for given in files:
            shutil.copy(given, edition)
        info = Info(
            **origin.model_dump(exclude={"remarks"}),
            remarks=origin.remarks + findings.notes() + _lost_inputs(name, inputs),
            edition=uuid.uuid4().hex,
            left_out=bad.problems,
            walks=len(kept),
            frames=written.frames,
            blank_frames=written.blank_frames,
            empty_walks=len(written.empty),
            empty_sources=[recording.source for recording in written.empty[:3]],
            silhouettes=main == SILHOUETTES,
            aligned_walks=sum(recording.aligned for recording in kept),
            colour_walks=written.colour_walks,
            main_input=main,
            inputs=inputs,
        )
        form = get_modality(main).form(info, edition)
        store_folder.commit(name, edition, info.model_copy(update={"form": form}))
    return set()


def _write_other_inputs(
    edition: Path,
    kept: list[Recording],
    writers: Iterable[InputWriter],
    pool: ProcessPool,
    progress: Progress,
    bad: BadFiles,
) -> set[tuple[str, ...]]:
    """Write all but the main input, and return the keys of the walks that failed."""
    errors: list[tuple[int, GaitbenchError]] = []
    for writer in writers:
        errors += writer.write(edition / writer.folder, kept, pool, progress).items()
    for modality in installed_modalities():
        try:
            modality.on_add(edition, kept, pool, progress)
        except BadWalksError as walks:
            errors += walks.errors.items()
    for _, error in errors:
        bad.add(error)
    return {kept[row].key for row, _ in errors}


def _main_input(recordings: Sequence[Recording], names: Sequence[str]) -> str:
    """Return the input that the walk table describes. Every walk with any input must have it."""
    if not names or any(recording.has_silhouettes for recording in recordings):
        main, lacking = SILHOUETTES, [each for each in recordings if not each.has_silhouettes]
    else:
        main = max(names, key=lambda name: sum(name in each.inputs for each in recordings))
        lacking = [each for each in recordings if main not in each.inputs]
    if lacking := [each for each in lacking if each.inputs]:
        raise GaitbenchError(
            f"No input is there for every walk: {len(lacking):,} have no {main}, such as "
            f"{lacking[0].source}. Give them {main} too, or add them as a data set of their own."
        )
    return main


def _write_walks(
    file: Path,
    recordings: list[Recording],
    results: Iterable[PackResult | GaitbenchError],
    bad: BadFiles,
) -> _Written:
    """Write the walks that have any frames into a file of an edition, and make its tables."""
    written, walks, edition = _Written(), list[dict[str, Any]](), file.parents[1]
    with block_writer(file) as add, closing(FrameIndex(edition.with_name("hashes"))) as hashes:
        for recording, result in zip(recordings, results, strict=True):
            if isinstance(result, GaitbenchError):
                bad.add(result)
                written.failed.add(recording.key)
                continue
            written.blank_frames += result.blank_frames
            if not result.block.frames:
                written.empty.append(recording)
                continue
            hashes.add(len(walks), result.frame_hashes)
            add(result.block)
            walks.append(_row(recording, result))
            written.kept.append(recording)
            written.frames += result.block.frames
            written.colour_walks += result.in_colour
        write_table(hashes.duplicates(), edition / DUPLICATES)
    write_table(pd.DataFrame(walks), edition / WALKS)
    return written


def _lost_inputs(name: str, kept: Container[str]) -> list[str]:
    """Return a remark for each input that was joined to the copy that is being replaced."""
    earlier = store_folder.read_info(name)
    if earlier is None:
        return []
    return [
        f"The copy that this replaced had {get_modality(input_name).plural}. To have them again: "
        f"gaitbench data add {stored.source} --to {name}"
        for input_name, stored in earlier.inputs.items()
        if input_name not in kept and stored.source != earlier.source
    ]


def write_height(
    name: str,
    info: Info,
    height: int,
    recordings: Sequence[Recording],
    pool: ProcessPool,
    progress: Progress,
) -> None:
    """Pack the recordings `in_row_order` at another height. The caller holds the write lock."""
    stored = source_hashes(height_folder(name, info, BASE_HEIGHT))
    with store_folder.draft() as draft:
        results = pack_all(recordings, height, info.masks, pool, progress)
        with block_writer(draft / "height" / FRAMES) as add:
            for recording, result, source_hash in zip(recordings, results, stored, strict=True):
                if isinstance(result, GaitbenchError):
                    raise result
                if result.block.source_hash != source_hash:
                    raise source_changed(name, info, f"{recording.source} has other frames")
                if not result.block.frames:
                    raise GaitbenchError(
                        f"Nothing is left of {recording.source} at a height of {height}. "
                        "Ask for a greater height."
                    )
                add(result.block)
        store_folder.install(name, draft / "height", height_folder(name, info, height))


def in_row_order(name: str, info: Info, recordings: Iterable[Recording]) -> list[Recording]:
    """Return the recording of each row of a stored data set's table, to be read as it was."""
    table = edition_folder(name, info) / WALKS
    keys = read_table(table, list(LABELS)).itertuples(False, None)
    by_key = {recording.key: recording for recording in recordings}
    try:
        return [with_options(by_key[key], info.masks) for key in keys]
    except KeyError as error:
        raise source_changed(name, info, f"the walk {'/'.join(error.args[0])} is gone") from None


def check_name_is_free(name: str, source: str) -> None:
    """Raise unless `name` is new, or holds an earlier copy of the same source."""
    store_folder.check_writable(name)
    existing = store_folder.read_info(name)
    if existing and existing.source != source:
        raise GaitbenchError(
            f"There is already a data set named {name}, from {existing.source}. Pick another "
            f"name with --name, or remove it first with `gaitbench data remove {name}`."
        )


def in_key_order(recordings: Iterable[Recording]) -> list[Recording]:
    ordered = sorted(recordings, key=lambda recording: recording.key)
    for first, second in pairwise(ordered):
        if first.key == second.key:
            raise GaitbenchError(
                f"{first.source} and {second.source} are both the walk {'/'.join(first.key)}. "
                "Give each a run of its own, or remove one."
            )
    return ordered


def _row(recording: Recording, result: PackResult) -> dict[str, Any]:
    return {
        **dict(zip(LABELS, recording.key, strict=True)),
        **recording.labels,
        "frames": result.block.frames,
        "intensity": result.intensity,
        # A path need not be valid UTF-8, and a table's text must be.
        "source": recording.source.encode(errors="replace").decode(),
    }


def _all_blank(origin: Origin, written: _Written) -> GaitbenchError:
    advice = (
        "In video, a walker must move across the picture, or you must give a `background` or "
        "another --segmenter."
        if any(recording.footage for recording in written.empty)
        else "Check that they show a white person, of at least 40 pixels, on black."
    )
    frames = written.blank_frames
    return GaitbenchError(f"All {frames:,} frames in {origin.source} are blank. {advice}")


def source_changed(name: str, info: Info, how: str) -> GaitbenchError:
    return GaitbenchError(
        f"The source of {name} has changed since it was added: {how}. A newer gaitbench may also "
        f"read videos and JPEG masks differently. "
        f"Add it again with `gaitbench data add {info.source} --name {name}`."
    )
