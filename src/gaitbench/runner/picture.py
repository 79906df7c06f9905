"""Drawing a scene, with its annotations and a submission's predictions, as an image or a video."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..harness.errors import GaitbenchError
from ..harness.execution.backends import single_engine
from ..harness.execution.model_runner import ModelRunner
from ..harness.files.output_files import check_replaceable, replacing
from ..harness.observer import Observer
from ..harness.scenes.drawing.pictures import write_picture
from ..protocols.kinds.scenes.scene_kind import SceneKind, segmentation_request, tracks_of
from ..protocols.protocol import one_protocol
from ..protocols.scene_split import SceneSplit
from ..protocols.split import InapplicableError
from .built_ins import Submitted, read_source
from .planning import Planner


def draw_scene(
    protocol: str,
    file: str | Path,
    observer: Observer,
    *,
    scene: int,
    frame: int | None,
    submission: Submitted | None,
    parameters: Mapping[str, Any],
    train_on: Sequence[str],
    workers: int,
) -> Path:
    """Draw one of a protocol's test scenes into a file, and return its path."""
    chosen, path = one_protocol(protocol), Path(file).expanduser()
    if not isinstance(chosen.kind, SceneKind):
        raise GaitbenchError(f"{chosen.name} has no scenes. Try {chosen.dataset}/tracking.")
    check_replaceable(path)
    planner = Planner(observer).with_train_on(train_on)
    dataset = planner.dataset(chosen.dataset)
    try:
        tested = chosen.kind.test_scenes(dataset, planner.apply(chosen).split)
        if not 0 <= scene < len(tested.items):
            raise GaitbenchError(f"{chosen.name} has the scenes 0 to {len(tested.items) - 1}.")
        items, found = tested.items.iloc[[scene]], None
        marks = [mark for mark in ("synthetic", "composed") if getattr(dataset, mark)]
        caption = ", ".join([chosen.name, items["name"].iloc[0], *marks])
        if submission is not None:
            source = read_source(submission, parameters)
            with single_engine(source, workers, planner.walks, observer) as engine:
                job = planner.job(chosen, engine.description)
                model = ModelRunner(engine, job.trainings, 0, chosen.name)
                found = _predictions(model, job.roles, tested, items)
    except InapplicableError as error:
        raise GaitbenchError(f"Can't draw {chosen.name}: {error}.") from None
    (item,) = items.index
    clip, truth = tested.scenes.clip(item), tested.scenes.truth([item])
    with replacing(path):
        write_picture(path, clip, truth, found, frame=frame, caption=caption)
    return path


def _predictions(
    model: ModelRunner, roles: list[str], tested: SceneSplit, items: pd.DataFrame
) -> pd.DataFrame:
    from ..harness.metrics.detection.average_precision import CONFIDENT

    if "tracker" in roles and "track" in model.roles["tracker"].methods:
        return tracks_of(model, tested, items)
    if "segmenter" not in roles:
        raise InapplicableError("the file has no tracker or segmenter to find people with")
    found = model.detections(
        segmentation_request(tested, items.drop(columns="annotated", errors="ignore")),
        items.index.tolist(),
    )
    return found[found["score"] >= CONFIDENT]
