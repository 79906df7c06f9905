"""Traces: the inputs that a model read, and the value of each."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from .places import Place

CHANGED = "changed during the run"
"""The value of an input that was seen with two values. It never matches in a replay."""

InputKind = Literal[
    "file",
    "own file",  # One that the model wrote and relies on later, such as a default config.
    "overwritten",  # One that the model read, and then wrote.
    "exists",
    "size",
    "modified",  # The time and the size of a file, for a model that asks for its status.
    "listing",
    "link",
    "variable",
    "environment",
    "library",
    "folder",  # The submission's folder itself.
]


class TracedInput(NamedTuple):
    """One input of a model. `name` is a variable, a library, or a listing's glob pattern."""

    kind: InputKind
    place: Place | None = None
    name: str = ""


class Observation(NamedTuple):
    """The value of an input, or None if it was absent, and how the model used it."""

    value: str | None
    identifies: bool = False
    """Whether it is part of the model's id. All inputs decide whether the cache is used."""
    opened: bool = False
    """Whether the model read the file. If not, it only named it."""
    outside_fit: bool = False
    """Whether it read the file at another time than during a fit."""
    binary: bool = False
    """Whether the file could hold weights."""
    optional: bool = False
    """Whether it is another place that a path may have meant. It counts only if it exists."""

    def joined(self, other: "Observation") -> "Observation":
        return Observation(
            self.value if self.value == other.value else CHANGED,
            self.identifies or other.identifies,
            self.opened or other.opened,
            self.outside_fit or other.outside_fit,
            self.binary or other.binary,
            self.optional and other.optional,
        )


@dataclass
class Trace:
    """The inputs of a fit or of some outputs. `update` adds one trace to another."""

    inputs: dict[TracedInput, Observation] = field(default_factory=dict)
    written: dict[Place, str | None] = field(default_factory=dict)
    """The paths that the model wrote. A file that only a fit wrote has its hash here."""
    untraced: set[str] = field(default_factory=set)
    """What the user's code did that can't be traced, such as "train.py:7 runs a program"."""

    @classmethod
    def joined(cls, traces: Iterable["Trace"]) -> "Trace":
        whole = cls()
        for trace in traces:
            whole.update(trace)
        return whole

    def update(self, other: "Trace") -> "Trace":
        """Add another trace to this one, and return what was new in it."""
        new = Trace(untraced=other.untraced - self.untraced)
        for key, seen in other.inputs.items():
            if (before := self.inputs.get(key)) is None:
                new.inputs[key] = seen
            elif before != seen:
                if key.kind in ("listing", "library", "environment"):
                    # The model may have added files since, and nodes may differ.
                    seen = seen._replace(value=before.value)
                if (joined := before.joined(seen)) != before:
                    new.inputs[key] = joined
        for place, digest in other.written.items():
            if place not in self.written or (digest and digest != self.written[place]):
                new.written[place] = digest
        self.inputs |= new.inputs
        self.written |= new.written
        self.untraced |= new.untraced
        return new

    def __bool__(self) -> bool:
        return bool(self.inputs or self.written or self.untraced)

    def read(self) -> Iterator[tuple[TracedInput, Observation]]:
        """Yield the inputs, without the files that the model wrote before it read them."""
        for key, seen in self.inputs.items():
            if key.kind == "listing":
                yield key, seen._replace(value=self.without_written(key, seen.value))
            elif key.kind == "own file":
                if seen.value != CHANGED:  # If it was written again, it is a log or a counter.
                    yield key, seen
            elif key.kind == "overwritten" or key.place not in self.written:
                yield key, seen

    def corrections(self, later: "Trace") -> "Trace":
        """Return what the use of a fitted model shows about the trace of its fit.

        A file that the fit only named and the model then wrote is no input. A file that the fit
        wrote and the model then read is part of the fitted model.
        """
        found = Trace()
        for key, seen in self.inputs.items():
            if key.place in later.written and key.place not in self.written and not seen.opened:
                found.written[key.place] = None
        for place, digest in self.written.items():
            read = later.inputs.get(TracedInput("file", place))
            if digest and read and read.outside_fit and not read.optional:
                found.inputs[TracedInput("own file", place)] = Observation(digest)
        return found

    def without_written(self, listing: TracedInput, names: str | None) -> str:
        """Return a listing's names, one on each line, less those that the model wrote."""
        assert listing.place
        anchor, folder = listing.place
        return "\n".join(
            name
            for name in (names or "").split("\n")
            if Place(anchor, os.path.normpath(f"{folder}/{name}")) not in self.written
        )

    def overwritten(self) -> set[str]:
        """Return the names of the files that the model read and then wrote."""
        return {
            Path(key.place.path).name
            for key, seen in self.inputs.items()
            if key.kind == "overwritten" and key.place and seen.opened
        }

    def changed_inputs(self) -> list[str]:
        """Return the files and variables that the model read with two different contents."""
        return sorted(
            key.place.path if key.place else f"The variable {key.name}"
            for key, seen in self.inputs.items()
            if seen.value == CHANGED and key.place not in self.written
            # A program that the model runs may rewrite a file, unseen.
            if (key.kind == "file" and seen.opened and not self.untraced) or key.kind == "variable"
        )
