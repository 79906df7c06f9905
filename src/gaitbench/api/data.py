"""Adding, listing and looking at data sets and their protocols."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..terminal import Terminal

if TYPE_CHECKING:
    import pandas as pd

    from ..runner.data_sets import DataSummary
    from ..runner.protocol_summary import ProtocolSummary


def add_data(
    path: str | Path,
    *,
    name: str | None = None,
    layout: str | None = None,
    split: str | Path | None = None,
    to: str | None = None,
    joints: str | None = None,
    skip_bad: bool = False,
    person: Literal["white", "black"] | None = None,
    align: bool | None = None,
    segmenter: str | Path | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Read a data set, and pack it into the store. The source is not changed.

    Args:
        path: A folder, an archive or a manifest, as you downloaded or wrote it.
        name: Its name in the store. The default is the name of its layout, such as `casia-b`.
        layout: Which data set it is. You need this only if gaitbench can't tell. `opengait` reads
            any tree of `SUBJECT/CONDITION/VIEW/*.pkl` as your own data.
        split: The data set's split file, if it has one outside `path`.
        to: A stored data set. The inputs in `path` other than silhouettes are joined to it.
        joints: The layout of the poses or 3D joints, such as `coco-17`, or the joints' names with
            commas between them.
        skip_bad: Whether to leave out the walks or scenes that have bad files, and add the rest as
            a partial copy. By default, the error lists all the bad files and nothing is added.
        person: The person's colour in the masks. By default, masks that look inverted are refused.
        align: Whether to align the frames, or only to scale them. By default, their size decides.
        segmenter: What finds the person in videos: `background`, or a segmenter or tracker as a
            built-in's name or a file. The default is `background` if it suits every video, and
            otherwise `person-tracker`.
        workers: The most Ray workers for that model. With 0, it runs in this process.
        quiet: Whether to hide progress and messages.

    Returns:
        The data set's row of `list_data`.

    Example:
        >>> gaitbench.add_data("~/Downloads/GaitDatasetB-silh.zip")
    """
    from ..runner import data_sets

    with Terminal(quiet=quiet) as terminal:
        return data_sets.add_data(
            path,
            terminal,
            name=name,
            layout=layout,
            split=split,
            to=to,
            joints=joints,
            skip_bad=skip_bad,
            person=person,
            align=align,
            segmenter=segmenter,
            workers=workers,
        )


def extract(
    videos: str | Path | Sequence[str | Path],
    folder: str | Path,
    *,
    segmenter: str | Path | None = None,
    workers: int | None = None,
    address: str | None = None,
    optimise: bool = True,
    quiet: bool = False,
) -> pd.DataFrame:
    """Find everyone in some videos, and write a folder of masks for each time that they pass.

    It also writes a contact sheet, and `manifest.csv`. Fill in its subjects, and give it to
    `add_data`. If it is interrupted, the same call resumes. It replaces no file of yours.

    Args:
        videos: Video files, or folders of them.
        folder: Where to write.
        segmenter: `background`, or a segmenter or tracker as a built-in's name or a file. The
            default is `person-tracker`.
        workers: The most Ray workers for the model. With 0, it runs in this process.
        address: The `HOST:PORT` of a Ray cluster that this machine is part of. Its nodes are sent
            the videos, and keep them in their caches.
        optimise: Whether to speed up a model's torch layers. With False, it runs as it is written.
        quiet: Whether to hide progress and messages.

    Returns:
        A row for each folder of masks in `folder`: its `path`, an empty `subject`, and its `video`.

    Example:
        >>> gaitbench.extract(["hall.mp4", "yard.mp4"], "masks")
    """
    from ..runner.extraction import extract_videos

    with Terminal(quiet=quiet) as terminal:
        listed = [videos] if isinstance(videos, str | Path) else videos
        return extract_videos(
            listed, folder, segmenter, workers, address, terminal, optimise=optimise
        )


