"""The data sets that gaitbench can read or generate, and the ways into the store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path

from ...harness.data.modalities.joints import parse_joints
from ...harness.data.modalities.poses import PosePacker
from ...harness.data.readers.layouts import Layout, left_out, named, recognise
from ...harness.data.readers.manifest import MANIFEST, POSE_MANIFEST, default_name, manifest_at
from ...harness.data.recordings import Recording
from ...harness.data.store import store_folder
from ...harness.data.store.dataset import (
    BASE_HEIGHT,
    Dataset,
    dataset_info,
    height_folder,
    only_poses,
    open_dataset,
)
from ...harness.data.store.info import Origin
from ...harness.data.store.ingest import (
    check_name_is_free,
    in_row_order,
    write_dataset,
    write_height,
)
from ...harness.data.store.joining import join_poses
from ...harness.errors import GaitbenchError
from ...harness.files import limits
from ...harness.files.tree import Tree, locate, scan
from ...harness.process_pool import ProcessPool
from ...harness.progress import Progress, silent
from . import casia, ccpg, gait3d, generated, grew, hid, osaka, sustech1k
from .splits import split_recordings, with_split
from .walkers import MARKER, Walkers

__all__ = ["LAYOUTS", "add", "add_poses", "add_walkers", "load", "recordings_of", "with_split"]

POSE_LAYOUTS = (
    casia.CASIA_B_POSE,
    ccpg.CCPG_POSE,
    gait3d.GAIT3D_POSE,
    grew.GREW_POSE,
    osaka.OU_MVLP_POSE,
    sustech1k.SUSTECH1K_POSE,
)

LAYOUTS = (
    casia.CASIA_A,
    casia.CASIA_B,
    casia.CASIA_B_GEI,
    casia.CASIA_B_VIDEO,
    casia.CASIA_C,
    ccpg.CCPG,
    gait3d.GAIT3D,
    grew.GREW,
    osaka.OU_ISIR_A,
    osaka.OU_ISIR_B,
    osaka.OU_MVLP,
    osaka.OU_MVLP_GEI,
    sustech1k.SUSTECH1K,
    *POSE_LAYOUTS,
)
"""Every layout that `add` recognises in a folder or an archive. A new reader is listed here."""


def add(
    path: str | Path,
    *,
    name: str | None = None,
    layout: str | None = None,
    split: str | Path | None = None,
    joints: str | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Pack the data set in a folder, an archive or a manifest.

    Its name defaults to its layout's. `layout` settles a tree that fits several, and `split` is
    the file that lists the subjects and probes, for a data set that is published with one.
    `joints` names the joints of its poses.
    """
    named_joints = None if joints is None else parse_joints(joints)
    root, candidates = _source(locate(path), layout)
    if name is None and MANIFEST in candidates:
        name = default_name(root)
    if name == generated.NAME:
        raise GaitbenchError(f"{name} names the built-in data set. Pick another name with --name.")
    if name is not None:
        check_name_is_free(name, str(root))
    with store_folder.draft() as scratch, ProcessPool() as pool:
        tree = Tree(root) if MANIFEST in candidates else scan(root, scratch, pool, progress)
        found, recordings = recognise(tree, candidates)
        if named_joints and not any(recording.poses for recording in recordings):
            raise GaitbenchError(f"{root} is added with no poses, so leave out --joints.")
        recordings = split_recordings(found.name.removesuffix("-pose"), recordings, tree, split)
        name, origin = name or found.name, _origin(found, tree, recordings)
        write_dataset(name, origin, recordings, pool, progress, named_joints)
    return open_dataset(name)


