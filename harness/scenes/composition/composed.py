"""Scenes of several people, made from a seed and the walks of single ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, SupportsIndex

import numpy as np
import pandas as pd

from ...data.modalities.masks import MaskStore
from ...data.modalities.packed_masks import Patch
from ...data.packed_walk import PackedWalk
from ...errors import GaitbenchError
from ...hashing import fingerprint
from ...progress import Progress, silent
from .. import annotations
from ..masks import encode
from .clip import ComposedClip
from .grouping import ARRANGEMENTS, MINGLING, Group, UngroupedWalk, form_groups
from .placed_walkers import PlacedWalker, hidden_share, visible_parts
from .placement import Placement, place_walkers
from .seeded_random import SeededRandom
from .tracks import Everyone, restored_walk, track_patches
from .walk_geometry import WalkGeometry, measure

_MOST_WALKERS = 8


@dataclass(frozen=True, eq=False)
class _Scene:
    """The layout of one scene. Its lists go from the front to the back."""

    view: str
    arrangement: str
    rows: list[int]
    subjects: list[str]
    identities: list[str]
    placement: Placement
    look: str


class ComposedScenes:
    """`Scenes` that each show walks of different subjects from one view.

    Args:
        walks: A data set's walk table.
        masks: Its unaligned masks.
        rows: The walks to use, each in one scene. Their order doesn't matter.
        walkers: How many people a scene may have.
        arrangements: Any of `side-by-side`, `crossing`, `following` and `apart`. People who go
            opposite ways are `crossing`, unless they are to be kept apart.

    Attributes:
        left_out: The rows that are in no scene, because their view has no other subjects.
    """

    def __init__(
        self,
        walks: pd.DataFrame,
        masks: MaskStore,
        rows: Iterable[SupportsIndex],
        *,
        seed: int = 0,
        walkers: Sequence[int] = (2, 3),
        arrangements: Sequence[str] = MINGLING,
        progress: Progress = silent,
    ) -> None:
        _check(walkers, arrangements)
        chosen = sorted({int(row) for row in rows})
        masks.prepare(chosen)
        self._masks, self._seed = masks, int(seed)
        scenes: list[_Scene] = []
        self.left_out: list[int] = []
        done = 0
        for view, table in walks.iloc[chosen].assign(row=chosen).groupby("view"):
            progress("Composing scenes", done, len(chosen))
            scenes += self._compose_view(str(view), table, walkers, arrangements)
            done += len(table)
        progress("Composing scenes", done, len(chosen))
        if not scenes:
            raise GaitbenchError(
                f"No scene can be composed from these {len(chosen)} walks: no view has walks of "
                f"{min(walkers)} different subjects. Use more subjects, or fewer walkers a scene."
            )
        self._scenes = SeededRandom(self._seed, "order").shuffled(scenes)
        self.left_out.sort()

    @cached_property
    def items(self) -> pd.DataFrame:
        """A row for each scene. Beside what all `Scenes` have: `view`, `arrangement`, `walkers`."""
        return pd.DataFrame(
            {
                "name": f"scene-{item:05d}",
                "frames": (clip := self.clip(item)).frames,
                "height": clip.height,
                "width": clip.width,
                "digest": clip.digest,
                "view": scene.view,
                "arrangement": scene.arrangement,
                "walkers": len(scene.rows),
            }
            for item, scene in enumerate(self._scenes)
        )

    @cached_property
    def people(self) -> pd.DataFrame:
        """A row for each walker: `item`, `identity`, `subject`, `row`, `depth` and `occlusion`.

        `row` is the source walk, depth 0 is in front, and occlusion is the share of pixels hidden.
        """
        return pd.DataFrame(person for item in range(len(self)) for person in self._people(item))

    def __len__(self) -> int:
        return len(self._scenes)

    def clip(self, row: int) -> ComposedClip:
        scene = self._scene(row)
        placement = scene.placement
        placed_walkers = list(map(PlacedWalker, self._masks.packed(scene.rows), placement.shifts))
        shown = range(max(placed.masks.frames for placed in placed_walkers))
        return ComposedClip(placement.height, placement.width, scene.look, shown, placed_walkers)

    def truth(self, rows: Sequence[int]) -> pd.DataFrame:
        """Return each walker's visible mask in each frame where any of it shows."""
        return annotations.table(found for item in rows for found in self.instances(item))

    def instances(self, item: int, frames: Iterable[int] | None = None) -> Iterator[dict[str, Any]]:
        """Yield the rows of a scene's truth: in all of its frames, or in those given."""
        scene, clip = self._scene(item), self.clip(item)
        visible = visible_parts([placed.patches() for placed in clip.placed_walkers])
        people = sorted(zip(scene.identities, scene.subjects, visible, strict=True))
        for frame in clip.shown if frames is None else frames:
            for identity, subject, walk in people:
                if frame < len(walk) and (patch := walk[frame].trimmed()).pixels.size:
                    who = {"item": item, "frame": frame, "identity": identity, "subject": subject}
                    yield who | _outline(patch, clip.height, clip.width)

    def walk(
        self,
        item: int,
        identity: str,
        masks: Literal["whole", "visible"],
        height: int,
        everyone: Everyone = None,
    ) -> PackedWalk | None:
        """Return a walker's aligned walk, as if alone or as the others let it be seen.

        It is None if too little shows in every frame.
        """
        if masks not in ("whole", "visible"):
            raise GaitbenchError(f"There are no {masks!r} masks. Ask for 'whole' or 'visible'.")
        depth, stored = self._find(item, identity, height)
        if masks == "whole" or not (depth or everyone):
            return stored
        placed_walkers = self.clip(item).placed_walkers[: depth + 1]
        seen = visible_parts([placed.patches() for placed in placed_walkers])[depth]
        return restored_walk(
            placed_walkers[depth], stored, dict(enumerate(p.trimmed() for p in seen)), everyone
        )

    def track_walk(
        self, item: int, identity: str, track: pd.DataFrame, height: int, everyone: Everyone = None
    ) -> PackedWalk | None:
        """Return the aligned walk of a predicted track, which was matched to this walker."""
        depth, stored = self._find(item, identity, height)
        clip = self.clip(item)
        seen = dict(track_patches(track, clip.height, clip.width))
        return restored_walk(clip.placed_walkers[depth], stored, seen, everyone)

    def _compose_view(
        self, view: str, table: pd.DataFrame, sizes: Sequence[int], arrangements: Sequence[str]
    ) -> list[_Scene]:
        rows = table["row"].tolist()
        geometries = {row: measure(self._masks.packed([row])[0]) for row in rows}
        candidates = [
            UngroupedWalk(row, subject, geometries[row].heading)
            for row, subject in zip(rows, table["subject"], strict=True)
        ]
        rng = SeededRandom(self._seed, "groups", rows)
        groups, left_out = form_groups(candidates, sizes, arrangements, rng)
        self.left_out += [candidate.row for candidate in left_out]
        return [self._compose(view, group, geometries) for group in groups]

    def _compose(self, view: str, group: Group, geometries: dict[int, WalkGeometry]) -> _Scene:
        rows = [member.row for member in group.members]
        rng = SeededRandom(self._seed, "staging", rows)
        cast = [geometries[row] for row in rows]
        return _Scene(
            view=view,
            arrangement=group.arrangement,
            rows=rows,
            subjects=[member.subject for member in group.members],
            identities=rng.shuffled(str(number + 1) for number in range(len(rows))),
            placement=place_walkers(self._masks.packed(rows), cast, group.arrangement, rng),
            look=fingerprint(self._seed, "look", rows),
        )

    def _people(self, item: int) -> Iterator[dict[str, Any]]:
        scene = self._scenes[item]
        whole = [placed.patches() for placed in self.clip(item).placed_walkers]
        for depth, visible in enumerate(visible_parts(whole)):
            yield {
                "item": item,
                "identity": scene.identities[depth],
                "subject": scene.subjects[depth],
                "row": scene.rows[depth],
                "depth": depth,
                "occlusion": hidden_share(whole[depth], visible),
            }

    def _scene(self, item: int) -> _Scene:
        if not 0 <= item < len(self):
            raise GaitbenchError(f"There is no scene {item}. Give one from 0 to {len(self) - 1}.")
        return self._scenes[item]

    def _find(self, item: int, identity: str, height: int) -> tuple[int, PackedWalk]:
        """Return a walker's depth, and the walk as its data set stores it."""
        scene = self._scene(item)
        if identity not in scene.identities:
            raise GaitbenchError(
                f"Scene {item} has no walker {identity!r}. Give one of {sorted(scene.identities)}."
            )
        depth = scene.identities.index(identity)
        return depth, self._masks.aligned(scene.rows[depth], height)


def _outline(patch: Patch, height: int, width: int) -> dict[str, Any]:
    """Return the fields of an annotation that follow from a trimmed patch."""
    mask = np.zeros((height, width), bool, order="F")  # Run lengths go down the columns.
    mask[patch.window] = patch.pixels
    box = dict(zip(annotations.BOX, (patch.x, patch.y, *patch.pixels.shape[::-1]), strict=True))
    return {"mask": encode(mask), "area": np.count_nonzero(patch.pixels), **box}


def _check(walkers: Sequence[int], arrangements: Sequence[str]) -> None:
    counts = walkers if isinstance(walkers, Sequence) else ()
    if not counts or not all(isinstance(n, Integral) and 1 <= n <= _MOST_WALKERS for n in counts):
        raise GaitbenchError(
            f"A scene can't have {walkers!r} walkers. "
            f"List whole numbers from 1 to {_MOST_WALKERS}, such as (2, 3)."
        )
    if not arrangements or not set(arrangements) <= set(ARRANGEMENTS):
        raise GaitbenchError(
            f"Walkers can't be arranged as {arrangements!r}. "
            f"List any of: {', '.join(ARRANGEMENTS)}."
        )
