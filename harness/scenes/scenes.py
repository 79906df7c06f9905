"""The interfaces that stored scenes and composed scenes share."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from ..arrays import Pixels

if TYPE_CHECKING:
    import pandas as pd


class PackedClip(Protocol):
    """An image or a clip as it is sent to a worker: small, picklable, and with no label."""

    @property
    def digest(self) -> str:
        """A hash of what it shows, in hexadecimal."""

    @property
    def frames(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def width(self) -> int: ...

    def check(self) -> None:
        """Raise if its stored data is damaged. The driver calls it before it sends the clip."""

    def decode(self, frames: Sequence[int] | None = None) -> Iterator[Pixels]:
        """Yield uint8 RGB `[height, width, 3]`, one at a time: all, or those rising numbers."""


class Scenes(Protocol):
    """Some images or clips, with their truth."""

    @property
    def items(self) -> "pd.DataFrame":
        """A row for each: `name`, `frames`, `height`, `width`, `digest`, and any text labels."""

    def clip(self, row: int) -> PackedClip: ...

    def truth(self, rows: Sequence[int]) -> "pd.DataFrame":
        """Return their annotations, as the `annotations` module defines the table."""
