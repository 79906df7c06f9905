"""Running only the preflight: a fit on a few inputs, and a trial on a few more."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..harness.execution.backends import single_engine
from ..harness.execution.messages import AnyTraining, ClipRequest, Request, Training
from ..harness.observer import Observer
from ..harness.plugin.traits import Traits
from ..harness.sandbox.pool import SandboxBackend
from ..harness.sandbox.settings import Sandbox
from ..protocols.dataset_view import DatasetView
from ..protocols.kinds.kind import encode_labels
from ..protocols.kinds.scenes.scene_kind import clip_request, frame_examples, segmentation_request
from ..protocols.kinds.scenes.segmentation import Segmentation
from ..protocols.protocol import BUILT_IN_DATA
from .built_ins import Submitted, read_source
from .planning import Planner

SUBJECTS, WALKS_EACH, SCENES, FRAMES = 8, 8, 6, 4
_SCENE_ROLES = ("segmenter", "tracker")


def check_submission(
    submission: Submitted,
    parameters: Mapping[str, Any],
    workers: int,
    observer: Observer,
    *,
    optimise: bool,
    sandbox: Sandbox | None = None,
) -> pd.DataFrame:
    """Run the preflight on each class of a submission, and return a row for each that passed."""
    source = read_source(submission, parameters)
    rows = []
    planner = Planner(observer)
    backend = SandboxBackend(sandbox) if sandbox else None
    with single_engine(
        source, workers, planner.walks, observer, optimise=optimise, backend=backend
    ) as engine:
        trainings: dict[str, AnyTraining] = {}
        for role, traits in engine.description.roles.items():
            added = (planner.dataset(protocol.dataset) for protocol in planner.choose([]))
            usable = (dataset for dataset in added if dataset.composed or role in _SCENE_ROLES)
            suitable = (dataset for dataset in usable if dataset.has(traits.inputs))
            dataset = next(suitable, None) or planner.dataset(BUILT_IN_DATA)
            trial = _in_scenes if role in _SCENE_ROLES else _on_walks
            for request, training in trial(dataset, role, traits):
                trainings |= {role: training} if traits.fits else {}
                shape = engine.check(request, trainings).shape
                rows.append([traits.name, role, dataset.name, shape, traits.precision])
    return pd.DataFrame(rows, columns=["submission", "role", "data", "shape", "precision"])


def _on_walks(
    dataset: DatasetView, role: str, traits: Traits
) -> Iterator[tuple[Request, Training]]:
    walks = dataset.table("walk")
    few = walks[walks["subject"].isin(walks["subject"].unique()[:SUBJECTS])]
    few = few.sample(frac=1, random_state=0).groupby("subject").head(WALKS_EACH).sort_index()
    training = Training(dataset.name, few.index.to_numpy(), *encode_labels(few["subject"]))
    yield Request(role, None, dataset.name, np.arange(len(walks))), training


def _in_scenes(
    dataset: DatasetView, role: str, traits: Traits
) -> Iterator[tuple[ClipRequest, AnyTraining]]:
    table, kind = dataset.table("scene"), Segmentation(kind="segmentation", frames_per_scene=2)
    if dataset.composed:
        table = table[table["view"] == table["view"].mode()[0]].drop_duplicates("subject")
    scenes = kind.scenes_of(dataset, table.index.to_numpy()[:SCENES])
    items = kind.annotated_items(dataset, scenes)
    examples = frame_examples(scenes, items)
    with_people = [example for example in examples.frames if len(example[1].boxes)]
    training = replace(examples, frames=with_people[:FRAMES])
    if role == "segmenter":
        yield segmentation_request(scenes, items), training
    if "track" in traits.methods:
        yield clip_request(role, scenes, items), training
    if "describe" in traits.methods:
        from ..protocols.kinds.scenes.reid import crops_of, description_request

        yield description_request(scenes, crops_of(scenes.truth, 1)), training
