"""Describing a model that has just run, for its card."""

from typing import Any

import numpy as np

from ...harness.execution.engine import Engine
from ...harness.execution.messages import Training
from ...harness.redaction import redacted
from ...protocols.leaks.overlap import LeakCheck
from ...protocols.validation_split import person_ids
from .. import provenance
from ..planning import Job
from .cards import FrameHashSets, Provenance, RoleCard, TrainingSetCard, WeightsCard, hashes_digest
from .checks import names_digest
from .fit_records import FitRecord
from .folder import Weights
from .parameters import public_parameters, written_settings


def fit_record(
    engine: Engine, job: Job, answers: provenance.Answers, options: dict[str, Any]
) -> FitRecord | None:
    """Return the record of the fits behind some answers, or None if there are none."""
    if not (fits := provenance.fits(answers)):
        return None
    description, identity = engine.description, engine.identity(answers.values())
    card = WeightsCard(
        name=description.roles[job.roles[0]].name,
        file=engine.source.path.name,
        parameters=public_parameters(description),
        settings=written_settings(description, engine.source.parameters),
        options=options,
        versions=provenance.versions(identity.versions),
        code=identity.files,
        roles={
            role: RoleCard(
                class_name=traits.classes[0],
                size=traits.size,
                inputs=list(traits.inputs),
                seen=seen_by(role, engine, answers, job, job.weights),
            )
            for role, traits in description.roles.items()
            if role in fits
        },
    )
    folders = {role: fit.folder.path for role, fit in fits.items()}
    digests = {role: fit.digest for role, fit in fits.items()}
    return FitRecord(card, folders, digests, job.weights.hashes if job.weights else {})


def seen_by(
    role: str, engine: Engine, answers: provenance.Answers, job: Job | None, weights: Weights | None
) -> Provenance:
    """Return all that one role has seen. The frames of its new training set are not hashed yet."""
    description = engine.description
    used = [description.roles[one] for one in description.needed(role)]
    own = Provenance(
        trained_on=[redacted(text) for traits in used for text in traits.trained_on or ()],
        undeclared=provenance.has_undeclared_weights(engine, answers, loaded=bool(weights)),
        training=[_training_set(role, engine, job)] if job and role in job.sources else [],
    )
    earlier = weights.card.seen([role]) if weights else Provenance()
    whole = Provenance.joined([earlier, own])
    return whole.model_copy(update={"training": [*earlier.training, *own.training]})


def with_hashes(
    seen: Provenance, known: FrameHashSets, leaks: LeakCheck
) -> tuple[Provenance, FrameHashSets]:
    """Hash the frames of each training set that has no hashes yet, and return all the hashes."""
    sets, hashes = [], {}
    for training in seen.training:
        if training.frame_hashes not in known:
            population = leaks.population(training.population)
            subjects = population.with_named_people(training.subjects)
            values = population.sample_hashes(subjects)
            changes = {"subjects": sorted(subjects), "frame_hashes": hashes_digest(values)}
            if training.edition not in {data.edition for data in population.datasets}:
                changes["note"] = (
                    f"{training.dataset} was replaced after the weights were trained, so copies "
                    "of their training frames may not be found."
                )
            training = training.model_copy(update=changes)
            hashes[training.frame_hashes] = values
        else:
            hashes[training.frame_hashes] = known[training.frame_hashes]
        sets.append(training)
    return seen.model_copy(update={"training": sets}), hashes


def _training_set(role: str, engine: Engine, job: Job) -> TrainingSetCard:
    source, training = job.sources[role], job.trainings[role]
    walks, rows = source.walks, source.split.train
    if isinstance(training, Training) and isinstance(training.dataset, str):
        walks, rows = engine.walks(training.dataset, role).walks, training.rows
    elif role == "classifier" or not len(rows):  # In scenes, it learns from the gallery.
        rows = np.union1d(rows, source.split.gallery)
    data = LeakCheck().stored(source.protocol.dataset)
    return TrainingSetCard(
        protocol=source.protocol.name,
        dataset=data.name,
        edition=data.edition,
        population=data.population,
        count=len(training.rows if isinstance(training, Training) else training.frames),
        examples=engine.examples_key(training, role),
        walk_names=names_digest(walks, rows),
        subjects=sorted(person_ids(walks).iloc[rows].unique()),
    )
