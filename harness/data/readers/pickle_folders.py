"""Walks that are folders of OpenGait's pickles. A pickle's contents say which input it holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files.folders import File, Folder, suffix_of
from ...files.safe_pickle import load_frames
from ...files.tree import Tree
from ...plurals import counted
from ..alignment import only_scale
from ..modalities.registry import get_modality, input_in
from ..recordings import Recording, no_silhouettes
from ..store.info import SILHOUETTES
from .array_files import TYPICAL_FRAMES, is_silhouette_shape, pickle_walk
from .path_labels import PathPattern, differing_copies

_LEVELS, _TRIES = 3, 8
# What OpenGait's scripts call the aligned silhouettes, where a walk has several pickles.
_ALIGNED = re.compile(r".*-aligned-sils|.*-camera-sils_aligned|sils-.*|1_sil")
# These hold silhouettes too, but stretched to a square, or seen by a LiDAR.
_LOOKALIKES = re.compile(r"\d+_\d+-sils|.*(sils_raw|lidar).*")

_Choice = dict[str, list[int]]
"""For each input, the places of its pickles among those of a folder. Several are undecided."""


def pickle_folders(
    tree: Tree,
    pattern: PathPattern,
    *,
    pieces: bool = False,
    files: Sequence[str] = (),
    lone_poses: bool = False,
) -> Iterator[Recording]:
    """Yield a walk for each matching folder of pickles, with every input that they hold.

    Args:
        tree: The download.
        pattern: The path of a walk's folder.
        pieces: Whether different silhouettes with equal labels are parts of one walk.
        files: Patterns of file names. If there are any, other pickles are left out.
        lone_poses: Whether to read a folder that holds only poses.
    """
    walks = pattern.folders(tree.having("pkl"))
    choices = _choices(walks, files)
    left_out: Counter[str] = Counter()
    for labels, folders in walks:
        found: defaultdict[str, list[tuple[Folder, list[File]]]] = defaultdict(list)
        for folder in folders:
            choice, pickles = choices[folder.where], _pickles(folder)
            if list(choice) == ["pose"] and not lone_poses:
                continue
            for name, places in choice.items():
                found[name].append((folder, [pickles[place] for place in places]))
            left_out.update(_unused(pickles, choice))
        if found:
            yield _walk(labels, found, pieces)
    if left_out:
        tree.remarks.append(
            f"Left out {counted(left_out.total(), 'pickle')} with no known input, or with "
            f"another form of one that was read, such as {', '.join(list(left_out)[:3])}."
        )


def _unused(pickles: Sequence[File], choice: _Choice) -> list[str]:
    used = {place for places in choice.values() for place in places}
    names = [file.name for place, file in enumerate(pickles) if place not in used]
    if "rgb" in choice and (ratios := [name for name in names if "ratios" in name.lower()]):
        names.remove(ratios[0])  # One such pickle is read with the colour crops.
    return names


def _walk(
    labels: Mapping[str, str], found: dict[str, list[tuple[Folder, list[File]]]], pieces: bool
) -> Recording:
    folders, candidates = zip(*(found.get(SILHOUETTES) or next(iter(found.values()))), strict=True)
    read = partial(_read_silhouettes, folders, candidates, pieces)
    inputs: dict[str, Callable[[], Any]] = {
        name: partial(_read_input, name, [(folder, file) for folder, (file,) in copies])
        for name, copies in found.items()
        if name != SILHOUETTES
    }
    source = " + ".join(folder.where for folder in folders)
    if SILHOUETTES not in found:
        return Recording(labels, source, TYPICAL_FRAMES, no_silhouettes, inputs=inputs)
    return Recording(
        labels, source, TYPICAL_FRAMES, read, align=only_scale, aligned=True, inputs=inputs
    )


def _pickles(folder: Folder) -> list[File]:
    return sorted(file for file in folder.files() if suffix_of(file.name) == "pkl")


def _stem(file: File) -> str:
    return file.stem.lower()


def _choices(
    walks: Iterable[tuple[Mapping[str, str], list[Folder]]], files: Sequence[str]
) -> dict[str, _Choice]:
    """Choose each folder's pickles. Only a few of the folders that look alike are opened."""
    alike: defaultdict[tuple[Any, ...], list[Folder]] = defaultdict(list)
    for labels, folders in walks:
        for folder in folders:
            names = "/".join(map(_stem, _pickles(folder)))
            for label in ("view", "run", "condition"):
                names = names.replace(labels[label].lower().removesuffix(".avi"), "")
            # One script wrote a whole tree, but it gives poses and silhouettes the same names.
            alike[folder.parts[:-_LEVELS], re.sub(r"\d", "", names)].append(folder)
    choices: dict[str, _Choice] = {}
    for group in alike.values():
        choices |= dict.fromkeys((folder.where for folder in group), _choose(group, files))
    return choices


