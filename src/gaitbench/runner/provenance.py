"""What is stored beside a score, such as the model's identity, its training data and its cost."""

import math
import platform
from importlib.metadata import version
from typing import Any

from ..harness.execution.engine import Answer, Engine
from ..harness.execution.fit import Curves, Fit
from ..harness.execution.inputs import ClipInputs, WalkInputs
from ..harness.hashing import fingerprint
from ..harness.identity.libraries import BUILT_INS
from ..harness.plugin.traits import Description
from ..harness.results.db.tables import Submission
from ..harness.results.entries import FRAMES
from ..harness.results.equality import summarise_outputs
from ..harness.results.training import TrainingHistory
from .planning import Job

Answers = dict[str, Answer]
"""Each role's first answer."""


def submission_row(
    engine: Engine, job: Job, answers: Answers, options: dict[str, Any]
) -> Submission:
    """Return the row that identifies a trained model: its code, parameters and training data."""
    model, traits = engine.identity(answers.values()), engine.description.roles[job.roles[0]]
    model_id = fingerprint(traits.name, model.untrained_id, options)
    training_id = engine.training_key(job.trainings) if job.sources else None
    return Submission(
        id=fingerprint(model_id, training_id),
        model_id=model_id,
        training_id=training_id,
        identity=model.record() | {"built_in": engine.source.path.is_relative_to(BUILT_INS)},
        name=traits.name,
        paper=traits.paper,
        parameters=engine.description.parameters | options,
        sources=engine.sources(answers.values()),
        files=model.files,
    )


def weights_digest(answers: Answers) -> str | None:
    """Return a hash of what one seed's fits made, or None if there are none."""
    fitted = fits(answers)
    return fingerprint({role: fit.digest for role, fit in fitted.items()}) if fitted else None


def output_summary(answers: Answers) -> list[float] | None:
    """Return the summary of the first outputs for walks, or None if there are only clips."""
    for answer in answers.values():
        if isinstance(answer.inputs, WalkInputs):
            cache = answer.cache
            return summarise_outputs(cache.values(), cache.positions(answer.inputs.keys))
    return None


def training_history(job: Job, engine: Engine, answers: Answers) -> TrainingHistory:
    """Return what the model has seen, as far as is known."""
    roles = engine.description.roles
    declared = [name for role in job.roles for name in roles[role].trained_on or ()]
    history = TrainingHistory(
        fitted_on=tuple(dict.fromkeys(job.fitted_on.values())),
        trained_on=tuple(dict.fromkeys(declared)),
        undeclared=has_undeclared_weights(engine, answers, loaded=bool(job.weights)),
    )
    return job.weights.card.seen(job.roles).added_to(history) if job.weights else history


def has_undeclared_weights(engine: Engine, answers: Answers, *, loaded: bool) -> bool:
    """Tell whether a class with no `trained_on` read data, or has a network that wasn't fitted.

    A network that gaitbench has `loaded` from a folder of weights counts as fitted.
    """
    description = engine.description
    for role, answer in answers.items():
        # A trace doesn't say which class of the file read the weights, so each must declare.
        used = [description.roles[one] for one in description.needed(role)]
        if all(traits.trained_on is None for traits in used):
            fitted = answer.fits or (loaded and any(traits.fits for traits in used))
            if (answer.status.parameters and not fitted) or engine.identity([answer]).loads_weights:
                return True
    return False


def cost(description: Description, answers: Answers, threads: int | None) -> dict[str, Any]:
    """Return the model's size, operations and times, and the hardware that they were taken on."""
    fitted, read = fits(answers), set[str]()
    for role, answer in answers.items():
        is_clip = isinstance(answer.inputs, ClipInputs)
        read.update([FRAMES] if is_clip else description.roles[role].inputs)
    costs: dict[str, Any] = {
        "parameters": sum(answer.status.parameters or 0 for answer in answers.values()) or None,
        "inputs": sorted(read),
        "training_seconds": sum(fit.seconds for fit in fitted.values()) if fitted else None,
        "optimised": {role: list(one.steps) for role, one in answers.items() if one.steps} or None,
    }
    for role, answer in answers.items():
        form, inputs = answer.spec, answer.inputs
        if isinstance(inputs, ClipInputs):
            costs["seconds_a_frame"] = answer.seconds() / inputs.frames
        else:
            costs["flops_a_walk"] = form.flops
            costs["seconds_a_walk"] = answer.seconds() / len(inputs.keys)
        if role == "recognizer":
            costs |= {
                "embedding_shape": list(form.shape),
                "embedding_size": math.prod(form.shape),
            }
        costs["hardware"], costs["precision"] = form.hardware, description.roles[role].precision
        costs["threads"] = threads if answer.status.device == "cpu" else None
    return {name: value for name, value in costs.items() if value is not None}


def curves(answers: Answers) -> Curves:
    """Return the training curves that the fits logged."""
    fitted = fits(answers)
    return {
        f"{role} {name}" if len(fitted) > 1 else name: points
        for role, fit in fitted.items()
        for name, points in fit.curves.items()
    }


def versions(libraries: dict[str, str] | None = None) -> dict[str, str]:
    """Return gaitbench's version. With a model's `libraries`, add those and Python's."""
    own = {"gaitbench": version("gaitbench")}
    return own if libraries is None else own | {"python": platform.python_version()} | libraries


def fits(answers: Answers) -> dict[str, Fit]:
    """Return the fit of each role that was trained for some answers."""
    return {role: fit for answer in answers.values() for role, fit in answer.fits.items()}
