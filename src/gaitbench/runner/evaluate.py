"""For the user's own training loop: the walks to train on, and scores of a model object."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..harness.errors import GaitbenchError
from ..harness.execution.live_model import live_engine
from ..harness.execution.messages import Training
from ..harness.execution.model_runner import ModelRunner
from ..harness.metrics.plugins.loading import load_metrics
from ..harness.metrics.plugins.scoring import add_metrics
from ..harness.metrics.scorecard import Scorecard
from ..harness.observer import Observer
from ..harness.plugin import state
from ..harness.plugin.models import Model, fit_calls
from ..harness.plugin.training import Examples, TrainingSet
from ..protocols.kinds.walks.walk_kind import WalkKind
from ..protocols.protocol import one_protocol
from ..protocols.split import InapplicableError, Split
from .planning import Planner


def evaluate_model(
    given: Model | type[Model],
    protocol: str,
    extra_metrics: Sequence[str],
    observer: Observer,
    *,
    optimise: bool = True,
) -> pd.DataFrame:
    """Score a model object in this process, and return its metrics, with notes in `attrs`."""
    model = given() if isinstance(given, type) and issubclass(given, Model) else given
    chosen, extras = one_protocol(protocol), load_metrics(extra_metrics)
    planner = Planner(observer)
    with live_engine(model, planner.walks, observer, optimise=optimise) as engine:
        try:
            job = planner.job(chosen, engine.description)
            for name in filter(None, fit_calls(model)):
                if (source := one_protocol(name)).id != chosen.id:
                    lead = f"This object's fit() was given the training walks of {source.name}"
                    planner.leaks.refuse_borrowed(planner.apply(source), job.applied, lead)
            if weights := vars(model).get(state.CARD):
                (traits,) = engine.description.roles.values()
                weights = replace(weights, continued=bool(fit_calls(model)))
                for role in weights.card.roles:
                    planner.check_weights(job, weights, role, traits)
            runner = ModelRunner(engine, job.trainings, 0, chosen.name)
            card = chosen.kind.evaluate(job.dataset, job.applied.split, runner)
        except InapplicableError as error:
            raise GaitbenchError(f"Can't score {chosen.name}: {error}.") from None
    add_metrics(card, extras)
    return metrics_table(card, [*_unfitted_notes(model), *job.notes])


def metrics_table(card: Scorecard, notes: Sequence[str]) -> pd.DataFrame:
    """Return a scorecard's metrics, the headline first. `attrs` has these notes and its own."""
    names = list(dict.fromkeys([*card.headline, *card.metrics]))
    rows = [vars(card.metrics[name]) for name in names]
    table = pd.DataFrame(rows, pd.Index(names, name="metric"), dtype=float)
    table.attrs["notes"] = [*notes, *card.notes]
    return table


def _unfitted_notes(model: Model) -> list[str]:
    if type(model).fit is Model.fit or not model.trainable or fit_calls(model):
        return []
    if state.CARD in vars(model):
        return []
    return [
        f"{type(model).__name__}.fit() never ran on this object, and evaluate() does not call it, "
        "so these may be the scores of an untrained model. Call "
        "model.fit(gaitbench.training_walks(PROTOCOL)) first, or use submit(). If you trained or "
        "loaded it in another way, set model.trainable = False."
    ]


def training_set(protocol: str, size: tuple[int, int], inputs: tuple[str, ...]) -> TrainingSet:
    """Return the walks that a protocol trains on, as `fit` would be given them."""
    chosen, planner = one_protocol(protocol), Planner(Observer())
    dataset, training = planner.dataset(chosen.dataset), None
    try:
        split = planner.apply(chosen).split
        planner.leaks.refuse_own_copies(planner.apply(chosen))
        chosen.kind.check_inputs(dataset, Split(split.train, []), tuple(inputs))
    except InapplicableError as error:
        raise GaitbenchError(f"Can't train on {chosen.name}: {error}.") from None
    if isinstance(chosen.kind, WalkKind):
        training = chosen.kind.training(dataset, split, "recognizer", size[0])
    if not isinstance(training, Training):
        raise GaitbenchError(f"{chosen.name} has no training walks. Try walkers/per-view.")
    source = training.dataset
    walks = planner.walks(source, size[0], tuple(inputs)) if isinstance(source, str) else source
    examples = Examples(
        walks.packed(training.rows), training.targets, training.classes, training.frames
    )
    folder = tempfile.mkdtemp(prefix="gaitbench-")
    train = TrainingSet(examples, size[1], Path(folder), lambda step: None)
    train.protocol = str(chosen.file.absolute()) if chosen.file else chosen.name
    weakref.finalize(train, _remove, folder, os.getpid())
    return train


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # Not when a loader's subprocess ends.
        shutil.rmtree(folder, ignore_errors=True)