def _choose(alike: Sequence[Folder], files: Sequence[str]) -> _Choice:
    listed = [_pickles(folder) for folder in alike[:: max(len(alike) // _TRIES, 1)]]
    stems = [_stem(file) for file in listed[0]]
    wanted = [
        place
        for place, stem in enumerate(stems)
        if not files or any(fnmatchcase(f"{stem}.pkl", each.lower()) for each in files)
    ]
    held: defaultdict[str | None, list[int]] = defaultdict(list)
    for place in wanted:
        name = _input_in(pickles[place] for pickles in listed)
        # Silhouettes that are damaged or empty are reported when their walk is read.
        expected = len(stems) == 1 or _ALIGNED.fullmatch(stems[place])
        held[name or (SILHOUETTES if expected else None)].append(place)

    def narrowed(places: list[int], *tests: Callable[[str], object]) -> list[int]:
        for test in tests:
            places = [place for place in places if test(stems[place])] or places
        return places

    choice = {}
    for name, places in held.items():
        # SUSTech1K has a second copy of each input, with fewer frames.
        places = narrowed(places, lambda stem: "sync" not in stem)
        if name == SILHOUETTES:
            named = narrowed(places, _ALIGNED.fullmatch, alike[0].name.lower().__eq__)
            if aligned := [place for place in named if not _LOOKALIKES.fullmatch(stems[place])]:
                choice[name] = aligned
        elif name and len(places := narrowed(places, lambda stem: "aligned" not in stem)) == 1:
            choice[name] = places
    # With nothing else to read, the walk's error lists the pickles.
    return choice or ({SILHOUETTES: []} if wanted and not files else {})


def _input_in(copies: Iterable[File]) -> str | None:
    """Return the input in the first of these pickles that has frames, if it is a known one."""
    for file in copies:
        with suppress(GaitbenchError):
            if len(frames := load_frames(file)):
                shaped = isinstance(frames, np.ndarray) and is_silhouette_shape(frames.shape)
                return input_in(frames) or (SILHOUETTES if shaped else None)
    return None


def _read_input(name: str, copies: Sequence[tuple[Folder, File]]) -> Any:
    (folder, first), *others = copies
    for _, other in others:
        if other.read() != first.read():
            raise differing_copies(first, other)
    return get_modality(name).read_source(first, folder)


def _read_silhouettes(
    folders: Sequence[Folder], candidates: Sequence[list[File]], pieces: bool
) -> Iterator[Pixels]:
    walks: list[list[Pixels]] = []
    for folder, files in zip(folders, candidates, strict=True):
        if len(files) != 1:
            raise GaitbenchError(
                f"Can't tell which pickle in {folder.where} holds the aligned silhouettes. It has "
                f"{', '.join(file.name for file in _pickles(folder))}. If one of them does, start "
                "its name with sils-, and add the data again."
            )
        walk = list(pickle_walk({}, files[0]).read())
        if any(np.array_equal(walk, held) for held in walks):
            continue
        if walks and (not pieces or len({frame.shape for frame in (*walk, *walks[0])}) > 1):
            raise differing_copies(candidates[0][0], files[0])
        walks.append(walk)
    return (frame for walk in walks for frame in walk)
