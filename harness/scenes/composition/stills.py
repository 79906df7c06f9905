"""Single frames of composed scenes, as a set of images to segment."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from numbers import Integral
from typing import TYPE_CHECKING

import pandas as pd

from ...errors import GaitbenchError
from .. import annotations
from ..pictures import evenly_spaced
from .clip import ComposedClip

if TYPE_CHECKING:
    from .composed import ComposedScenes


class Stills:
    """`Scenes` of one frame each. A scene with fewer frames than are asked for gives them all."""

    def __init__(self, scenes: "ComposedScenes", per_scene: int) -> None:
        if not isinstance(per_scene, Integral) or per_scene < 1:
            raise GaitbenchError(f"Can't take {per_scene!r} stills of a scene. Ask for 1 or more.")
        self._scenes: ComposedScenes = scenes
        self._taken: list[tuple[int, int]] = [
            (item, frame)
            for item, frames in enumerate(scenes.items["frames"].tolist())
            for frame in evenly_spaced(frames, per_scene)
        ]

    @cached_property
    def items(self) -> pd.DataFrame:
        """Each one's scene's labels, with that scene's name as `scene`, to sample by."""
        scenes = self._scenes.items.iloc[[item for item, _ in self._taken]].reset_index(drop=True)
        return scenes.assign(
            scene=scenes["name"],
            name=scenes["name"] + [f"-{frame:04d}" for _, frame in self._taken],
            frames=1,
            digest=[self.clip(row).digest for row in range(len(scenes))],
        )

    def clip(self, row: int) -> ComposedClip:
        item, frame = self._taken[row]
        return replace(self._scenes.clip(item), shown=(frame,))

    def truth(self, rows: Sequence[int]) -> pd.DataFrame:
        found = []
        for item, of_scene in groupby(rows, key=lambda row: self._taken[row][0]):
            row_of = {self._taken[row][1]: row for row in of_scene}
            found += [
                instance | {"item": row_of[instance["frame"]], "frame": 0}
                for instance in self._scenes.instances(item, row_of)
            ]
        return annotations.table(found)
