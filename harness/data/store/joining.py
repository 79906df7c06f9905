"""Joining more inputs to a data set that is in the store already."""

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


def join_inputs(
    dataset: Dataset,
    inputs: Mapping[str, Iterable[Recording]],
    source: str,
    pool: ProcessPool,
    progress: Progress,
    options: Mapping[str, Any],
    bad: BadFiles,
) -> None:
    """Give each walk the inputs of the recordings with its labels, in place of any earlier ones.

    The caller holds `store_folder.write_lock`. No walk is added or removed, so models that don't
    read these inputs stay on their boards. If a bad file is skipped, its walk lacks that input.
    """
    info, keys = dataset.info, list(dataset.walks[list(LABELS)].itertuples(False, None))
    main_plural = get_modality(info.main_input).plural
    nothing = Recording({}, "", 0, no_silhouettes)
    writers = {name: get_modality(name).writer(source, options) for name in inputs}
    with store_folder.draft() as draft:
        for name, writer in writers.items():
            offered = {recording.key: recording for recording in in_key_order(inputs[name])}
            unmatched, plural = sorted(offered.keys() - keys), writer.modality.plural
            if len(unmatched) == len(offered):
                bad.check(source, rest=False)
                raise GaitbenchError(
                    f"None of these {plural} is of a walk of {dataset.name}: they have labels like "
                    f"{walk_name(*unmatched[0])}, and it has labels like {walk_name(*keys[0])}. "
                    "Label them alike, or leave out --to to add them as a data set of their own."
                )
            folder, walks = draft / writer.folder, [offered.get(key, nothing) for key in keys]
            for error in writer.write(folder, walks, pool, progress).values():
                bad.add(error)
            if not writer.walks:
                continue
            writer.compare(folder, dataset.blocks, main_plural, [walk_name(*key) for key in keys])
            if unmatched:
                writer.notes.append(
                    f"Left out the {plural} of {len(unmatched):,} walks that have no "
                    f"{main_plural}, such as {walk_name(*unmatched[0])}."
                )
        bad.check(source, rest=all(writer.walks for writer in writers.values()))
        # The advice to join an input has now been followed.
        remarks = [each for each in info.remarks if "--to" not in each]
        # A bad row may belong to all the inputs, so the problems are kept under the first one.
        left_out = {**info.left_out_of_inputs, **{name: [] for name in writers}}
        left_out[next(iter(writers))] = bad.problems
        info = info.model_copy(update={"remarks": remarks, "left_out_of_inputs": left_out})
        for name, writer in writers.items():
            replaced = info.inputs[name].folder if name in info.inputs else None
            info = info.model_copy(update={"inputs": {**info.inputs, name: writer.info()}})
            store_folder.add_to_edition(dataset.name, draft / writer.folder, info, replaced)
