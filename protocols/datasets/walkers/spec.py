"""The description of a set of walkers: which walks it has, and how they are filmed."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....harness.arrays import Floats, Pixels
from ....harness.data.modalities.packed_masks import Patch
from ....harness.errors import GaitbenchError
from .camera import Camera
from .parts import paint_parts
from .rendering import find_joints, render_silhouettes, set_up
from .solid import Solid

VERSION = 1  # Raise it with any change to the pixels, so that stores are made again.
CONDITIONS = ("nm", "bg", "cl")

Key = tuple[str, str, str, str]  # subject, condition, run, view


@dataclass(frozen=True)
class Walkers:
    """A synthetic data set. `Walkers()` is the built-in one.

    A walk depends on the seed, its key, `frames` and `height`, and not on what else the set has.
    """

    seed: int = 0
    subjects: int = 50
    views: tuple[int, ...] = tuple(range(0, 181, 18))  # degrees
    runs: tuple[int, ...] = (6, 2, 2)  # of nm, bg and cl
    frames: int = 34  # in a typical walk, at 25 a second
    height: int = 120  # of a frame, in pixels; its width is 4/3 of that

    def __post_init__(self) -> None:
        _check_whole("seed", self.seed, 0)
        _check_whole("subjects", self.subjects, 1)
        _check_whole("frames", self.frames, 1)
        _check_whole("height", self.height, 48, 960)
        for name, highest in (("views", 359), ("runs", 99)):
            # JSON brings tuples back as lists.
            object.__setattr__(self, name, _whole_numbers(name, getattr(self, name), highest))
        if not self.views or len(set(self.views)) < len(self.views):
            raise _refusal("views", self.views, "one or more different angles, such as (0, 90)")
        if len(self.runs) != len(CONDITIONS) or not any(self.runs):
            raise _refusal("runs", self.runs, "counts for nm, bg and cl, such as (6, 2, 0)")

    def keys(self) -> list[Key]:
        """List the walks. Rendering them in this order is fastest."""
        return [
            (f"{subject:03d}", condition, f"{run:02d}", f"{view:03d}")
            for subject in range(1, self.subjects + 1)
            for condition, runs in zip(CONDITIONS, self.runs, strict=True)
            for run in range(1, runs + 1)
            for view in self.views
        ]

    def render(self, key: Key) -> Pixels:
        """Return a walk's unaligned 0/255 silhouettes, [frames, height, width]."""
        return render_silhouettes(self.seed, *_parse(key), frames=self.frames, height=self.height)

    def poses(self, key: tuple[str, ...]) -> Floats:
        """Return what an estimator finds in a walk's frames, [frames, 17, (x, y, confidence)]."""
        return find_joints(self.seed, *_parse(key), frames=self.frames, height=self.height)

    def joints3d(self, key: tuple[str, ...]) -> Floats:
        """Return what a depth camera finds in a walk, [frames, 17, (x, y, z)] in metres."""
        return find_joints(
            self.seed, *_parse(key), frames=self.frames, height=self.height, in_3d=True
        )

    def paint_parts(self, key: tuple[str, ...], silhouettes: Sequence[Patch]) -> list[Patch]:
        """Return a walk's silhouettes with the true body part of each pixel, for colour scenes."""
        return paint_parts(*self.scene(key), silhouettes)

    def scene(self, key: tuple[str, ...]) -> tuple[Solid, Camera]:
        """Return the moving figure of a walk, and the camera that films it."""
        return set_up(self.seed, *_parse(key), frames=self.frames, height=self.height)


def _parse(key: tuple[str, ...]) -> tuple[int, str, int, int]:
    match key:
        case (str(subject), str(condition), str(run), str(view)) if condition in CONDITIONS and all(
            label.isdecimal() for label in (subject, run, view)
        ):
            return int(subject), condition, int(run), int(view)
    raise _refusal("key", key, "one from keys(), such as ('001', 'nm', '01', '090')")


def _check_whole(name: str, value: object, lowest: int, highest: int | None = None) -> None:
    if type(value) is not int or value < lowest or (highest is not None and value > highest):
        span = f"of {lowest} or more" if highest is None else f"from {lowest} to {highest}"
        raise _refusal(name, value, f"a whole number {span}")


def _whole_numbers(name: str, values: object, highest: int) -> tuple[int, ...]:
    if not isinstance(values, tuple | list | range):
        raise _refusal(name, values, "a list of whole numbers")
    for value in values:
        _check_whole(f"entry of {name}", value, 0, highest)
    return tuple(values)


def _refusal(name: str, value: object, wanted: str) -> GaitbenchError:
    return GaitbenchError(f"walkers: {value!r} won't do as the {name}. Give {wanted}.")


CASIA_B = Walkers(subjects=124, frames=82, height=240)
OU_MVLP = Walkers(
    subjects=10_307, views=(*range(0, 91, 15), *range(180, 271, 15)), runs=(2, 0, 0), frames=25
)
