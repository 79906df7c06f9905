"""Write walkers as PNG files under the names of real data sets, for tests and benchmarks."""

import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import cv2

from ....harness.arrays import Pixels
from ....harness.errors import GaitbenchError
from .gaps import add_defects, casia_b_keys, leaves_empty_folder, ou_mvlp_keys
from .spec import CASIA_B, OU_MVLP, VERSION, Key, Walkers

MARKER = "SYNTHETIC.txt"


def write_casia_b_tree(
    folder: Path | str,
    spec: Walkers = CASIA_B,
    *,
    gaps: bool = True,
    subjects: Collection[int] | None = None,
) -> list[Key]:
    """Write `001/nm-01/000/001-nm-01-000-001.png` and so on, at 320x240. Return the walks.

    `subjects` picks some of the spec's by number, such as `range(75, 125)`.
    """
    spec = replace(spec, height=CASIA_B.height)
    keys = _select(casia_b_keys(spec, gaps=gaps), spec, subjects)
    root = _start_tree(folder, spec)
    for key in keys:
        frames = add_defects(spec.render(key), spec.seed, key) if gaps else spec.render(key)
        _write_walk(_casia_b_folder(root, key), "-".join(key) + "-{:03d}.png", frames)
    missing = set(_select(spec.keys(), spec, subjects)) - set(keys)
    for key in filter(leaves_empty_folder, missing):
        _casia_b_folder(root, key).mkdir(parents=True, exist_ok=True)
    return keys


def write_ou_mvlp_tree(
    folder: Path | str,
    spec: Walkers = OU_MVLP,
    *,
    gaps: bool = True,
    subjects: Collection[int] | None = None,
) -> list[Key]:
    """Write `Silhouette_000-00/00001/0001.png` and so on. Return the walks.

    The views and runs are OU-MVLP's, whatever the spec's are.
    """
    spec = replace(spec, views=OU_MVLP.views, runs=OU_MVLP.runs)
    keys = _select(ou_mvlp_keys(spec, gaps=gaps), spec, subjects)
    root = _start_tree(folder, spec)
    for key in keys:
        subject, _, run, view = key
        _write_walk(root / f"Silhouette_{view}-{run}" / subject, "{:04d}.png", spec.render(key))
    return keys


def _select(keys: Iterable[Key], spec: Walkers, subjects: Collection[int] | None) -> list[Key]:
    everyone = set(range(1, spec.subjects + 1))
    chosen = everyone if subjects is None else set(subjects)
    if not chosen or not chosen <= everyone:
        raise GaitbenchError(
            f"walkers: the spec has subjects 1 to {spec.subjects}, but subjects={subjects!r}. "
            "Choose numbers among those, or give a spec with more subjects."
        )
    return [key for key in keys if int(key[0]) in chosen]


def _start_tree(folder: Path | str, spec: Walkers) -> Path:
    """Mark the folder first, so that not even half a tree can pass for real data."""
    root = Path(folder)
    marker = root / MARKER
    made_from = {"version": VERSION, "seed": spec.seed, "frames": spec.frames, "size": spec.height}
    note = f"Synthetic walkers made by gaitbench, not real people.\n{json.dumps(made_from)}\n"
    same_tree = marker.is_file() and marker.read_text() == note
    if root.exists() and not same_tree and (root.is_file() or any(root.iterdir())):
        raise GaitbenchError(
            f"walkers: {root} already holds something else. Give a new or empty folder."
        )
    root.mkdir(parents=True, exist_ok=True)
    marker.write_text(note)
    return root


def _casia_b_folder(root: Path, key: Key) -> Path:
    subject, condition, run, view = key
    return root / subject / f"{condition}-{run}" / view


def _write_walk(folder: Path, name: str, frames: Pixels) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, start=1):
        path, content = folder / name.format(number), cv2.imencode(".png", frame)[1].tobytes()
        # An interrupted call leaves the start of the same content.
        if path.exists() and not content.startswith(path.read_bytes()):
            raise GaitbenchError(f"walkers: {path} holds another picture. Give a new folder.")
        path.write_bytes(content)
