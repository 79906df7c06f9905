"""Adding, listing and looking at data sets."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..harness.data import survey
from ..harness.data.store import dataset_info, dataset_names, remove_dataset
from ..harness.errors import GaitbenchError
from ..harness.home import home
from ..protocols import datasets
from ..protocols.catalog import entry_for
from ..protocols.datasets.walkers import Walkers
from .terminal import Terminal


@dataclass(frozen=True)
class DataSummary:
    """A data set's walks, counts by condition, missing walks, and the path of its contact sheet."""

    overview: pd.DataFrame
    walks: pd.DataFrame
    counts: pd.DataFrame
    gaps: pd.DataFrame
    notes: list[str]
    sheet: Path


def add_data(
    path: str | Path,
    *,
    name: str | None = None,
    layout: str | None = None,
    split: str | Path | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Pack a folder, an archive or a manifest into the store, and return its row of `list_data`."""
    with Terminal(quiet=quiet) as terminal:
        added = datasets.add(
            path, name=name, layout=layout, split=split, progress=terminal.progress
        )
        for note in _notes(added.name):
            terminal.say(note)
    return _listing([added.name])


def add_walkers(
    name: str = "walkers",
    *,
    subjects: int = 50,
    frames: int = 34,
    seed: int = 0,
    quiet: bool = False,
) -> pd.DataFrame:
    """Generate synthetic walkers of another size or seed, and return their row of `list_data`."""
    spec = Walkers(seed=seed, subjects=subjects, frames=frames)
    with Terminal(quiet=quiet) as terminal:
        datasets.add_walkers(spec, name=name, progress=terminal.progress)
    return _listing([name])


def list_data() -> pd.DataFrame:
    """Return a row for each data set in the store."""
    return _listing(dataset_names())


def show_data(name: str, *, sheet: str | Path | None = None, quiet: bool = False) -> DataSummary:
    """Summarise a data set, and write its contact sheet: to `sheet`, or into the home folder."""
    from PIL import Image

    from ..harness.data.contact_sheet import contact_sheet

    with Terminal(quiet=quiet) as terminal:
        dataset = datasets.load(name, progress=terminal.progress)
    path = Path(sheet).expanduser() if sheet else _sheet_path(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(contact_sheet(dataset)).save(path)
    except (OSError, ValueError) as error:
        raise GaitbenchError(f"Can't write {path}: {error}. Give the path of a .png.") from None
    walks = dataset.walks
    return DataSummary(
        _listing([name]), walks, survey.counts(walks), survey.gaps(walks), _notes(name), path
    )


def remove_data(name: str) -> None:
    """Delete a data set from the store. Its source and its results are kept."""
    remove_dataset(name)
    _sheet_path(name).unlink(missing_ok=True)


def _sheet_path(name: str) -> Path:
    return home() / "sheets" / f"{name}.png"


def _listing(names: list[str]) -> pd.DataFrame:
    columns = ["layout", "walks", "frames", "synthetic", "source"]
    rows = [[name, *(getattr(dataset_info(name), c) for c in columns)] for name in names]
    return pd.DataFrame(rows, columns=["name", *columns])


def _notes(name: str) -> list[str]:
    dataset = datasets.load(name)
    notes, entry = dataset.info.notes(), entry_for(dataset.info.layout)
    if entry.complete and not entry.complete.held_by(dataset.walks):
        notes.append(
            f"This is a partial copy of {entry.title}, with {dataset.walks['subject'].nunique():,} "
            f"of {entry.complete.subjects:,} subjects and {len(dataset.walks):,} walks. "
            "Its results are marked so, on boards of their own."
        )
    sources = dataset.walks["source"]
    for first, second in dataset.duplicates[["first", "second"]].head(5).itertuples(index=False):
        notes.append(f"{sources[first]} and {sources[second]} are duplicates.")
    if len(dataset.duplicates) > 5:
        notes.append(f"In all, {len(dataset.duplicates):,} pairs of walks are duplicates.")
    return notes
