"""Refusing weights that don't fit a model, or that have seen a protocol's test subjects."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...harness.arrays import Ints
from ...harness.data.walk_names import walk_names
from ...harness.errors import GaitbenchError
from ...harness.execution.fit import Fit
from ...harness.execution.messages import Training
from ...harness.hashing import fingerprint
from ...harness.observer import Observer
from ...harness.plugin import state
from ...harness.plugin.source import Source
from ...harness.plugin.traits import Description
from ...protocols.kinds.walks.walk_kind import WalkKind
from ...protocols.leaks.overlap import LeakCheck
from ...protocols.protocol import AppliedProtocol
from ...protocols.split import InapplicableError
from .folder import Weights
from .parameters import differences, read_settings


def open_weights(
    weights: str | Path | None, init_weights: str | Path | None, observer: Observer
) -> Weights | None:
    """Read the folder that either option names, and say what it holds."""
    if weights is not None and init_weights is not None:
        raise GaitbenchError(
            "--weights scores with no training, and --init-weights trains. Give one of them."
        )
    if (folder := init_weights if weights is None else weights) is None:
        return None
    opened = Weights.read(folder, continued=weights is None)
    names = ", ".join(dict.fromkeys(one.protocol for one in opened.card.seen().training))
    observer.say(f"{opened.folder} holds {opened.card.name}, trained on {names}.")
    if pickles := opened.pickles:
        observer.say(f"Loading {pickles[0]} can run code, as the submission itself does.")
    return opened


def with_card_settings(weights: Weights | None, source: Source) -> Source:
    """Give a file the parameters that its weights were trained with, unless it has others."""
    if not weights or weights.card.file != source.path.name:
        return source
    return replace(source, parameters=read_settings(weights.card) | source.parameters)


def check_model(weights: Weights, description: Description, file: str) -> None:
    """Raise unless a submission is the one that the weights were trained in, or a subclass."""
    card, problems = weights.card, []
    for role, saved in card.roles.items():
        traits = description.roles.get(role)
        if not traits or saved.class_name not in traits.classes:
            problems.append(f"{file} has no {role} of the class {saved.class_name}")
        elif not traits.fits:
            problems.append(f"its {role} is not trainable, so it has weights of its own")
        elif not weights.continued and (saved.size, saved.inputs) != (
            traits.size,
            [*traits.inputs],
        ):
            problems.append(
                f"the {role} read {', '.join(saved.inputs)} of size {saved.size}, and now reads "
                f"{', '.join(traits.inputs)} of size {traits.size}"
            )
    # One pickle would replace the attributes that hold the new parameters.
    if not weights.continued or any(map(state.is_one_pickle, weights.states[0].values())):
        problems = problems or differences(card, description)
    if problems:
        listed = "".join(f"\n  - {problem}." for problem in problems)
        raise GaitbenchError(
            f"The weights in {weights.folder} don't fit this model:{listed}\nThey are of "
            f"{card.name}, in {card.file}. Use that file, with the parameters in card.json."
        )


def refuse_seen_subjects(
    weights: Weights, role: str, own: str | None, tested: AppliedProtocol, leaks: LeakCheck
) -> list[str]:
    """Check all that a role's weights have seen. Return notes on what couldn't be compared.

    `own` is the `examples_key` of the protocol's own training data. Weights may have seen exactly
    that, even if it has the test subjects in it, as a closed set does.
    """
    seen, notes = weights.card.seen([role]), list[str]()
    for training in seen.training:
        if training.examples == own:
            refuse_second_training(tested, role)
            leaks.refuse_own_copies(tested)
        else:
            lead = f"The weights in {weights.folder} were trained on the subjects of"
            leaks.refuse(weights.record(training), tested, f"{lead} {training.protocol}")
            notes += filter(None, [training.note])
    return notes + leaks.refuse_declared(seen.trained_on, tested)


def refuse_second_training(tested: AppliedProtocol, role: str) -> None:
    """Raise if a protocol also needs a model that has seen only a part of its training data."""
    protocol, rows = tested.protocol, tested.split.train
    if isinstance(kind := protocol.kind, WalkKind):
        whole = Training(protocol.dataset, rows, np.zeros_like(rows), [])
        requests = kind.plan(protocol.dataset, tested.walks, tested.split, role, whole)
        if any(request.training is not whole for request in requests):
            raise InapplicableError(
                "it also trains a model on a part of its training walks, and this one has seen all"
            )


def names_digest(walks: pd.DataFrame, rows: Ints) -> str:
    """Hash the names of some walks, in any order."""
    return fingerprint(sorted(walk_names(walks.iloc[rows])))


def replacement_notes(fits: Mapping[str, Fit]) -> list[str]:
    """Return a note for each fit that kept none of the weights which it was to continue from."""
    return [
        f"The {role}'s fit() replaced all the weights from --init-weights. Unless it computed the "
        "new ones from them, it was trained from nothing."
        for role, fit in fits.items()
        if fit.replaced_weights
    ]


def change_notes(weights: Weights, files: Mapping[str, str]) -> list[str]:
    """Return a note for a result, if the model's `files` are not those that it was trained with."""
    changed = [
        name for name, digest in weights.card.code.items() if files.get(name, digest) != digest
    ]
    if weights.card.file not in files:
        return [f"The weights were trained in another file, {weights.card.file}."]
    return [f"The weights were trained before {', '.join(changed)} changed."] if changed else []
