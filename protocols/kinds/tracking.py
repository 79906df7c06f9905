"""Tracking: following each person through a clip."""

from collections.abc import Mapping
from typing import ClassVar

from ...harness.execution.model_runner import ModelRunner
from ...harness.metrics.scorecard import Scorecard
from ...harness.plugin.traits import Traits
from ...harness.results.misses import Miss, as_outcome
from ...harness.scenes import annotations
from ..dataset_view import DatasetView
from ..split import InapplicableError, Split
from .missed_scenes import MOST_SCENES, scene_panel
from .missed_walks import worst
from .scene_kind import SceneKind, require, tracks_of


class Tracking(SceneKind):
    roles: ClassVar[tuple[str, ...]] = ("tracker",)
    trains: ClassVar[tuple[str, ...]] = ("segmenter", "tracker")

    def cast(self, roles: Mapping[str, Traits]) -> list[str]:
        cast = super().cast(roles)
        require(roles, "track")
        return cast

    def evaluate(self, material: DatasetView, split: Split, entrant: ModelRunner) -> Scorecard:
        from ...harness.metrics.tracking.hota_mota_idf1 import score_tracking

        staged = self.tested(material, split)
        items = staged.items[staged.items["frames"] > 1]
        if items.empty:
            raise InapplicableError("this data has only images, and tracking needs clips")
        found = tracks_of(entrant, staged, items)
        card = score_tracking(items, staged.truth, found)
        credit, misses = card.outcomes["credit"], []
        people = annotations.people(staged.truth[staged.truth["item"].isin(items.index)])
        names = people["item"].map(items["name"]).astype("str") + "/" + people["identity"]
        for place in worst(credit, MOST_SCENES):
            name = str(card.outcomes["probe"][place])
            own = people[names == name]
            # In a long clip, a sheet of a few frames would seldom show this person.
            long = own["item"].map(items["frames"]).iloc[0] > 2 * len(own)
            frame = int(own["frame"].iloc[len(own) // 2]) if long else None
            scene = scene_panel(staged, int(own["item"].iloc[0]), found, frame)
            note = "Credit is the share of this person's frames that their one track covers."
            misses.append(Miss(name, "tracking", float(credit[place]), [scene], note))
        card.outcomes |= as_outcome(misses)
        return card