def add_poses(
    name: str,
    path: str | Path,
    *,
    layout: str | None = None,
    joints: str | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Join the poses in a folder, an archive or a manifest to the walks of a stored data set."""
    named_joints = None if joints is None else parse_joints(joints)
    root, candidates = _source(locate(path), layout)
    if not load(name, progress=progress).info.silhouettes:
        raise GaitbenchError(
            f"{name} has no silhouettes to join poses to. Leave out --to, and give the new poses "
            "a --name of their own."
        )
    with (
        store_folder.write_lock(name, progress),
        store_folder.draft() as scratch,
        ProcessPool() as pool,
    ):
        if MANIFEST in candidates:
            _, recordings = recognise(Tree(root), [POSE_MANIFEST])
        else:
            candidates = [_pose_layout(layout)] if layout else POSE_LAYOUTS
            _, recordings = recognise(scan(root, scratch, pool, progress), candidates)
        packer = PosePacker(str(root), named_joints, pool, progress)
        join_poses(open_dataset(name), recordings, packer)
    return open_dataset(name)


def _pose_layout(name: str) -> Layout:
    return named(f"{name.lower().removesuffix('-pose')}-pose", POSE_LAYOUTS)


def _source(root: Path, layout: str | None) -> tuple[Path, Sequence[Layout]]:
    """Return what is to be read, and the layouts that it may have."""
    chosen = None if layout is None else _layout(layout)
    if chosen in (None, MANIFEST) and (manifest := manifest_at(root)):
        return manifest, [MANIFEST]
    return root, LAYOUTS if chosen is None else [chosen]


def _layout(name: str) -> Layout:
    return named(name, (*LAYOUTS, hid.HID, MANIFEST))


def _origin(layout: Layout, tree: Tree, recordings: list[Recording]) -> Origin:
    strays = left_out(tree, recordings) if recordings[0].has_silhouettes else []
    return Origin(
        layout=layout.name,
        source=str(tree.root),
        synthetic=tree.root.with_name(MARKER).exists()
        if layout is MANIFEST
        else tree.holds(MARKER),
        stray_images=sum(folder.images for folder in strays),
        stray_folders=[folder.where for folder in strays[:3]],
        unread=sorted(tree.unread),
        remarks=tree.remarks,
    )


def add_walkers(
    spec: Walkers, *, name: str = generated.NAME, progress: Progress = silent
) -> Dataset:
    """Generate a synthetic data set. It replaces an earlier generated one of that name."""
    with ProcessPool() as pool:
        write_dataset(name, generated.origin(spec), generated.recordings(spec), pool, progress)
    return open_dataset(name)


def load(name: str, *, height: int = BASE_HEIGHT, progress: Progress = silent) -> Dataset:
    """Open a data set. The built-in one, and any new height, are made on first use."""
    if not isinstance(height, Integral) or height not in limits.HEIGHTS:
        raise GaitbenchError(
            f"Walks can't be {height} pixels high. "
            f"Ask for a height from {limits.HEIGHTS[0]} to {limits.HEIGHTS[-1]}."
        )
    if generated.due(name) or _lacks(name, height):
        with store_folder.write_lock(name, progress):
            # Ask again: another process may have done the work while this one waited.
            if spec := generated.due(name):
                add_walkers(spec, name=name, progress=progress)
            if _lacks(name, height):
                _pack_height(name, height, progress)
            return open_dataset(name, height)
    return open_dataset(name, height)


@contextmanager
def recordings_of(name: str, progress: Progress = silent) -> Iterator[list[Recording]]:
    """Yield a stored data set's walks at their source, one for each row of its table.

    They can be read until the block ends, since an archive is unpacked only for that long.
    """
    info = dataset_info(name)
    if info.layout == generated.NAME:
        yield in_row_order(name, info, generated.recordings(generated.spec_of(info)))
        return
    if not Path(info.source).exists():
        raise GaitbenchError(
            f"This needs the source of {name}, which is no longer at {info.source}. Put it back, "
            f"or run `gaitbench data remove {name}` and add it from where it is now."
        )
    root, layout = Path(info.source), _layout(info.layout)
    with store_folder.draft() as scratch:
        with ProcessPool() as pool:
            tree = Tree(root) if layout is MANIFEST else scan(root, scratch, pool, progress)
        yield in_row_order(name, info, layout.find(tree))


def _lacks(name: str, height: int) -> bool:
    return height != BASE_HEIGHT and not height_folder(name, dataset_info(name), height).exists()


def _pack_height(name: str, height: int, progress: Progress) -> None:
    if not dataset_info(name).silhouettes:
        raise only_poses(name)
    with recordings_of(name, progress) as recordings, ProcessPool() as pool:
        write_height(name, dataset_info(name), height, recordings, pool, progress)