def add_walkers(
    name: str = "walkers",
    *,
    subjects: int = 50,
    frames: int = 34,
    seed: int = 0,
    views: Sequence[int] | None = None,
    runs: Sequence[int] = (6, 2, 2),
    quiet: bool = False,
) -> pd.DataFrame:
    """Generate a synthetic data set of walkers, of the size that you choose.

    Args:
        name: Its name in the store.
        subjects: How many people it has. Each has a walk for every run and view.
        frames: The length of a typical walk.
        seed: The random seed. Another seed gives other people.
        views: The camera angles, in degrees. The default is CASIA-B's eleven.
        runs: How many runs each subject has of the conditions `nm` (normal), `bg` (with a bag)
            and `cl` (in a coat).
        quiet: Whether to hide progress and messages.

    Returns:
        The data set's row of `list_data`.

    Example:
        >>> gaitbench.add_walkers("many-walkers", subjects=200, views=[0, 90])
    """
    from ..runner import data_sets

    with Terminal(quiet=quiet) as terminal:
        return data_sets.add_walkers(
            name, terminal, subjects=subjects, frames=frames, seed=seed, views=views, runs=runs
        )


def list_data() -> pd.DataFrame:
    """List the data sets in the store.

    Returns:
        A row for each: its `name` and `layout`, its `count` `of` walks or scenes, its `frames` and
        `inputs`, whether it is `synthetic`, its `source`, and how many `bad_files` were left out.

    Example:
        >>> gaitbench.list_data()[["name", "count"]]
    """
    from ..runner import data_sets

    return data_sets.list_data()


def show_data(name: str, *, sheet: str | Path | None = None, quiet: bool = False) -> DataSummary:
    """Summarise a data set, and write a contact sheet: a picture of some of its frames.

    Args:
        name: The data set's name in the store.
        sheet: The `.png` file to write. By default it goes into the home folder.
        quiet: Whether to hide progress and messages.

    Returns:
        Its walks or scenes, their counts and gaps, and the path of the sheet.

    Example:
        >>> gaitbench.show_data("walkers", sheet="walkers.png").counts
    """
    from ..runner import data_sets

    with Terminal(quiet=quiet) as terminal:
        return data_sets.show_data(name, sheet, terminal)


def remove_data(name: str, *, quiet: bool = False) -> None:
    """Delete a data set from the store. Its source and its results are kept.

    Its labels and one-way hashes of its frames stay in the home, for the leak check.

    Args:
        name: The data set's name in the store.
        quiet: Whether to hide progress and messages.

    Example:
        >>> gaitbench.remove_data("many-walkers")
    """
    from ..runner import data_sets

    with Terminal(quiet=quiet) as terminal:
        data_sets.remove_data(name, terminal)


def list_protocols(pattern: str | None = None) -> pd.DataFrame:
    """List the protocols.

    Args:
        pattern: A name, a pattern such as `casia-b/*` or a TOML file, to list only those. A data
            set's name stands for its core protocols.

    Returns:
        A row for each `protocol`: its `kind` and `version`, whether it is `core` (scored by
        default), whether its data is `ready`, where its `split` comes from, and its `description`.

    Example:
        >>> gaitbench.list_protocols("casia-b/*")
    """
    from ..runner import protocol_summary

    return protocol_summary.list_protocols(pattern)


def show_protocol(name: str, *, key: str | None = None, quiet: bool = False) -> ProtocolSummary:
    """Describe one protocol, with its counts and its leak audit.

    Args:
        name: The protocol's name, or its TOML file.
        key: Which protocol, if the file has several. For `[protocols.mine]`, it is `mine`.
        quiet: Whether to hide progress and messages.

    Returns:
        Its definition. If its data has been added, also its counts, its audit and its marks.

    Example:
        >>> gaitbench.show_protocol("walkers/per-view").audit
    """
    from ..runner.protocol_summary import summarise_protocol

    with Terminal(quiet=quiet) as terminal:
        return summarise_protocol(name, key, terminal)
