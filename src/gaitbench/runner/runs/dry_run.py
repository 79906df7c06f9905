"""Describing a job before it runs: the plan that is printed, and the rows of `--dry-run`."""

from typing import Any

from ...harness.execution.engine import Engine
from ...harness.execution.messages import Training
from ...harness.execution.model_runner import ModelRunner
from ...harness.plugin.traits import Description
from ...harness.plurals import counted
from ...harness.results.db.tables import Board
from ...harness.results.entries import title
from ...protocols.kinds.scenes.scene_kind import SceneKind
from ...protocols.kinds.walks.walk_kind import WalkKind
from ..planning import Job


def describe_inputs(description: Description) -> str:
    """Return a sentence for the plan's first line, if the submission reads walks."""
    inputs = [
        f"{name} of {traits.size[0]}x{traits.size[1]}" if name == "silhouettes" else name
        for role, traits in description.roles.items()
        if role in ("recognizer", "classifier")
        for name in traits.inputs
    ]
    return f" It reads {' and '.join(dict.fromkeys(inputs))}." if inputs else ""


def fitting_steps(job: Job) -> list[str]:
    """Return a phrase for each fit, such as "fit on 270 walks"."""
    steps = []
    for role, name in job.fitted_on.items():
        training, source = job.trainings[role], f" of {name}" if name != job.name else ""
        if isinstance(training, Training):
            steps.append(f"fit on {len(training.rows):,} walks{source}")
        else:
            steps.append(f"fit the {role} on {len(training.frames):,} frames{source}")
    return steps


def describe_job(job: Job, board: Board, seeds: int, *, audit: bool) -> str:
    """Return a job's line in the plan. With `audit`, the audit's warnings follow it."""
    steps = fitting_steps(job)
    kind, split = job.applied.protocol.kind, job.applied.split
    if isinstance(kind, SceneKind):
        count = len(kind.test_scenes(job.dataset, split).items)
        steps.append(f"test {counted(count, 'scene')}")
    else:
        subjects = job.applied.walks["subject"].iloc[split.test].nunique()
        steps.append(f"test {len(split.test):,} walks of {subjects:,} subjects")
    if seeds > 1:
        steps.append(f"{seeds} seeds")
    found = [f"\n    Audit: {text}" for text in job.applied.audit.warnings if audit]
    return f"  {title(board, job.name)}: {', '.join(steps)}." + "".join(found)


def preview(engine: Engine, job: Job, seed: int) -> dict[str, Any]:
    """Return a row that says how much of a job is cached.

    Outputs in scenes are not counted, since which are needed depends on the earlier ones.
    """
    fitted = all(engine.cached_fits(role, job.trainings, seed) is not None for role in job.roles)
    fit = ("cached" if fitted else "to do") if job.sources else "none"
    row = {"protocol": job.name, "seed": seed, "fit": fit, "outputs": None, "cached": None}
    if isinstance(kind := job.applied.protocol.kind, WalkKind):
        model = ModelRunner(engine, job.trainings, seed, job.name)
        _, requests = kind.requests(job.dataset, job.applied.split, model)
        counts = [model.cached(request) for request in requests]
        row["cached"], row["outputs"] = (int(sum(n)) for n in zip(*counts, strict=True))
    return row
