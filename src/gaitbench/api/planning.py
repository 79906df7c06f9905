"""Deciding what a submission is scored on, and why not."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ..harness.errors import GaitbenchError
from ..harness.execution.requests import AnyTraining, Training, Walks
from ..harness.observer import Observer
from ..harness.plugin.training import PackedValidation
from ..harness.plugin.traits import Description, Traits
from ..protocols.held_out import validation_for
from ..protocols.kinds.walk_kind import WalkKind
from ..protocols.material import Material, open_material
from ..protocols.overlap import refuse_borrowed_overlap, refuse_declared_overlap
from ..protocols.protocol import (
    BUILT_IN_DATA,
    Applied,
    Protocol,
    available,
    default_protocols,
    find_protocols,
    one_protocol,
    protocols_of,
)
from ..protocols.split import InapplicableError, Split


@dataclass(frozen=True)
class Job:
    """One protocol, the classes of the submission that it needs, and what each is fitted on."""

    applied: Applied
    material: Material
    roles: list[str]
    """The main one first."""
    trainings: dict[str, AnyTraining]
    fitted_on: dict[str, str]

    @property
    def name(self) -> str:
        return self.applied.protocol.name


class Planner:
    """Opens each data set and audits each protocol once."""

    def __init__(self, observer: Observer) -> None:
        self.material = cache(lambda name: open_material(name, observer.progress))
        self._applied: dict[tuple[str, Path | None], Applied] = {}
        self._held_out: dict[object, PackedValidation | None] = {}
        self._lenders: list[Applied] = []
        self.audited: set[Applied] = set()
        """The protocols whose audits have been shown, which a suite does once."""
        self.named: set[str] = set()
        """The protocols that were asked for one by one. Others may be skipped."""

    def lending(self, train_on: Sequence[str]) -> "Planner":
        """Return a planner for one submission, which shares what this one opens."""
        other = copy.copy(self)
        other._lenders, other.named = [self._lender(name) for name in train_on], set()
        return other

    def walks(self, name: str, height: int, inputs: tuple[str, ...]) -> Walks:
        return self.material(name).walks_with(height, inputs)

    def choose(self, patterns: Sequence[str]) -> list[Protocol]:
        """Return the protocols asked for, each once, or else the default ones."""
        chosen: dict[str, Protocol] = {}
        for pattern in patterns:
            found = {p.name: p for p in find_protocols(pattern, among=available())}
            chosen |= found
            if (
                not set(pattern) & set("*?[")
                or not {p.dataset for p in found.values()} & available()
            ):
                self.named |= found.keys()
        return list(chosen.values()) or default_protocols()

    def suit(self, defaults: list[Protocol], description: Description) -> list[Protocol]:
        """Return the default protocols, with a stand-in where a data set has none to enter."""

        def entered(protocols: list[Protocol]) -> list[Protocol]:
            return [p for p in protocols if description.roles.keys() & set(p.kind.roles)]

        suited = []
        for dataset, entry in {p.dataset: p.entry for p in defaults}.items():
            core = [protocol for protocol in defaults if protocol.dataset == dataset]
            suited += core if entered(core) else entered(protocols_of(dataset, entry))[:1] or core
        return suited if entered(suited) else entered(find_protocols(f"{BUILT_IN_DATA}/*"))[:1]

    def apply(self, protocol: Protocol) -> Applied:
        if (key := (protocol.name, protocol.file)) not in self._applied:
            applied = protocol.on(self.material(protocol.dataset))
            applied.refuse_leaks()
            self._applied[key] = applied
        return self._applied[key]

    def job(self, protocol: Protocol, description: Description) -> Job:
        applied, cast = self.apply(protocol), protocol.kind.cast(description.roles)
        roles = list(dict.fromkeys(cast + [r for role in cast for r in description.needed(role)]))
        job = Job(applied, self.material(protocol.dataset), roles, {}, {})
        for role in roles:
            traits = description.roles[role]
            if traits.more_inputs and protocol.kind.alters_walks:
                raise InapplicableError(
                    f"it makes its own silhouettes, and the model reads {traits.more_inputs[0]}"
                )
            by_frame = isinstance(protocol.kind, WalkKind) and protocol.kind.reads_frames
            job.material.check_inputs(traits.inputs, applied.split, by_frame=by_frame)
            refuse_declared_overlap(traits.trained_on or (), applied)
            if traits.fits:
                job.fitted_on[role], job.trainings[role] = self._training(applied, role, traits)
        for lender in self._lenders:
            if not any(
                t.fits for r, t in description.roles.items() if r in lender.protocol.kind.trains
            ):
                trains = " or ".join(lender.protocol.kind.trains)
                raise GaitbenchError(
                    f"--train-on {lender.protocol.name} would fit a {trains}, and this file has "
                    "no fit() for one. Leave it out."
                )
        return job

    def _training(self, applied: Applied, role: str, traits: Traits) -> tuple[str, AnyTraining]:
        source = next((one for one in self._lenders if role in one.protocol.kind.trains), applied)
        protocol = source.protocol
        material = self.material(protocol.dataset)
        training = protocol.kind.training(material, source.split, role, traits.size[0])
        if isinstance(training, Training) and isinstance(training.dataset, str):
            training = replace(training, validation=self._validation(source, training))
        if training is None:
            example = "per-view" if role == "recognizer" else "tracking"
            raise InapplicableError(
                f"it has no training subjects, and the {role} has a fit(). "
                f"Add, for example: --train-on {BUILT_IN_DATA}/{example}"
            )
        if protocol.name != applied.protocol.name:
            lent = Split(source.split.train, [])
            by_frame = isinstance(training, Training) and training.frames is not None
            material.check_inputs(traits.inputs, lent, by_frame=by_frame)
            refuse_borrowed_overlap(source, applied)
            if isinstance(training, Training):
                training = replace(training, borrowed=True)
        return protocol.name, training

    def _validation(self, source: Applied, training: Training) -> PackedValidation | None:
        protocol = source.protocol
        if (key := (protocol.name, protocol.file, training.rows.tobytes())) not in self._held_out:
            material = self.material(protocol.dataset)
            self._held_out[key] = validation_for(protocol, material, training.rows)
        return self._held_out[key]

    def _lender(self, name: str) -> Applied:
        protocol = one_protocol(name)
        try:
            lender = protocol.on(self.material(protocol.dataset))
        except InapplicableError as error:
            raise GaitbenchError(f"Can't train on {protocol.name}: {error}.") from None
        if not len(lender.split.train):
            raise GaitbenchError(f"{protocol.name} has no training data. Pick another --train-on.")
        return lender
