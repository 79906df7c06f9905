"""What is known about a data set as a whole."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from ...plurals import counted

FORMAT = 1
"""The store's version. Raise it when a change would mislead an older gaitbench."""


class Origin(BaseModel):
    """Where a data set came from.

    Attributes:
        layout: The name of the reader that found its walks.
        source: The path that was added, or a name for what generated it.
        synthetic: Whether it is generated, and shows no real people.
        recipe: What a generator needs to make it again.
        stray_images: How many image files fit no walk.
        stray_folders: The first few folders that hold them.
        unread: A sentence for each thing that could not be looked into.
        remarks: Sentences on how it was read.
    """

    model_config = ConfigDict(frozen=True)

    layout: str
    source: str
    synthetic: bool = False
    recipe: dict[str, Any] = {}
    stray_images: int = 0
    stray_folders: list[str] = []
    unread: list[str] = []
    remarks: list[str] = []


class PoseInfo(BaseModel):
    """A data set's poses, which lie in a `folder` of its edition. `walks` have some."""

    model_config = ConfigDict(frozen=True)

    folder: str
    source: str
    layout: str
    joints: tuple[str, ...]
    walks: int
    notes: list[str] = []


class Info(Origin):
    """A stored data set. `edition` names the folder of its files, which each add makes anew.

    Of its walks, `aligned_walks` came with no unaligned masks, and `colour_walks` have colour.
    `form` is None if the first release stored it. Read it through `forms.form_of`.
    """

    format: int = FORMAT
    edition: str
    form: str | None = None
    walks: int
    frames: int
    blank_frames: int
    empty_walks: int
    empty_sources: list[str] = []
    silhouettes: bool = True
    aligned_walks: int = 0
    colour_walks: int = 0
    poses: PoseInfo | None = None

    def notes(self) -> list[str]:
        """Return a sentence for each kind of thing in the source that the store lacks."""
        notes = []
        if self.blank_frames or self.empty_walks:
            such_as = f", such as {', '.join(self.empty_sources)}" if self.empty_sources else ""
            notes.append(
                f"Left out {counted(self.blank_frames, 'blank frame')} "
                f"and {counted(self.empty_walks, 'empty walk')}{such_as}."
            )
        if self.stray_images:
            notes.append(
                f"Left out {counted(self.stray_images, 'image')} outside the {self.layout} layout, "
                f"such as in {', '.join(self.stray_folders)}."
            )
        if 0 < self.colour_walks < self.walks:
            notes.append(
                f"There is no colour for {self.walks - self.colour_walks:,} of the walks. "
                "A model that reads rgb is skipped on a protocol that uses those."
            )
        return notes + self.unread + self.remarks + (self.poses.notes if self.poses else [])
