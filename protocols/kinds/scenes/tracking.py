"""Tracking: following each person through a clip."""

from collections.abc import Mapping
from typing import ClassVar

from ....harness.execution.model_runner import ModelRunner
from ....harness.metrics.scorecard import Scorecard
from ....harness.plugin.traits import Traits
from ....harness.results.misses import Miss, as_outcome
from ....harness.scenes import annotations
from ...dataset_view import DatasetView
from ...split import InapplicableError, Split
from ..misses import worst_probes
from .miss_pictures import MOST_SCENES, person_panels
from .scene_kind import SceneKind, require_tracker_method, tracks_of


class Tracking(SceneKind):
    """Scores a tracker by HOTA, MOTA and IDF1."""

    roles: ClassVar[tuple[str, ...]] = ("tracker",)
    trained_roles: ClassVar[tuple[str, ...]] = ("segmenter", "tracker")

    def roles_used(self, roles: Mapping[str, Traits]) -> list[str]:
        used = super().roles_used(roles)
        require_tracker_method(roles, "track")
        return used

    def evaluate(self, data: DatasetView, split: Split, model: ModelRunner) -> Scorecard:
        from ....harness.metrics.tracking.hota_mota_idf1 import score_tracking

        scene_split = self.test_scenes(data, split)
        items = scene_split.items[scene_split.items["frames"] > 1]
        if items.empty:
            raise InapplicableError("this data has only images, and tracking needs clips")
        found = tracks_of(model, scene_split, items)
        card = score_tracking(items, scene_split.truth, found)
        credit, misses = card.outcomes["credit"], []
        people = annotations.people(scene_split.truth[scene_split.truth["item"].isin(items.index)])
        names = people["item"].map(items["name"]).astype("str") + "/" + people["identity"]
        for place in worst_probes(credit, MOST_SCENES):
            name = str(card.outcomes["probe"][place])
            item, identity = people.loc[names == name, ["item", "identity"]].iloc[0]
            scene = person_panels(scene_split, int(item), identity, found)
            note = "Credit is the share of this person's frames that their one track covers."
            misses.append(Miss(name, "tracking", float(credit[place]), scene, note))
        card.outcomes |= as_outcome(misses)
        return card
