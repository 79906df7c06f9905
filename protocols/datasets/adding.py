"""Adding a data set of walks or of scenes to the store."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from ...harness.data.forms import video_form
from ...harness.data.modalities.registry import is_input_file, modalities
from ...harness.data.readers.manifest import default_name, manifest_at, read_manifest
from ...harness.data.recordings import LABELS, MaskOptions, Recording
from ...harness.data.store import store_folder
from ...harness.data.store.dataset import Dataset, open_dataset
from ...harness.data.store.info import Origin
from ...harness.data.store.ingest import check_name_is_free, write_dataset
from ...harness.data.store.joining import join_inputs
from ...harness.errors import GaitbenchError
from ...harness.files.tree import Tree, locate
from ...harness.progress import Progress, silent
from . import generated
from .detection import check_release, default_name_of, find_scenes, find_walks, has_scenes
from .download import Download, open_download
from .layouts import MANIFEST, Layout, SceneLayout, WalkLayout
from .loading import load
from .spec import DATASETS, all_layouts, datasets_by_layout, layout_named
from .splits import SplitTable
from .walkers import MARKER

if TYPE_CHECKING:
    from ...harness.scenes.store.scene_set import SceneSet
    from .videos.segmenters import VideoSegmenter

SomeLayout = TypeVar("SomeLayout", bound=Layout)


def add(
    path: str | Path,
    *,
    name: str | None = None,
    layout: str | None = None,
    split: str | Path | None = None,
    joints: str | None = None,
    skip_bad: bool = False,
    masks: MaskOptions | None = None,
    segmenter: "VideoSegmenter | None" = None,
    strict: bool = False,
    progress: Progress = silent,
) -> "Dataset | SceneSet":
    """Store the walks or scenes in a folder, an archive, a manifest or an annotation file.

    Its name defaults to its layout's. `layout` chooses one where several fit. `split` is the file
    that lists the subjects, for a data set that is published with one. `joints` names the joints
    of an input that has some. With `skip_bad`, bad files are left out. `segmenter` finds the person
    in videos, by default by background subtraction. `write_passes` describes `strict`.
    """
    root, scene_layouts = locate(path), _candidates(SceneLayout, layout)
    masks = masks or MaskOptions()
    if split or joints or segmenter or masks != MaskOptions():
        if layout and scene_layouts:
            raise GaitbenchError(
                f"{layout} holds scenes, so leave out --split and --joints, "
                "and --person, --align and --segmenter."
            )
        scene_layouts = []
    with open_download(root, progress, skip_bad=skip_bad) as download:
        if download.is_archive:
            _check_name(name, root)  # Unpacking it may take long.
        if scene_layouts and (layout or has_scenes(download.top(), download.file, scene_layouts)):
            return _add_scenes(download, scene_layouts, name)
        return _add_walks(download, layout, name, split, _options(joints), masks, segmenter, strict)


def add_inputs(
    name: str,
    path: str | Path,
    *,
    layout: str | None = None,
    joints: str | None = None,
    skip_bad: bool = False,
    progress: Progress = silent,
) -> Dataset:
    """Join each input in a folder, an archive or a manifest to the walks of a stored data set."""
    root, options = locate(path), _options(joints)
    manifest = _manifest(root, layout)
    load(name, progress=progress)  # The built-in data set is made on first use.
    with (
        store_folder.write_lock(name, progress),
        open_download(root, progress, skip_bad=skip_bad) as download,
    ):
        dataset, bad = open_dataset(name), download.bad
        if manifest:
            tree = Tree(manifest, bad=bad)
            found = [read_manifest(tree, joining=True)]
        else:
            tree = download.tree
            found = [list(each.find(tree)) for each in _layouts_to_join(layout)]
        if not (inputs := _best_matches(found, dataset)):
            bad.check(tree.root, rest=False)
            advice = (
                "--to joins any input but silhouettes. If your files have a layout of their own, "
                "list them in a manifest: a CSV file with the columns `subject` and `input.NAME`."
            )
            cause = tree.unread[0] if tree.unread else advice
            raise GaitbenchError(f"Found no input to join in {tree.root}. {cause}")
        _check_options(options, inputs, tree.root)
        join_inputs(dataset, inputs, str(tree.root), download.pool, progress, options, bad)
    return open_dataset(name)


def with_split(dataset: str, walks: pd.DataFrame, file: str | Path) -> pd.DataFrame:
    """Return a table of labels, with the columns that a data set's split file gives."""
    return _split_table(dataset).label_table(walks, file)


def _add_scenes(download: Download, layouts: list[SceneLayout], name: str | None) -> "SceneSet":
    from ...harness.scenes.store.ingest import write_scenes
    from ...harness.scenes.store.scene_set import open_scenes

    _check_name(name, download.root)
    layout, markers = find_scenes(download.top(), download.file, layouts)
    notes = list(download.tree.unread) if download.is_archive else []
    scenes = list(layout.read(markers, notes))
    if not scenes:
        raise GaitbenchError(f"{markers[0].file.where} lists no scenes. Give {layout.example}.")
    name = name or layout.name
    origin = Origin(layout=layout.name, source=str(download.root), unread=notes)
    write_scenes(name, origin, scenes, download.progress, download.bad)
    return open_scenes(name)


