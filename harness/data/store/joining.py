"""Joining poses to a data set that is in the store already."""

from collections.abc import Iterable

from ...errors import GaitbenchError
from ..modalities.poses import PosePacker
from ..recordings import LABELS, Recording, no_silhouettes
from ..walk_names import walk_name
from . import store_folder
from .blocks import FRAMES, Blocks
from .dataset import BASE_HEIGHT, Dataset, height_folder
from .ingest import in_key_order


def join_poses(dataset: Dataset, recordings: Iterable[Recording], packer: PosePacker) -> None:
    """Give each walk the poses with its labels, in place of any earlier ones.

    The caller holds `shelf.changing`. No walk is added or removed, so models that read no poses
    stay on their boards.
    """
    name, info = dataset.name, dataset.info
    offered = {recording.key: recording for recording in in_key_order(recordings)}
    keys = list(dataset.walks[list(LABELS)].itertuples(False, None))
    strangers = sorted(offered.keys() - keys)
    if len(strangers) == len(offered):
        raise GaitbenchError(
            f"None of these poses is of a walk of {name}: they have labels like "
            f"{walk_name(*strangers[0])}, and it has the likes of {walk_name(*keys[0])}. "
            "Label them alike, or leave out --to, which adds them as a data set of their own."
        )
    left_out = [
        f"Left out the poses of {len(strangers):,} walks that have no silhouettes, such as "
        f"{walk_name(*key)}."
        for key in strangers[:1]
    ]
    nothing = Recording({}, "", 0, no_silhouettes)
    with store_folder.draft() as draft:
        folder = draft / packer.folder
        packer.write(folder, [offered.get(key, nothing) for key in keys])
        silhouettes = Blocks(height_folder(name, info, BASE_HEIGHT) / FRAMES)
        packer.compare(folder, silhouettes, [walk_name(*key) for key in keys])
        remarks = [remark for remark in info.remarks if "--to" not in remark]  # They are heeded.
        amended = info.model_copy(update={"poses": packer.info(*left_out), "remarks": remarks})
        store_folder.add_to_edition(
            name, folder, amended, info.poses.folder if info.poses else None
        )
