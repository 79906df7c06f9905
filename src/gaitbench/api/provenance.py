"""What is stored beside a score, so that it can be traced, redone and ranked with its like."""

import math
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..harness.execution.engine import Answer, Engine, portable
from ..harness.execution.fitting import Curves, Fit
from ..harness.execution.inputs import ClipInputs, WalkInputs
from ..harness.hashing import fingerprint
from ..harness.plugin.dependencies import WEIGHTS, file_digest
from ..harness.plugin.traits import Description
from ..harness.plurals import counted
from ..harness.results.equality import summarise_outputs
from ..harness.results.tables import Submission
from .planning import Job

LARGEST_SOURCE = 2**20

Answers = dict[str, Answer]
"""Each role's first answer."""


def submission_row(
    engine: Engine, job: Job, answers: Answers, options: dict[str, Any]
) -> Submission:
    source, description = engine.source, engine.description
    files = description.files | {
        p: d for answer in answers.values() for p, d in answer.files.items()
    }
    folder, traits = source.path.parent, description.roles[job.roles[0]]
    named, parameters = portable(files, folder), description.parameters | options
    sources = {source.path.name: source.code.decode(errors="replace")}
    for path in map(Path, files):
        beside = path.suffix == ".py" and path.is_relative_to(folder) and path != source.path
        if (
            beside
            and file_digest(path) == files[str(path)]
            and path.stat().st_size < LARGEST_SOURCE
        ):
            sources[path.relative_to(folder).as_posix()] = path.read_text("utf-8", "replace")
    model_id = fingerprint(traits.name, named, parameters)
    training_id = engine.training_key(job.trainings) if job.trainings else None
    return Submission(
        id=fingerprint(model_id, training_id),
        model_id=model_id,
        training_id=training_id,
        identity={},
        name=traits.name,
        paper=traits.paper,
        parameters=parameters,
        sources=sources,
        files=dict(named),
    )


def weights_digest(answers: Answers) -> str | None:
    """Return a hash of what one seed's fits made, or None if there are none."""
    fits = _fits(answers)
    return fingerprint({role: fit.digest() for role, fit in fits.items()}) if fits else None


def output_summary(answers: Answers) -> list[float] | None:
    """Return the summary of the first outputs for walks, or None if there are only clips."""
    for answer in answers.values():
        if isinstance(answer.inputs, WalkInputs):
            cache = answer.cache
            return summarise_outputs(cache.values(), cache.positions(answer.inputs.keys))
    return None


def training_text(job: Job, description: Description, answers: Answers) -> str:
    """Say what the model has seen, as far as is known."""
    parts = [f"fitted on {name}" for name in dict.fromkeys(job.fitted_on.values())]
    roles = [description.roles[role] for role in job.roles]
    if declared := [name for traits in roles for name in traits.trained_on or ()]:
        parts.append(declared_text(tuple(dict.fromkeys(declared))))
    for role, answer in answers.items():
        if all(description.roles[used].trained_on is None for used in description.needed(role)):
            loaded = any(Path(path).suffix in WEIGHTS for path in answer.files)
            hub = answer.status.libraries.keys() & {"timm", "transformers", "huggingface_hub"}
            if ((loaded or hub) and not declared) or (answer.status.parameters and not answer.fits):
                return "; ".join([*parts, declared_text(())])
    return "; ".join(parts) or "no training"


def declared_text(trained_on: tuple[str, ...]) -> str:
    return f"trained on {', '.join(trained_on)}" if trained_on else "training data undeclared"


def cost(description: Description, answers: Answers, threads: int | None) -> dict[str, Any]:
    fits = _fits(answers)
    figures: dict[str, Any] = {
        "parameters": sum(answer.status.parameters or 0 for answer in answers.values()) or None,
        "inputs": sorted({name for role in answers for name in description.roles[role].inputs}),
        "training_seconds": sum(fit.seconds for fit in fits.values()) if fits else None,
    }
    for role, answer in answers.items():
        form, inputs = answer.form, answer.inputs
        if isinstance(inputs, ClipInputs):
            figures["seconds_a_frame"] = answer.seconds() / inputs.frames
        else:
            figures["flops_a_walk"] = form.flops
            figures["seconds_a_walk"] = answer.seconds() / len(inputs.keys)
        if role == "recognizer":
            figures |= {
                "embedding_shape": list(form.shape),
                "embedding_size": math.prod(form.shape),
            }
        figures["hardware"], figures["precision"] = form.hardware, description.roles[role].precision
        if threads and answer.status.device == "cpu":
            figures["hardware"] += f", {counted(threads, 'thread')}"
    return {name: figure for name, figure in figures.items() if figure is not None}


def curves(answers: Answers) -> Curves:
    fits = _fits(answers)
    return {
        f"{role} {name}" if len(fits) > 1 else name: points
        for role, fit in fits.items()
        for name, points in fit.curves.items()
    }


def versions(*libraries: dict[str, str]) -> dict[str, str]:
    return {"gaitbench": version("gaitbench")} | {
        k: v for each in libraries for k, v in each.items()
    }


def _fits(answers: Answers) -> dict[str, Fit]:
    return {role: fit for answer in answers.values() for role, fit in answer.fits.items()}