def _add_walks(
    download: Download,
    layout_name: str | None,
    name: str | None,
    split: str | Path | None,
    options: dict[str, str],
    masks: MaskOptions,
    segmenter: "VideoSegmenter | None",
    strict: bool,
) -> Dataset:
    if manifest := _manifest(download.root, layout_name):
        layout_name, name = MANIFEST, default_name(manifest) if name is None else name
    _check_name(name, manifest or download.root)
    tree = (
        Tree(manifest or download.root, bad=download.bad)
        if layout_name == MANIFEST
        else download.tree
    )
    layout, recordings = find_walks(tree, _candidates(WalkLayout, layout_name))
    _check_options(options, {each for walk in recordings for each in walk.inputs}, tree.root)
    layout, population = (layout, None) if layout_name else check_release(layout, recordings, tree)
    if not name:
        _check_name(name := default_name_of(layout, recordings, tree.root), tree.root)
    spec = datasets_by_layout()[layout.name]
    if spec.split or split is not None:
        recordings = _split_table(spec.name).label_recordings(recordings, tree, split)
    files = []
    if any(recording.video for recording in recordings):
        from .videos.walks import PASSES, split_videos, write_passes

        files.append(download.scratch / PASSES)
        tree.remarks += write_passes(files[0], recordings, segmenter, download, strict=strict)
        recordings = split_videos(recordings, files[0])
    elif segmenter:
        raise GaitbenchError(f"{tree.root} has no videos to segment, so leave out --segmenter.")
    origin = _origin(layout, tree, recordings, masks, population)
    pool, progress = download.pool, download.progress
    write_dataset(name, origin, recordings, pool, progress, options, download.bad, files)
    return open_dataset(name)


def _candidates(kind: type[SomeLayout], name: str | None) -> list[SomeLayout]:
    """Return the layouts of one kind that are tried: the named one, or all that are detected."""
    layouts = [layout_named(name)] if name else [each for each in all_layouts() if each.detect]
    return [layout for layout in layouts if isinstance(layout, kind)]


def _layouts_to_join(name: str | None) -> list[WalkLayout]:
    """Return the layouts that --to tries. `name` can be any layout of their data set."""
    if name is None:
        return _candidates(WalkLayout, None)
    named = layout_named(name)
    others = [each for each in datasets_by_layout()[named.name].layouts if each.detect]
    return [each for each in dict.fromkeys([named, *others]) if isinstance(each, WalkLayout)]


def _best_matches(found: list[list[Recording]], dataset: Dataset) -> dict[str, list[Recording]]:
    """Return each input's walks, from the layout in which most of them are the data set's."""
    keys = set(dataset.walks[list(LABELS)].itertuples(False, None))
    names = sorted({name for walks in found for walk in walks for name in walk.inputs})
    if names == [main := dataset.info.main_input]:
        raise GaitbenchError(
            f"The walks of {dataset.name} are its {main}, so that can't be replaced. Leave out "
            "--to, and give the new data a --name of its own."
        )
    return {
        name: max(
            ([walk for walk in walks if name in walk.inputs] for walks in found),
            key=lambda walks: (sum(walk.key in keys for walk in walks), len(walks)),
        )
        for name in names
        if name != main
    }


def _options(joints: str | None) -> dict[str, str]:
    """Return the options that are meant for modalities, and were given."""
    return {} if joints is None else {"joints": joints}


def _check_options(options: Iterable[str], inputs: Iterable[str], source: Path) -> None:
    used = {option for modality in modalities(inputs) for option in modality.options}
    for option in set(options) - used:
        raise GaitbenchError(f"No input in {source} has {option}, so leave out --{option}.")


def _manifest(root: Path, layout: str | None) -> Path | None:
    is_other = layout.lower() != MANIFEST if layout else is_input_file(root)
    return None if is_other else manifest_at(root)


def _check_name(name: str | None, source: Path) -> None:
    if name == generated.NAME:
        raise GaitbenchError(f"{name} names the built-in data set. Pick another name with --name.")
    if name is not None:
        check_name_is_free(name, str(source))


def _split_table(dataset: str) -> SplitTable:
    if split := DATASETS[dataset].split:
        return split
    listed = ", ".join(name for name, spec in DATASETS.all().items() if spec.split)
    raise GaitbenchError(
        f"{dataset} takes no split file: only {listed} do. Leave out --split. "
        "For a split of your own, write a protocol file and pass it with -p."
    )


def _origin(
    layout: WalkLayout,
    tree: Tree,
    recordings: list[Recording],
    masks: MaskOptions,
    population: str | None,
) -> Origin:
    strays = []
    if recordings and recordings[0].has_silhouettes:
        used = {folder.where for recording in recordings for folder in recording.folders}
        strays = [each for each in tree.folders if each.image_count and each.where not in used]
    if layout.name == MANIFEST:
        synthetic = tree.root.with_name(MARKER).exists()
    else:
        synthetic = tree.file_named(MARKER) is not None
    return Origin(
        layout=layout.name,
        source=str(tree.root),
        synthetic=synthetic,
        stray_images=sum(folder.image_count for folder in strays),
        stray_folders=[folder.where for folder in strays[:3]],
        unread=sorted(tree.unread),
        remarks=tree.remarks,
        masks=masks,
        form=layout.form or video_form({each.segmenter for each in recordings} - {""}),
        population=population,
    )
