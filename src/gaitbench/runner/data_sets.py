"""Adding, listing, summarising and removing the data sets in the store."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, cast

import pandas as pd

from ..harness.data import summary
from ..harness.data.forms import BACKGROUND
from ..harness.data.readers.video_walks import UnsuitedVideoError
from ..harness.data.recordings import MaskOptions
from ..harness.data.store.dataset import dataset_info, dataset_names, remove_dataset
from ..harness.errors import GaitbenchError
from ..harness.files.atomic_write import drafted
from ..harness.files.output_files import check_replaceable, replacing
from ..harness.files.ownership import OwnedFolder
from ..harness.home import home
from ..harness.observer import Observer
from ..harness.scenes.store.scene_set import SceneSet, is_scene_set, open_scenes
from ..protocols import datasets
from ..protocols.dataset_protocols import entry_for
from ..protocols.datasets.walkers import Walkers
from ..protocols.inputs.dataset_inputs import DatasetInputs, held_inputs
from ..protocols.leaks.populations import remember
from .extraction import PRETRAINED, video_segmenter


@dataclass(frozen=True)
class DataSummary:
    """What a stored data set holds.

    Attributes:
        overview: Its row of `list_data`.
        table: A row for each walk or scene, with its labels.
        counts: How many walks it has of each condition, or how many instances of each label.
        gaps: The walks that one subject lacks and other subjects have.
        notes: What else to know, such as duplicates or missing subjects.
        sheet: The path of its contact sheet, which is a picture of some of its frames.

    Example:
        >>> gaitbench.show_data("walkers").counts
    """

    overview: pd.DataFrame
    table: pd.DataFrame
    counts: pd.DataFrame
    gaps: pd.DataFrame
    notes: list[str]
    sheet: Path


def add_data(
    path: str | Path,
    observer: Observer,
    *,
    name: str | None,
    layout: str | None,
    split: str | Path | None,
    to: str | None,
    joints: str | None,
    skip_bad: bool,
    person: str | None,
    align: bool | None,
    segmenter: str | Path | None,
    workers: int | None,
) -> pd.DataFrame:
    """Add walks, scenes, or inputs for a stored data set. Return the data set's row."""
    if person not in (None, "white", "black"):
        raise GaitbenchError(f"--person is {person!r}. Give white or black.")
    masks = MaskOptions(cast("Literal['white', 'black'] | None", person), align)
    shared: dict[str, Any] = {"layout": layout, "joints": joints, "skip_bad": skip_bad}
    shared["progress"] = observer.progress
    if to is not None:
        _check_joining(to, name or split or segmenter or masks != MaskOptions())
        name = datasets.add_inputs(to, path, **shared).name
    else:
        add = partial(datasets.add, path, name=name, split=split, masks=masks, **shared)
        try:
            chosen = video_segmenter(segmenter, workers, observer) if segmenter else None
            name = add(segmenter=chosen, strict=not segmenter).name
        except UnsuitedVideoError as error:
            observer.say(
                f"{error}\nSo {PRETRAINED} segments all the videos, which is far slower. To use "
                f"background subtraction all the same, give --segmenter {BACKGROUND}."
            )
            name = add(segmenter=video_segmenter(PRETRAINED, workers, observer)).name
    for note in _notes(name):
        observer.say(note)
    return _listing([name])


def _check_joining(name: str, other_option: object) -> None:
    if other_option:
        raise GaitbenchError(
            f"{name} keeps its name, its split and its silhouettes. With --to, leave those out."
        )
    if name in dataset_names() and is_scene_set(name):
        raise GaitbenchError(f"{name} holds scenes. Inputs can be joined only to single walks.")


def add_walkers(
    name: str,
    observer: Observer,
    *,
    subjects: int,
    frames: int,
    seed: int,
    views: Sequence[int] | None,
    runs: Sequence[int],
) -> pd.DataFrame:
    """Generate synthetic walkers, and return their row."""
    views = Walkers.views if views is None else tuple(views)
    spec = Walkers(seed=seed, subjects=subjects, frames=frames, views=views, runs=tuple(runs))
    datasets.add_walkers(spec, name=name, progress=observer.progress)
    return _listing([name])


