"""What a reader finds: walks that are known by their labels, and not yet read."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from ..arrays import Pixels
from ..files.folders import Folder
from .alignment import Alignment, align_walk

if TYPE_CHECKING:
    from .readers.video_walks import Video

LABELS = ("subject", "condition", "run", "view")
VIDEO = "video"
"""The label that the passes of one video share."""
PASS_IN_RUN = re.compile(r"(^|-)pass[0-9]+$")
"""What is added to a video's run for each of its passes."""

Footage = Callable[[], Iterable[tuple[Pixels, Pixels]]]


@dataclass(frozen=True)
class MaskOptions:
    """What the user said about a data set's masks. None leaves it to gaitbench.

    Attributes:
        person: The person's colour.
        align: Whether frames are aligned, or only scaled.
    """

    person: Literal["white", "black"] | None = None
    align: bool | None = None


def no_silhouettes() -> Iterable[Pixels]:
    """The `read` of a walk that has only other inputs."""
    return ()


@dataclass(frozen=True, slots=True)
class Recording:
    """One walk at its source. It is sent to another process, so it holds no pixels.

    Attributes:
        labels: Text for each of `LABELS`, and for any more columns that the walk table should have.
        source: Where it is, for messages.
        length: About how many frames it has, to share out the work. 0 for an empty folder.
        read: Returns its frames in order, as 8-bit grey, a white person on black.
        folders: The folders that it accounts for. Images in any other are reported as left out.
        align: How its frames are brought to the store's height.
        aligned: Whether it comes aligned, as pickles and energy images do. Its frames are then grey
            by nature, and its unaligned masks are lost.
        footage: For a video, returns each camera frame with the mask that was found in it.
        numbers: Returns the number of each frame, where their files are named with one.
        colour: Returns a pair for each frame that `read` does: its picture in blue, green and red
            (or None), and the frame.
        in_colour: Says whether `colour` has any pictures, where that is not known beforehand.
        inputs: For each other input, by name, a function that returns what its modality packs.
            That is usually an array of `[frames, ...]`.
        video: For a video that is not yet split into its passes, its reader.
        segmenter: The name of the segmenter that found its masks, if gaitbench ran one.

    Example:
        ```python
        labels = {"subject": "001", "condition": "nm", "run": "01", "view": "090"}
        Recording(labels, source=str(file), length=30, read=partial(np.load, file))
        ```
    """

    labels: Mapping[str, str]
    source: str
    length: int
    read: Callable[[], Iterable[Pixels]]
    folders: Sequence[Folder] = ()
    align: Alignment = align_walk
    aligned: bool = False
    footage: Footage | None = None
    numbers: Callable[[], list[int]] | None = None
    colour: Callable[[], Iterable[tuple[Pixels | None, Pixels]]] | None = None
    in_colour: Callable[[], bool] | None = None
    inputs: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    video: "Video | None" = None
    segmenter: str = ""

    @property
    def has_silhouettes(self) -> bool:
        return self.read is not no_silhouettes

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(self.labels[label] for label in LABELS)
