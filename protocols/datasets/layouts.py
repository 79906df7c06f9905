"""Layouts: the ways in which a data set's walks or scenes are arranged in files."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from ...harness.data.recordings import Recording
from ...harness.errors import GaitbenchError
from ...harness.files.folders import File, Folder
from ...harness.files.tree import Tree

if TYPE_CHECKING:
    from ...harness.scenes.source_items import Found

MANIFEST = "manifest"
"""The name of the layout, and of the data set, for walks that a user lists in a CSV file."""

OPENGAIT = "opengait"
"""The name of the layout, and of the data set, for a user's own tree of pickles."""

LIKE = "like-"
"""Before a published layout's name, it means a user's own data that is arranged in that way."""

_HEAD_BYTES = 2**16


@dataclass(frozen=True)
class Layout:
    """What the layouts of walks and of scenes have in common. See `WalkLayout` for the fields."""

    name: str
    example: str
    detect: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class WalkLayout(Layout):
    """One way in which single walks are arranged in files.

    Args:
        name: What `--layout` calls it. It is also the default name of the added data.
        example: The path of one of its files. Error messages show it.
        find: Takes the `Tree` of the added folder or archive, and returns a `Recording` for each
            walk. It returns nothing for a tree of another layout.
        detect: Whether `gaitbench data add` tries it when no `--layout` is given.
        poses_only: Whether it has only poses, which `--to` can join to a stored data set.
        form: A name for its silhouettes, if they are not those of the usual release. Its boards
            are marked with it. It is chosen over other layouts that find the same walks.
        has_frames: Whether its release is silhouette frames. Data without them is then named
            after its input, such as `gait3d-smpl`.

    Example:
        >>> pattern = PathPattern("people/{subject}/take-{run}")
        >>> layout = WalkLayout(
        ...     "lab", "people/ann/take-1/001.png", lambda tree: frame_folders(tree, pattern)
        ... )
    """

    find: Callable[[Tree], Iterable[Recording]]
    poses_only: bool = False
    form: str | None = None
    has_frames: bool = False

    def twin(self) -> "WalkLayout":
        """Return the layout of a user's own data that is arranged in this way."""
        return replace(self, name=LIKE + self.name, form=None)


class Marker(NamedTuple):
    """A file that identifies a layout of scenes, such as an annotation file.

    `prefix` is the path of its `folder` from what was added. It is empty or ends with `/`.
    """

    file: File
    folder: Folder
    prefix: str


@dataclass(frozen=True)
class SceneLayout(Layout):
    """One way in which annotated scenes are arranged in files. Its marker files identify it.

    Args:
        name: What `--layout` calls it. It is also the default name of the added data.
        example: A few words on its files. Error messages show them.
        path: Found in a marker's "/folder/file", in lower case.
        read: Takes the markers, and a list to which it adds a sentence for each thing that it
            leaves out. It returns the scenes, and a `GaitbenchError` in place of each bad one.
        head: If given, it must also be found in the marker's first 64 KiB.
        has_priority: Whether it is chosen over other layouts in the same download.
        detect: Whether `gaitbench data add` tries it when no `--layout` is given.

    Example:
        ```python
        SceneLayout("my-scenes", "clip-01/boxes.csv", re.compile("/boxes[.]csv$"), read_scenes)
        ```
    """

    path: re.Pattern[str]
    read: Callable[[list[Marker], list[str]], Iterable["Found"]]
    head: re.Pattern[bytes] | None = None
    has_priority: bool = False

    def is_marked_by(self, marker: Marker) -> bool:
        """Tell whether a file is one of this layout's markers."""
        if not self.path.search(f"/{marker.folder.name}/{marker.file.name}".lower()):
            return False
        return self.head is None or bool(self.head.search(marker.file.head(_HEAD_BYTES)))


def first_found(forms: Iterable[Iterable[Recording]]) -> list[Recording]:
    """Join the walks of several forms, such as frames and pickles.

    A walk gets the inputs of all its forms, and the silhouettes of the first that has any.
    """
    walks: dict[tuple[str, ...], Recording] = {}
    for form in forms:
        in_form: dict[tuple[str, ...], Recording] = {}
        for walk in form:
            if (other := in_form.setdefault(walk.key, walk)) is not walk:
                raise GaitbenchError(
                    f"{other.source} and {walk.source} have the same subject, condition, run and "
                    "view. Give each a run of its own, or move one away."
                )
            held = walks.setdefault(walk.key, walk)
            if not held.length:
                walks[walk.key] = walk
            elif walk.length and held is not walk:
                walks[walk.key] = replace(
                    walk if walk.has_silhouettes and not held.has_silhouettes else held,
                    folders=[*held.folders, *walk.folders],
                    inputs={**walk.inputs, **held.inputs},
                )
    return list(walks.values())
