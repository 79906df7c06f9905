"""Deciding what a submission is scored on, and why not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from ..harness.data.store import BASE_HEIGHT, Dataset
from ..harness.errors import GaitbenchError
from ..harness.execution.requests import Request, Training
from ..harness.observer import Observer
from ..harness.plugin.traits import Description
from ..protocols import datasets
from ..protocols.overlap import refuse_borrowed_overlap, refuse_declared_overlap
from ..protocols.protocol import (
    Applied,
    Protocol,
    available,
    default_protocols,
    find_protocols,
    one_protocol,
    protocols_of,
)
from ..protocols.split import InapplicableError

PROVIDED_INPUTS = {"silhouettes"}


@dataclass(frozen=True)
class Job:
    """One protocol, and what it asks of one class of the submission."""

    applied: Applied
    dataset: Dataset
    role: str
    requests: list[Request]
    fitted_on: str | None

    @property
    def name(self) -> str:
        return self.applied.protocol.name


class Planner:
    """Opens each data set and audits each protocol once."""

    def __init__(self, observer: Observer, train_on: str | None = None) -> None:
        self._observer = observer
        self.dataset = cache(self._load)
        self._applied: dict[str, Applied] = {}
        self._lender = self._lending(train_on) if train_on else None

    def choose(self, patterns: Sequence[str]) -> list[Protocol]:
        """Return the protocols asked for, each once, or else the default ones."""
        found = [p for pattern in patterns for p in find_protocols(pattern, among=available())]
        return list({p.name: p for p in found or default_protocols()}.values())

    def apply(self, protocol: Protocol) -> Applied:
        if protocol.name not in self._applied:
            dataset = self.dataset(protocol.dataset, BASE_HEIGHT)
            applied = protocol.over(dataset.walks, dataset.duplicates)
            applied.refuse_leaks()
            self._applied[protocol.name] = applied
        return self._applied[protocol.name]

    def suit(self, protocol: Protocol, description: Description) -> Protocol:
        """Return a default protocol, or its data set's first that this submission can enter."""
        others = protocols_of(protocol.dataset, protocol.entry)
        fitting = (p for p in [protocol, *others] if description.roles.keys() & set(p.kind.roles))
        return next(fitting, protocol)

    def job(self, protocol: Protocol, description: Description) -> Job:
        applied = self.apply(protocol)
        role = role_in(protocol, description)
        traits = description.roles[role]
        refuse_declared_overlap(traits.trained_on or (), applied)
        trained = self._lender or applied
        training = self._training(applied, role) if traits.fits else None
        if self._lender and not traits.fits:
            raise GaitbenchError(f"{traits.name} has no fit(), so leave out --train-on.")
        requests = protocol.kind.plan(
            protocol.dataset, applied.walks, applied.split, role, training
        )
        dataset = self.dataset(protocol.dataset, BASE_HEIGHT)
        return Job(applied, dataset, role, requests, trained.protocol.name if training else None)

    def _training(self, applied: Applied, role: str) -> Training:
        if self._lender is None:
            training = _training_of(applied)
            if training is None:
                raise InapplicableError(
                    "it has no training subjects, and this model has a fit(). "
                    "Add, for example: --train-on walkers/per-view"
                )
            return training
        if role == "classifier":
            raise InapplicableError("a classifier learns this protocol's classes: drop --train-on")
        training = _training_of(self._lender)
        assert training
        if self._lender.protocol.name == applied.protocol.name:
            return training
        refuse_borrowed_overlap(self._lender, applied)
        return replace(training, borrowed=True)

    def _lending(self, name: str) -> Applied:
        protocol = one_protocol(name)
        dataset = self.dataset(protocol.dataset, BASE_HEIGHT)
        try:
            lender = protocol.over(dataset.walks, dataset.duplicates)
        except InapplicableError as error:
            raise GaitbenchError(f"Can't train on {protocol.name}: {error}.") from None
        if not len(lender.split.train):
            raise GaitbenchError(f"{protocol.name} has no training walks. Pick another --train-on.")
        return lender

    def _load(self, name: str, height: int) -> Dataset:
        return datasets.load(name, height=height, progress=self._observer.progress)


def role_in(protocol: Protocol, description: Description) -> str:
    """Return the class of a submission that takes part in a protocol."""
    role = next((role for role in protocol.kind.roles if role in description.roles), None)
    if role is None:
        raise InapplicableError(f"it needs a {protocol.kind.roles[0]}, and the file defines none")
    if lacking := sorted(set(description.roles[role].inputs) - PROVIDED_INPUTS):
        raise InapplicableError(
            f"the model's `inputs` has {lacking[0]}, and {protocol.dataset} gives only silhouettes"
        )
    return role


def _training_of(applied: Applied) -> Training | None:
    return applied.protocol.kind.training(applied.protocol.dataset, applied.walks, applied.split)
