"""OpenGait's pretreatment, run from the user's own checkout, as the peer for adding data."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gaitbench.harness.arrays import Pixels
from gaitbench.harness.data.store.dataset import Dataset


def pretreat(checkout: Path, source: Path, output: Path, *, workers: int, height: int = 64) -> None:
    """Run its script as its README says to, writing a pickle per folder of frames."""
    script = checkout.resolve() / "datasets" / "pretreatment.py"
    options = {"-i": source.resolve(), "-o": output.resolve(), "-n": workers, "-r": height}
    command = [sys.executable, str(script), *(f"{flag}={value}" for flag, value in options.items())]
    with tempfile.TemporaryDirectory() as folder:  # It writes a log where it runs.
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def differences(dataset: Dataset, output: Path) -> list[str]:
    """Return the sources of walks that aren't bit-equal to its pickles, and pickles left over."""
    pickles = set(output.rglob("*.pkl"))
    different = []
    for row, source in enumerate(dataset.walks["source"]):
        folders = [Path(folder) for folder in source.split(" + ")]
        theirs = [output.joinpath(*folder.parts[-3:], f"{folder.name}.pkl") for folder in folders]
        ours = dataset.packed([row])[0].unpack(dataset.height)
        if not pickles.issuperset(theirs) or not np.array_equal(ours, _joined(folders, theirs)):
            different.append(source)
        pickles.difference_update(theirs)
    return different + sorted(map(str, pickles))


def _load(path: Path) -> Pixels:
    frames: Pixels = pickle.loads(path.read_bytes())  # written a moment ago, by `pretreat`
    return frames


def _joined(folders: list[Path], pickles: list[Path]) -> Pixels:
    """Put the parts of a walk in order. OpenGait takes each folder for a walk of its own."""
    frames = np.concatenate([_load(path) for path in pickles])
    return frames if len(folders) == 1 else frames[np.argsort(list(_frame_names(folders)))]


def _frame_names(folders: list[Path]) -> Iterator[str]:
    for folder in folders:
        yield from sorted(path.name for path in folder.glob("*.png"))
