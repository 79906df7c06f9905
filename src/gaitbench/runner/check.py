"""The preflight alone."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..harness.execution.backends import single_engine
from ..harness.execution.messages import AnyTraining, ClipRequest, Request, Training
from ..harness.plugin.source import Source
from ..harness.plugin.traits import Traits
from ..protocols.dataset_view import DatasetView
from ..protocols.kinds.kind import encode_labels
from ..protocols.kinds.scenes.scene_kind import clip_request, frame_examples, segmentation_request
from ..protocols.kinds.scenes.segmentation import Segmentation
from ..protocols.protocol import BUILT_IN_DATA
from ..terminal import Terminal
from .built_ins import locate
from .planning import Planner

SUBJECTS, WALKS_EACH, SCENES, FRAMES = 8, 8, 6, 4
_SCENE_ROLES = ("segmenter", "tracker")


def check(
    submission: str | Path,
    *,
    parameters: Mapping[str, Any] | None = None,
    workers: int = 1,
    quiet: bool = False,
) -> pd.DataFrame:
    """Try a submission on a few inputs, after fitting it on a few more. Nothing is stored.

    Return a row for each check that it passed, or raise GaitbenchError with what is wrong.
    """
    source = Source.read(locate(submission), dict(parameters or {}))
    rows = []
    terminal = Terminal(quiet=quiet)
    planner = Planner(terminal)
    with terminal, single_engine(source, workers, planner.walks, terminal) as engine:
        trainings: dict[str, AnyTraining] = {}
        for role, traits in engine.description.roles.items():
            added = (planner.material(protocol.dataset) for protocol in planner.choose([]))
            usable = (material for material in added if material.composed or role in _SCENE_ROLES)
            suitable = (material for material in usable if material.has(traits.inputs))
            material = next(suitable, None) or planner.material(BUILT_IN_DATA)
            trial = _in_scenes if role in _SCENE_ROLES else _on_walks
            for request, training in trial(material, role, traits):
                trainings |= {role: training} if traits.fits else {}
                shape = engine.check(request, trainings).shape
                rows.append([traits.name, role, material.name, shape, traits.precision])
    return pd.DataFrame(rows, columns=["submission", "role", "data", "shape", "precision"])


def _on_walks(
    material: DatasetView, role: str, traits: Traits
) -> Iterator[tuple[Request, Training]]:
    walks = material.table("walk")
    few = walks[walks["subject"].isin(walks["subject"].unique()[:SUBJECTS])]
    few = few.sample(frac=1, random_state=0).groupby("subject").head(WALKS_EACH).sort_index()
    training = Training(material.name, few.index.to_numpy(), *encode_labels(few["subject"]))
    yield Request(role, None, material.name, np.arange(len(walks))), training


def _in_scenes(
    material: DatasetView, role: str, traits: Traits
) -> Iterator[tuple[ClipRequest, AnyTraining]]:
    table, kind = material.table("scene"), Segmentation(kind="segmentation", frames_per_scene=2)
    if material.composed:
        table = table[table["view"] == table["view"].mode()[0]].drop_duplicates("subject")
    staged = kind.scenes_of(material, table.index.to_numpy()[:SCENES])
    items = kind.annotated_items(material, staged)
    examples = frame_examples(staged, items)
    peopled = [example for example in examples.frames if len(example[1].boxes)]
    training = replace(examples, frames=peopled[:FRAMES])
    if role == "segmenter":
        yield segmentation_request(staged, items), training
    if "track" in traits.methods:
        yield clip_request(role, staged, items), training
    if "describe" in traits.methods:
        from ..protocols.kinds.scenes.reid import crops_of, description_request

        yield description_request(staged, crops_of(staged.truth, 1)), training
