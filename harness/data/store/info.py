"""What is known about a data set as a whole."""

from itertools import chain
from typing import Any

from pydantic import BaseModel, ConfigDict

from ...files.bad_files import MOST_LISTED, listed
from ...plurals import counted
from ..recordings import MaskOptions

SILHOUETTES = "silhouettes"
"""The input that a model reads by default, and that a `PackedWalk` holds itself."""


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
        masks: The options with which its masks were read.
        form: The form of its silhouettes, if its layout has one of its own.
        population: The published data set whose people it may show, if its layout doesn't say.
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
    masks: MaskOptions = MaskOptions()
    form: str | None = None
    population: str | None = None


class InputInfo(BaseModel):
    """An input that was stored when it was added, other than the silhouettes.

    Attributes:
        folder: The name of the folder of its blocks.
        source: The path that it was added from.
        walks: How many walks have it.
        constants: The values of its modality's `constants`.
        notes: Sentences on how it was read.
    """

    model_config = ConfigDict(frozen=True)

    folder: str
    source: str
    walks: int
    constants: dict[str, Any] = {}
    notes: list[str] = []


class Info(Origin):
    """A stored data set, as its `info.json` describes it.

    Attributes:
        format: The store's version, which `old_store.format_of` chooses when it is written.
        edition: The name of the folder of its files. Each `data add` makes a new edition.
        form: None if the first release stored it. Read it through `forms.form_of`.
        left_out: A message for each bad file or row that was skipped, with its walk or scene. If
            there is any, this is a partial copy.
        left_out_of_inputs: The same for each input that was joined later. Those walks are kept.
        main_input: The input that every walk has. The walk table counts and hashes its frames.
        aligned_walks: How many walks came aligned, and so have no unaligned masks.
        colour_walks: How many walks have colour frames at their source.
        inputs: The stored inputs other than silhouettes, by name.
    """

    format: int = 1
    edition: str
    left_out: list[str] = []
    left_out_of_inputs: dict[str, list[str]] = {}
    walks: int
    frames: int
    blank_frames: int
    empty_walks: int
    empty_sources: list[str] = []
    silhouettes: bool = True
    aligned_walks: int = 0
    colour_walks: int = 0
    main_input: str = SILHOUETTES
    inputs: dict[str, InputInfo] = {}

    def bad_files(self) -> list[str]:
        """Return a message for each file or row that was skipped, of any input."""
        return [*self.left_out, *chain.from_iterable(self.left_out_of_inputs.values())]

    def notes(self) -> list[str]:
        """Return a sentence for each kind of thing in the source that the store lacks."""
        notes = []
        if bad := self.bad_files():
            partial = ", so this is a partial copy, on boards of its own" if self.left_out else ""
            more = ["The data set's info.json lists the rest."] if len(bad) > MOST_LISTED else []
            count = counted(len(bad), "bad file or row", "bad files or rows")
            notes.append(f"Left out {count}{partial}:{listed(bad[:MOST_LISTED] + more)}")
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
        notes += self.unread + self.remarks
        return notes + [note for stored in self.inputs.values() for note in stored.notes]
