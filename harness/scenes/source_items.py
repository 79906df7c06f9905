"""Images and clips that a scene reader has found, with their labels, before they are read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ..errors import GaitbenchError
from ..files.folders import File

Row = Mapping[str, Any]
"""Some of the annotation table's columns."""


class Still(Protocol):
    """An encoded image. `where` is for messages."""

    @property
    def where(self) -> str: ...

    def read(self) -> bytes: ...


class Extent(NamedTuple):
    """The frame count and size of an item's files. `where` names the video, or the first image."""

    frames: int
    height: int
    width: int
    where: str

    def check_size(self, height: int, width: int, entry: str) -> None:
        if (height, width) != (self.height, self.width):
            advice = "Use the images at the size they were annotated at"
            if (height, width) == (self.width, self.height):
                advice = (
                    "gaitbench turns a photograph as its EXIF orientation says. Add or remove "
                    "that tag, so that the image stands as it did when it was annotated"
                )
            raise GaitbenchError(
                f"{entry} is for an image of {width} x {height} pixels, but {self.where} is "
                f"{self.width} x {self.height}. {advice}."
            )

    def check_frame(self, frame: int, entry: str, hint: str = "") -> None:
        if not 0 <= frame < self.frames:
            raise GaitbenchError(
                f"{entry} lies outside the {self.frames:,} frames that can be decoded from "
                f"{self.where}. Check that the footage is whole, and is the annotated one.{hint}"
            )


@dataclass(frozen=True)
class Footage:
    """One item at its source.

    Attributes:
        entry: The file and the place in it that list this item, for messages.
        truth: Returns its annotations, and raises if they don't fit its extent.
        stills: Its frames in order, unless it has a `video`.
        labels: More text columns for the table of items.
        annotated: The rising numbers of the frames that were annotated, or None for all.
    """

    name: str
    entry: str
    truth: Callable[[Extent], Iterable[Row]]
    stills: Sequence[Still] = ()
    video: File | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    annotated: Sequence[int] | None = None


Found = Footage | GaitbenchError
"""An item, or what is wrong with it. A reader yields an error so that it can go on to the next."""


def or_error(make: Callable[..., Footage], *arguments: Any) -> Found:
    """Call `make`, and return its error if it fails."""
    try:
        return make(*arguments)
    except GaitbenchError as error:
        return error
