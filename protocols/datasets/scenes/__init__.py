"""The layouts of real annotated scenes, and their way into the store."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ....harness.data.store import store_folder
from ....harness.data.store.info import Origin
from ....harness.data.store.ingest import check_name_is_free
from ....harness.errors import GaitbenchError
from ....harness.files.archives import archive_stem
from ....harness.files.folders import file_at
from ....harness.files.tree import locate, scan
from ....harness.process_pool import ProcessPool
from ....harness.progress import Progress, silent
from ....harness.scenes.store.ingest import write_scenes
from ....harness.scenes.store.scene_set import SceneSet, open_scenes
from ..generated import NAME as BUILT_IN
from . import coco, labelme, market_1501, mot, penn_fudan, pets, scene_manifest
from .detect import glance
from .layout import Clue, Layout, head_of
from .places import OnDisk, Place, Unpacked

__all__ = ["LAYOUTS", "add", "recognises"]

LAYOUTS = tuple(
    reader.LAYOUT for reader in (scene_manifest, coco, labelme, penn_fudan, mot, pets, market_1501)
)
"""Every layout that `add` recognises. A new reader is listed here."""


def recognises(path: str | Path) -> bool:
    """Say quickly whether a folder, an archive or a file holds annotated scenes."""
    try:
        glimpses = glance(locate(path))
        return any(layout.is_marked_by(*glimpse) for glimpse in glimpses for layout in LAYOUTS)
    except Exception:
        # Damage comes as a dozen kinds of error, and whoever reads the path next names its cause.
        return False


def add(path: str | Path, *, name: str | None = None, progress: Progress = silent) -> SceneSet:
    """Store the scenes in a folder or an archive, or those that one annotation file lists.

    Its name defaults to its layout's.
    """
    root = locate(path)
    if name == BUILT_IN:
        raise GaitbenchError(f"{name} names the built-in data set. Pick another name with --name.")
    if name is not None:
        check_name_is_free(name, str(root))
    with store_folder.draft() as scratch:
        notes: list[str] = []
        layout, clues = _recognise(root, _candidates(root, scratch, notes, progress))
        found = list(layout.read(clues, notes))
        if not found:
            raise GaitbenchError(f"{clues[0].file.where} lists no scenes. Give {layout.example}.")
        name = name or layout.name
        origin = Origin(layout=layout.name, source=str(root), unread=notes)
        write_scenes(name, origin, found, progress)
    return open_scenes(name)


def _candidates(root: Path, scratch: Path, notes: list[str], progress: Progress) -> Iterable[Clue]:
    top: Place = OnDisk(root)
    if root.is_file():
        if archive_stem(root.name) is None:
            return [Clue(file_at(root), OnDisk(root.parent), "")]
        with ProcessPool() as pool:
            tree = scan(root, scratch, pool, progress)
        notes += tree.unread
        top = Unpacked.of(tree)
    return (
        Clue(place.files[name], place, prefix)
        for prefix, place in top.below()
        for name in sorted(place.files)
    )


def _recognise(root: Path, candidates: Iterable[Clue]) -> tuple[Layout, list[Clue]]:
    found: dict[Layout, list[Clue]] = {}
    for clue in candidates:
        path, head = f"{clue.place.name}/{clue.file.name}", partial(head_of, clue.file)
        if layout := next((each for each in LAYOUTS if each.is_marked_by(path, head)), None):
            found.setdefault(layout, []).append(clue)
    if scene_manifest.LAYOUT in found:  # It speaks for the LabelMe files that it lists.
        return scene_manifest.LAYOUT, found[scene_manifest.LAYOUT]
    if not found:
        known = "".join(f"\n  {layout.name}: {layout.example}" for layout in LAYOUTS)
        raise GaitbenchError(f"Found no annotated scenes in {root}. Give one of these:{known}")
    if len(found) > 1:
        each = "".join(f"\n  {k.name}, such as {clues[0].file.where}" for k, clues in found.items())
        raise GaitbenchError(
            f"{root} holds more than one data set:{each}\n"
            "Add each one's own folder or annotation file, one at a time."
        )
    return found.popitem()
