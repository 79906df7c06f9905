"""Saying what a job will do, before it is done."""

from typing import Any

from ..harness.execution.engine import Engine
from ..harness.execution.messages import Training
from ..harness.execution.model_runner import ModelRunner
from ..harness.plurals import counted
from ..harness.results.db.tables import Board
from ..harness.results.entries import title
from ..protocols.kinds.scenes.scene_kind import SceneKind
from ..protocols.kinds.walks.walk_kind import WalkKind
from .planning import Job


def fitting_steps(job: Job) -> list[str]:
    steps = []
    for role, training in job.trainings.items():
        lender = f" of {job.fitted_on[role]}" if job.fitted_on[role] != job.name else ""
        if isinstance(training, Training):
            steps.append(f"fit on {len(training.rows):,} walks{lender}")
        else:
            steps.append(f"fit the {role} on {len(training.frames):,} frames{lender}")
    return steps


def sentence(job: Job, board: Board, seeds: int, *, audit: bool) -> str:
    steps = fitting_steps(job)
    kind, split = job.applied.protocol.kind, job.applied.split
    if isinstance(kind, SceneKind):
        count = len(kind.test_scenes(job.material, split).items)
        steps.append(f"test {counted(count, 'scene')}")
    else:
        subjects = job.applied.walks["subject"].iloc[split.test].nunique()
        steps.append(f"test {len(split.test):,} walks of {subjects:,} subjects")
    steps += [f"{seeds} seeds"] * (seeds > 1)
    found = [f"\n    Audit: {text}" for text in job.applied.audit.warnings if audit]
    return f"  {title(board, job.name)}: {', '.join(steps)}." + "".join(found)


def preview(engine: Engine, job: Job, seed: int) -> dict[str, Any]:
    """Return what is cached. In scenes, what is asked depends on earlier answers, and is untold."""
    fitted = all(engine.cached_fits(role, job.trainings, seed) is not None for role in job.roles)
    fit = ("cached" if fitted else "to do") if job.trainings else "none"
    row = {"protocol": job.name, "seed": seed, "fit": fit, "outputs": None, "cached": None}
    if isinstance(kind := job.applied.protocol.kind, WalkKind):
        entrant = ModelRunner(engine, job.trainings, seed, job.name)
        _, requests = kind.requests(job.material, job.applied.split, entrant)
        counts = [entrant.cached(request) for request in requests]
        row["cached"], row["outputs"] = map(sum, zip(*counts, strict=True))
    return row