def list_data() -> pd.DataFrame:
    """Return a row for each data set in the store."""
    return _listing(dataset_names())


def show_data(name: str, sheet: str | Path | None, observer: Observer) -> DataSummary:
    """Summarise a data set, and write its contact sheet: to `sheet`, or into the home folder."""
    from PIL import Image

    from ..harness.scenes.drawing.pictures import scene_sheet

    if is_scene_set(name):
        stored = open_scenes(name)
        table, picture = stored.items, scene_sheet(stored, name)
        counts, gaps = _scene_counts(stored), pd.DataFrame()
    else:
        inputs = DatasetInputs(name, observer.progress)
        table, picture = inputs.dataset.walks, inputs.contact_sheet()
        counts, gaps = summary.counts(table), summary.gaps(table)
    path = Path(sheet).expanduser() if sheet else _sheets().root / f"{name}.png"
    try:
        if sheet:
            check_replaceable(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path), drafted(path) as draft:
                Image.fromarray(picture).save(draft)
        else:
            Image.fromarray(picture).save(encoded := io.BytesIO(), "PNG")
            path = _sheets().publish(path.name, encoded.getvalue())
    except (OSError, ValueError) as error:
        raise GaitbenchError(f"Can't write {path}: {error}. Give the path of a .png.") from None
    return DataSummary(_listing([name]), table, counts, gaps, _notes(name), path)


def _scene_counts(stored: SceneSet) -> pd.DataFrame:
    truth = stored.truth(stored.items.index.tolist())
    tracks = (truth["item"].astype("str") + "/" + truth["identity"]).where(truth["identity"] != "")
    return (
        truth.assign(track=tracks)
        .groupby("label", as_index=False)
        .agg(
            scenes=("item", "nunique"),
            instances=("item", "size"),
            masks=("mask", "count"),
            tracks=("track", "nunique"),
        )
    )


def remove_data(name: str, observer: Observer) -> None:
    """Delete a data set and its contact sheets, but keep what the leak check needs."""
    record = remember(name, observer.progress)
    remove_dataset(name)
    if record:
        observer.say(f"The leak check keeps its labels and frame hashes in {record}.")
    sheets, named = _sheets(), re.compile(rf"{re.escape(name)}(\+\d+)?\.png")
    sheets.remove(lambda file: bool(named.fullmatch(file)) and sheets.unedited(file))


def _sheets() -> OwnedFolder:
    return OwnedFolder(home() / "sheets")


def _listing(names: list[str]) -> pd.DataFrame:
    rows = []
    for name in names:
        info, unit = dataset_info(name), "scenes" if is_scene_set(name) else "walks"
        held = {} if unit == "scenes" else held_inputs(info)
        inputs = ", ".join(k if n == info.walks else f"{k} ({n:,})" for k, n in held.items())
        counts = info.walks, unit, info.frames
        rest = inputs, info.synthetic, info.source, len(info.bad_files())
        rows.append([name, info.layout, *counts, *rest])
    columns = ["name", "layout", "count", "of", "frames", "inputs", "synthetic", "source"]
    return pd.DataFrame(rows, columns=[*columns, "bad_files"])


def _notes(name: str) -> list[str]:
    if is_scene_set(name):
        return dataset_info(name).notes()
    dataset = datasets.load(name)
    notes, entry = dataset.info.notes(), entry_for(dataset.info.layout)
    if entry.complete and not entry.complete.held_by(dataset.walks):
        subjects = len(set(dataset.walks["subject"]) - {""})
        notes.append(
            f"This is a partial copy of {entry.title}, with {subjects:,} "
            f"of {entry.complete.subjects:,} subjects and {len(dataset.walks):,} walks. "
            "Its results are marked so, on boards of their own."
        )
    sources = dataset.walks["source"]
    for first, second in dataset.duplicates[["first", "second"]].head(5).itertuples(index=False):
        notes.append(f"{sources[first]} and {sources[second]} are duplicates.")
    if len(dataset.duplicates) > 5:
        notes.append(f"In all, {len(dataset.duplicates):,} pairs of walks are duplicates.")
    return notes
