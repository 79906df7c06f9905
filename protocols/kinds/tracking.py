"""Tracking: following each person through a clip."""

from collections.abc import Mapping
from typing import ClassVar

from ...harness.execution.entrant import Entrant
from ...harness.metrics.scorecard import Scorecard
from ...harness.plugin.traits import Traits
from ..material import Material
from ..split import InapplicableError, Split
from .scene_kind import SceneKind, require, tracks_of


class Tracking(SceneKind):
    roles: ClassVar[tuple[str, ...]] = ("tracker",)
    trains: ClassVar[tuple[str, ...]] = ("segmenter", "tracker")

    def cast(self, roles: Mapping[str, Traits]) -> list[str]:
        cast = super().cast(roles)
        require(roles, "track")
        return cast

    def evaluate(self, material: Material, split: Split, entrant: Entrant) -> Scorecard:
        from ...harness.metrics.tracking import score_tracking

        staged = self.tested(material, split)
        items = staged.items[staged.items["frames"] > 1]
        if items.empty:
            raise InapplicableError("this data has only images, and tracking needs clips")
        return score_tracking(items, staged.truth, tracks_of(entrant, staged, items))
