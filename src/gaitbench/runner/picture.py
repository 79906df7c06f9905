"""A scene with its truth, and what a submission found in it, as an image or a video."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..harness.errors import GaitbenchError
from ..harness.execution.backends import single_engine
from ..harness.execution.model_runner import ModelRunner
from ..harness.files.output_files import check_replaceable, replacing
from ..harness.plugin.source import Source
from ..harness.scenes.drawing.pictures import write_picture
from ..protocols.kinds.scenes.scene_kind import SceneKind, segmentation_request, tracks_of
from ..protocols.protocol import one_protocol
from ..protocols.scene_split import SceneSplit
from ..protocols.split import InapplicableError
from ..terminal import Terminal
from .built_ins import locate
from .planning import Planner
from .request import listed


def picture(
    protocol: str,
    file: str | Path,
    *,
    scene: int = 0,
    frame: int | None = None,
    submission: str | Path | None = None,
    parameters: Mapping[str, Any] | None = None,
    train_on: str | Sequence[str] = (),
    workers: int = 0,
    quiet: bool = False,
) -> Path:
    """Draw one of a protocol's test scenes into a .png, .jpg, .mp4 or .avi, and return its path."""
    chosen, path = one_protocol(protocol), Path(file).expanduser()
    if not isinstance(chosen.kind, SceneKind):
        raise GaitbenchError(f"{chosen.name} has no scenes. Try {chosen.dataset}/tracking.")
    check_replaceable(path)
    with Terminal(quiet=quiet) as terminal:
        planner = Planner(terminal).lending(listed(train_on))
        material = planner.material(chosen.dataset)
        try:
            staged = chosen.kind.test_scenes(material, planner.apply(chosen).split)
            if not 0 <= scene < len(staged.items):
                raise GaitbenchError(f"{chosen.name} has the scenes 0 to {len(staged.items) - 1}.")
            items, found = staged.items.iloc[[scene]], None
            marks = ["synthetic"] * material.synthetic + ["composed"] * material.composed
            caption = ", ".join([chosen.name, items["name"].iloc[0], *marks])
            if submission is not None:
                source = Source.read(locate(submission), dict(parameters or {}))
                with single_engine(source, workers, planner.walks, terminal) as engine:
                    job = planner.job(chosen, engine.description)
                    entrant = ModelRunner(engine, job.trainings, 0, chosen.name)
                    found = _predictions(entrant, job.roles, staged, items)
        except InapplicableError as error:
            raise GaitbenchError(f"Can't draw {chosen.name}: {error}.") from None
    (item,) = items.index
    clip, truth = staged.scenes.clip(item), staged.scenes.truth([item])
    with replacing(path):
        write_picture(path, clip, truth, found, frame=frame, caption=caption)
    return path


def _predictions(
    entrant: ModelRunner, roles: list[str], staged: SceneSplit, items: pd.DataFrame
) -> pd.DataFrame:
    from ..harness.metrics.detection.average_precision import CONFIDENT

    if "tracker" in roles and "track" in entrant.roles["tracker"].methods:
        return tracks_of(entrant, staged, items)
    if "segmenter" not in roles:
        raise InapplicableError("the file has no tracker or segmenter to find people with")
    found = entrant.detections(
        segmentation_request(staged, items.drop(columns="annotated", errors="ignore")),
        items.index.tolist(),
    )
    return found[found["score"] >= CONFIDENT]
