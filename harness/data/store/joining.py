"""Joining another input to a data set that is in the store already."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import GaitbenchError
from ...files.bad_files import BadFiles
from ...process_pool import ProcessPool
from ...progress import Progress
from ..modalities.registry import get_modality
from ..recordings import LABELS, Recording, no_silhouettes
from ..walk_names import walk_name
from . import store_folder
from .dataset import Dataset
from .ingest import in_key_order


def join_input(
    dataset: Dataset,
    input_name: str,
    recordings: Iterable[Recording],
    source: str,
    pool: ProcessPool,
    progress: Progress,
    options: Mapping[str, Any] | None = None,
    bad: BadFiles | None = None,
) -> None:
    """Give each walk the input of the recording with its labels, in place of any earlier one.

    The caller holds `store_folder.write_lock`. No walk is added or removed, so models that don't
    read this input stay on their boards. A walk whose file is bad, and is skipped, lacks the input.
    """
    name, info, modality = dataset.name, dataset.info, get_modality(input_name)
    main_plural = get_modality(info.main_input).plural
    offered = {recording.key: recording for recording in in_key_order(recordings)}
    keys = list(dataset.walks[list(LABELS)].itertuples(False, None))
    unmatched = sorted(offered.keys() - keys)
    bad = bad or BadFiles()
    if len(unmatched) == len(offered):
        bad.check(source, rest=False)
        raise GaitbenchError(
            f"None of these {modality.plural} is of a walk of {name}: they have labels like "
            f"{walk_name(*unmatched[0])}, and it has labels like {walk_name(*keys[0])}. "
            "Label them alike, or leave out --to, which adds them as a data set of their own."
        )
    writer, nothing = modality.writer(source, options or {}), Recording({}, "", 0, no_silhouettes)
    with store_folder.draft() as draft:
        folder = draft / writer.folder
        errors = writer.write(folder, [offered.get(key, nothing) for key in keys], pool, progress)
        for error in errors.values():
            bad.add(error)
        bad.check(source, rest=writer.walks > 0)
        writer.compare(folder, dataset.blocks, main_plural, [walk_name(*key) for key in keys])
        if unmatched:
            writer.notes.append(
                f"Left out the {modality.plural} of {len(unmatched):,} walks that have no "
                f"{main_plural}, such as {walk_name(*unmatched[0])}."
            )
        changes = {
            "inputs": {**info.inputs, input_name: writer.info()},
            "left_out_of_inputs": {**info.left_out_of_inputs, input_name: bad.problems},
            # The advice to join an input has now been followed.
            "remarks": [remark for remark in info.remarks if "--to" not in remark],
        }
        replaced = info.inputs[input_name].folder if input_name in info.inputs else None
        store_folder.add_to_edition(name, folder, info.model_copy(update=changes), replaced)
