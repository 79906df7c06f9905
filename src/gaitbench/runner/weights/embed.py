"""Embedding every walk of a data set, into a file that `score` reads."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...harness.errors import GaitbenchError
from ...harness.execution.backends import single_engine
from ...harness.execution.cache.size_limit import kept_within_limit
from ...harness.execution.engine import Engine
from ...harness.execution.messages import Request, Training
from ...harness.execution.model_runner import ModelRunner
from ...harness.files.output_files import check_replaceable, replacing
from ...harness.observer import Observer
from ...harness.plugin.traits import Description
from ...harness.redaction import remember_secrets_in
from ...protocols.protocol import Protocol, available, find_protocols, one_protocol
from ...protocols.split import InapplicableError
from ..built_ins import read_source
from ..planning import Job, Planner
from ..request import ExecutionOptions, RunRequest
from .cards import EmbeddingsCard, FrameHashSets, Overlap, Provenance
from .checks import check_model, open_weights, with_card_settings
from .describe import seen_by, with_hashes
from .embeddings_file import other_labels, write_embeddings
from .folder import Weights
from .parameters import public_parameters

ROLE = "recognizer"


def embed_dataset(
    request: RunRequest,
    dataset: str,
    file: str | Path,
    seed: int,
    options: ExecutionOptions,
    observer: Observer,
) -> Path:
    """Train a recognizer if it needs that, embed a data set, and return the file's path."""
    path, dataset = _checked_target(file), _checked_dataset(dataset)
    weights = open_weights(request.weights, request.init_weights, observer)
    source = with_card_settings(weights, read_source(request.submission, request.parameters))
    remember_secrets_in(source.path, source.code)
    if weights:
        weights.check_seed(seed)
        weights.check_training(request.train_on)
    planner = Planner(observer).with_train_on((), weights)
    with (
        kept_within_limit(),
        single_engine(
            source,
            options.workers,
            planner.walks,
            observer,
            options.address,
            fresh=options.fresh,
            reuse=options.reuse,
            optimise=options.optimise,
            saved=weights.saved if weights else None,
        ) as engine,
    ):
        description = engine.description
        if ROLE not in description.roles:
            raise GaitbenchError(f"{source.path.name} defines no recognizer, so it can't embed.")
        if weights:
            check_model(weights, description, source.path.name)
        try:
            planner.dataset(dataset).check_inputs(description.roles[ROLE].inputs)
            walks = planner.dataset(dataset).table("walk")
            job = _training_job(request, dataset, description, weights, planner)
        except InapplicableError as error:
            raise GaitbenchError(f"Can't embed {dataset}: {error}.") from None
        if job:
            observer.say(f"The model is trained on the training data of {job.name}.")
        model = ModelRunner(engine, job.trainings if job else {}, seed, dataset)
        training = model.trainings.get(ROLE)
        assert training is None or isinstance(training, Training)
        values = model.outputs(Request(ROLE, training, dataset, np.arange(len(walks)))).read()
        roles = description.needed(ROLE)
        seen = Provenance.joined(
            seen_by(role, engine, model.answers, job, weights) for role in roles
        )
        card, hashes = _card(engine, dataset, seen, weights.hashes if weights else {}, planner)
        with replacing(path, observer.say):
            write_embeddings(path, values, walks, card, hashes)
    return path


def _checked_target(file: str | Path) -> Path:
    path = Path(os.path.expanduser(file))  # noqa: PTH111 (pathlib raises for ~nobody)
    if path.suffix.lower() != ".npz" or path.is_dir():
        raise GaitbenchError(f"Can't write embeddings to {file}. Name a file that ends in .npz.")
    check_replaceable(path)
    return path


def _checked_dataset(name: str) -> str:
    if found := [known for known in sorted(available()) if known.lower() == name.lower()]:
        return found[0]
    if name.partition("/")[0] in available():
        advice = f"Give {name.partition('/')[0]}, and to train on that protocol: --train-on {name}"
    else:
        advice = "List them with: gaitbench data list"
    raise GaitbenchError(f"No data set here is named {name}. {advice}")


def _training_job(
    request: RunRequest,
    dataset: str,
    description: Description,
    weights: Weights | None,
    planner: Planner,
) -> Job | None:
    """Return the job that trains the recognizer, or None if nothing is to be trained."""
    fitted = [role for role in description.needed(ROLE) if description.roles[role].fits]
    if weights:
        weights.check_roles(fitted or [ROLE])
    if request.train_on and not fitted:
        raise GaitbenchError("This recognizer has no fit(), so leave out --train-on.")
    if not fitted or (weights and not weights.continued):
        return None
    if len(request.train_on) > 1:
        raise GaitbenchError("`embed` trains on one protocol. Give --train-on once.")
    protocol = one_protocol(*request.train_on) if request.train_on else _core(dataset, planner)
    return planner.training_job(protocol, ROLE, description)


def _core(dataset: str, planner: Planner) -> Protocol:
    """Return a core protocol of a data set, if all that have training data have the same."""
    by_training: dict[bytes, Protocol] = {}
    with suppress(GaitbenchError):  # It has no core protocol.
        for protocol in find_protocols(dataset):
            with suppress(InapplicableError):
                if len(rows := planner.apply(protocol).split.train):
                    by_training.setdefault(rows.tobytes(), protocol)
    if len(by_training) != 1:
        example = next((protocol.name for protocol in by_training.values()), "PROTOCOL")
        raise InapplicableError(
            f"the model has a fit(), and this data has {'several' if by_training else 'no'} usual "
            f"training sets. Give --weights FOLDER, or --train-on {example}"
        )
    return by_training.popitem()[1]


def _card(
    engine: Engine, dataset: str, seen: Provenance, known: FrameHashSets, planner: Planner
) -> tuple[EmbeddingsCard, FrameHashSets]:
    """Make the card. The leak check runs now, since `score` may not have these frames."""
    leaks, traits = planner.leaks, engine.description.roles[ROLE]
    seen, hashes = with_hashes(seen, known, leaks)
    stored, view = leaks.stored(dataset), planner.dataset(dataset)
    overlaps = [
        Overlap(
            trained_on=one.protocol,
            walk_names=one.walk_names if one.population == stored.population else "",
            subjects=leaks.seen_subjects(one.record(hashes), dataset),
        )
        for one in seen.training
    ]
    overlaps += [
        Overlap(trained_on=text, subjects=leaks.seen_subjects(record, dataset))
        for text in seen.trained_on
        for record in leaks.declared_records(text)
    ]
    card = EmbeddingsCard(
        name=traits.name,
        file=engine.source.path.name,
        parameters=public_parameters(engine.description),
        metric=traits.metric,
        own_distances=traits.measures,
        trains_on_gallery=traits.trains_on_gallery,
        dataset=dataset,
        catalog=stored.entry.dataset,
        population=stored.population,
        columns=other_labels(view.table("walk")).columns.tolist(),
        seen=seen,
        overlaps=[overlap for overlap in overlaps if overlap.subjects],
        duplicates=view.duplicates("walk")[["first", "second", "shared"]].to_numpy().tolist(),
    )
    return card, hashes
