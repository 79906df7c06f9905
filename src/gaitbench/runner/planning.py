"""Choosing a submission's protocols and training data, and refusing those that would leak."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from ..harness.errors import GaitbenchError
from ..harness.execution.cache.keys import examples_key
from ..harness.execution.messages import AnyTraining, Training, Walks
from ..harness.metrics.plugins.loading import load_metrics
from ..harness.observer import Observer
from ..harness.plugin.training import PackedValidation
from ..harness.plugin.traits import Description, Traits
from ..protocols.dataset_view import DatasetView, open_dataset_view
from ..protocols.leaks.overlap import LeakCheck, LeakError
from ..protocols.protocol import (
    BUILT_IN_DATA,
    AppliedProtocol,
    Protocol,
    available,
    default_protocols,
    find_protocols,
    one_protocol,
    protocols_of,
    qualifiers,
)
from ..protocols.split import NO_ROWS, InapplicableError, Split
from ..protocols.validation_in_fit import validation_for, validation_protocol
from .weights.checks import refuse_seen_subjects
from .weights.folder import Weights


@dataclass(frozen=True)
class Job:
    """One protocol, the classes of the submission that it needs, and what each is fitted on."""

    applied: AppliedProtocol
    dataset: DatasetView
    roles: list[str]
    """Such as "recognizer" and "segmenter". The one that is scored comes first."""
    trainings: dict[str, AnyTraining]
    """A role with loaded weights has one only if they were trained on this protocol's own."""
    sources: dict[str, AppliedProtocol]
    """For each role that is fitted, the protocol whose training data it gets."""
    notes: list[str] = field(default_factory=list)
    """What the leak check could not compare, or had to change. It is shown beside the score."""
    weights: Weights | None = None
    """What is loaded into the model, in place of training or before it."""

    @property
    def name(self) -> str:
        return self.applied.protocol.name

    @property
    def fitted_on(self) -> dict[str, str]:
        """The names of the `sources`."""
        return {role: source.protocol.name for role, source in self.sources.items()}


class Planner:
    """Turns protocols into jobs. It opens each data set and audits each protocol only once."""

    def __init__(self, observer: Observer) -> None:
        self.leaks = LeakCheck(self.dataset, observer.progress)
        self.extra_metrics = cache(load_metrics)
        self._observer = observer
        self._datasets: dict[str, DatasetView] = {}
        self._qualifiers: dict[str, str] = {}
        self._applied: dict[tuple[str, str], AppliedProtocol] = {}
        self._held_out: dict[object, PackedValidation | None] = {}
        self._train_on: list[AppliedProtocol] = []
        self._weights: Weights | None = None
        self.audited: set[AppliedProtocol] = set()
        """The protocols whose audits have been shown, which a suite does once."""
        self.named: set[str] = set()
        """The protocols that were asked for one by one. Others may be skipped."""

    def name_protocols_apart(self, patterns: Iterable[str]) -> None:
        """Give different protocols different names, among all those that one command asks for."""
        own = []
        for pattern in dict.fromkeys(patterns):
            if pattern.lower().endswith(".toml"):
                with suppress(GaitbenchError):  # The submission that asks for it reports this.
                    own += find_protocols(pattern)
        self._qualifiers = qualifiers(own)
        for protocol in map(self._qualified, own):
            if protocol.qualifier and protocol.file and protocol.qualifier != protocol.file.name:
                self._observer.say(f"{protocol.name} is the one in {protocol.file}.")

    def with_train_on(self, train_on: Sequence[str], weights: Weights | None = None) -> "Planner":
        """Return a planner for one submission and its `--train-on`. It shares this one's data.

        Its jobs load the `weights`, in place of training or before it.
        """
        if weights:
            weights.check_training(train_on)
        planner = copy.copy(self)
        planner._train_on, planner.named = [self._training_protocol(n) for n in train_on], set()
        planner._weights = weights
        return planner

    def lent(self, job: Job) -> list[AppliedProtocol]:
        """Return the protocols of `--train-on` that a job is fitted on."""
        return [one for one in self._train_on if one.protocol.name in job.fitted_on.values()]

    def dataset(self, name: str) -> DatasetView:
        if name not in self._datasets:
            self._datasets[name] = open_dataset_view(name, self._observer.progress)
        return self._datasets[name]

    def walks(self, name: str, height: int, inputs: tuple[str, ...]) -> Walks:
        return self.dataset(name).walks_with(height, inputs)

    def choose(self, patterns: Sequence[str]) -> list[Protocol]:
        """Return the protocols asked for, each once, or else the default ones."""
        chosen: dict[str, Protocol] = {}
        for pattern in patterns:
            found = find_protocols(pattern, among=available())
            has_wildcard = any(character in pattern for character in "*?[")
            may_skip = has_wildcard and bool({p.dataset for p in found} & available())
            for protocol in map(self._qualified, found):
                first = chosen.setdefault(protocol.id, protocol)
                if first.name != protocol.name:
                    self._observer.say(f"{protocol.name} is the same protocol as {first.name}.")
                if not may_skip:
                    self.named.add(first.name)
        return list(chosen.values()) or default_protocols()

    def defaults_for(self, defaults: list[Protocol], description: Description) -> list[Protocol]:
        """Return the default protocols. If none of a data set's suits the model, pick another."""

        def suitable(protocols: list[Protocol]) -> list[Protocol]:
            return [p for p in protocols if description.roles.keys() & set(p.kind.roles)]

        chosen = []
        for dataset, entry in {p.dataset: p.entry for p in defaults}.items():
            core = [protocol for protocol in defaults if protocol.dataset == dataset]
            if not suitable(core) and (others := suitable(protocols_of(dataset, entry))):
                chosen.append(others[0])
            else:
                chosen += core
        if suitable(chosen):
            return chosen
        return suitable(find_protocols(f"{BUILT_IN_DATA}/*"))[:1]

    def apply(self, protocol: Protocol) -> AppliedProtocol:
        """Return a protocol with its split of the data, or raise if that split leaks."""
        if (key := (protocol.id, protocol.name)) not in self._applied:
            applied = protocol.on(self.dataset(protocol.dataset))
            applied.refuse_leaks()
            self._applied[key] = applied
        return self._applied[key]

    def job(self, protocol: Protocol, description: Description) -> Job:
        """Return the job of a submission on a protocol, or raise `InapplicableError`."""
        applied, used = self.apply(protocol), protocol.kind.roles_used(description.roles)
        roles = list(dict.fromkeys(used + [r for role in used for r in description.needed(role)]))
        job = Job(applied, self.dataset(protocol.dataset), roles, {}, {}, weights=self._weights)
        for role in roles:
            traits = description.roles[role]
            if traits.more_inputs and protocol.kind.alters_walks:
                raise InapplicableError(
                    f"it makes its own silhouettes, and the model reads {traits.more_inputs[0]}"
                )
            protocol.kind.check_inputs(job.dataset, applied.split, traits.inputs)
            if traits.trains_on_gallery:
                check_gallery_training(applied)
        declared = [text for role in roles for text in description.roles[role].trained_on or ()]
        job.notes.extend(self.leaks.refuse_declared(declared, applied))
        if self._weights:
            fitted = {
                role: description.roles[role] for role in roles if description.roles[role].fits
            }
            self._weights.check_roles([*fitted] or roles)
            for role, traits in fitted.items():
                self.check_weights(job, self._weights, role, traits)
        return self._with_trainings(job, description)

    def training_job(self, protocol: Protocol, role: str, description: Description) -> Job:
        """Return a job that only fits a role on a protocol's training data, and tests nothing."""
        applied, roles = self.apply(protocol), description.needed(role)[::-1]
        job = Job(applied, self.dataset(protocol.dataset), roles, {}, {}, weights=self._weights)
        for traits in (description.roles[one] for one in roles):
            protocol.kind.check_inputs(job.dataset, Split(applied.split.train, []), traits.inputs)
            if traits.trains_on_gallery:
                check_gallery_training(applied)
        return self._with_trainings(job, description)

    def check_weights(self, job: Job, weights: Weights, role: str, traits: Traits) -> None:
        """Refuse a role's weights if they would leak, or know other classes than the job's."""
        own, key = None, None
        with suppress(InapplicableError):
            own = self._examples(job.applied, role, traits)
        if own:
            key = examples_key(
                own, partial(self.walks, height=traits.size[0], inputs=traits.inputs)
            )
        job.notes.extend(refuse_seen_subjects(weights, role, key, job.applied, self.leaks))
        if own and key == weights.saved.examples.get(role):
            job.trainings[role] = own
        elif role == "classifier" and not weights.continued:
            raise InapplicableError("the classifier learned its classes from other walks")

    def drop_unused_train_on(self, train_on: Sequence[str], description: Description) -> list[str]:
        """Forget each `train_on` that the submission has no `fit` for, and return the others."""
        used = {
            name: one
            for name, one in zip(train_on, self._train_on, strict=True)
            if _fitted_roles(one.protocol, description)
        }
        self._train_on = list(used.values())
        return list(used)

    def _qualified(self, protocol: Protocol) -> Protocol:
        return replace(protocol, qualifier=self._qualifiers.get(protocol.id, ""))

    def _train_on_for(self, role: str) -> AppliedProtocol | None:
        return next(
            (one for one in self._train_on if role in one.protocol.kind.trained_roles), None
        )

    def _check_train_on(self, description: Description) -> None:
        """Refuse a `--train-on` that nothing would be fitted on."""
        for protocol in (other.protocol for other in self._train_on):
            roles = _fitted_roles(protocol, description)
            used = [one.protocol for one in map(self._train_on_for, roles) if one]
            if not roles:
                raise GaitbenchError(
                    f"--train-on {protocol.name} would fit a "
                    f"{' or '.join(protocol.kind.trained_roles)}, "
                    "and this file has no fit() for one. Leave it out."
                )
            if protocol.id not in {one.id for one in used}:
                raise GaitbenchError(
                    f"--train-on names both {used[0].name} and {protocol.name} for the {roles[0]}, "
                    "which is fitted on one protocol. Leave one out."
                )

    def _with_trainings(self, job: Job, description: Description) -> Job:
        if not job.weights or job.weights.continued:
            for role in job.roles:
                if description.roles[role].fits:
                    job.sources[role], job.trainings[role] = self._training(job, role, description)
        self._check_train_on(description)
        return job

    def _examples(self, source: AppliedProtocol, role: str, traits: Traits) -> AnyTraining | None:
        """Return what a protocol gives a role to train on."""
        protocol, split = source.protocol, source.split
        if traits.trains_on_gallery:
            split = replace(split, train=np.union1d(split.train, split.gallery))
        return protocol.kind.training(self.dataset(protocol.dataset), split, role, traits.size[0])

    def _training(
        self, job: Job, role: str, description: Description
    ) -> tuple[AppliedProtocol, AnyTraining]:
        """Return the protocol that a role is fitted on, and its training data."""
        applied, traits, other = job.applied, description.roles[role], self._train_on_for(role)
        source = other if other and other.protocol.id != applied.protocol.id else applied
        protocol = source.protocol
        dataset = self.dataset(protocol.dataset)
        gallery = applied.split.gallery if traits.trains_on_gallery else NO_ROWS
        if len(gallery) and source is not applied:
            raise InapplicableError("a model with trains_on_gallery can't use --train-on")
        training = self._examples(source, role, traits)
        if isinstance(training, Training) and isinstance(training.dataset, str):
            validation = self._validation(source, training)
            if validation and self._has_seen_validation(source, role, description):
                validation = None
                job.notes.append(
                    "train.split() gave no validation set, since the weights that it starts from "
                    "have seen its subjects."
                )
            if validation:
                enrolled = np.flatnonzero(np.isin(training.rows, gallery))
                validation = replace(validation, kept=np.union1d(validation.kept, enrolled))
            training = replace(training, validation=validation)
        if training is None:
            example = "per-view" if role == "recognizer" else "tracking"
            raise InapplicableError(
                f"it has no training subjects, and the {role} has a fit(). "
                f"Add, for example: --train-on {BUILT_IN_DATA}/{example}"
            )
        if source is applied:
            self.leaks.refuse_own_copies(applied)
        else:
            protocol.kind.check_inputs(dataset, Split(source.split.train, []), traits.inputs)
            lead = f"--train-on {protocol.name} fits on its training data"
            self.leaks.refuse_borrowed(source, applied, lead)
            if isinstance(training, Training):
                training = replace(training, borrowed=True)
        return source, training

    def _validation(self, source: AppliedProtocol, training: Training) -> PackedValidation | None:
        protocol = source.protocol
        if (key := (protocol.id, training.rows.tobytes())) not in self._held_out:
            dataset = self.dataset(protocol.dataset)
            self._held_out[key] = validation_for(protocol, dataset, training.rows)
        return self._held_out[key]

    def _has_seen_validation(
        self, source: AppliedProtocol, role: str, description: Description
    ) -> bool:
        """Tell whether pretrained weights were trained on the validation set's subjects."""
        used = [description.roles[each] for each in description.needed(role)]
        declared = [text for traits in used for text in traits.trained_on or ()]
        if (declared or self._weights) and (offered := validation_protocol(source.protocol)):
            held_out = offered.on(self.dataset(offered.dataset))
            try:
                self.leaks.refuse_declared(declared, held_out)
                if self._weights:
                    for each in description.needed(role):
                        refuse_seen_subjects(self._weights, each, None, held_out, self.leaks)
            except LeakError:
                return True
        return False

    def _training_protocol(self, name: str) -> AppliedProtocol:
        protocol = self._qualified(one_protocol(name))
        try:
            other = protocol.on(self.dataset(protocol.dataset))
        except InapplicableError as error:
            raise GaitbenchError(f"Can't train on {protocol.name}: {error}.") from None
        if not len(other.split.train):
            raise GaitbenchError(f"{protocol.name} has no training data. Pick another --train-on.")
        return other


def check_gallery_training(applied: AppliedProtocol) -> None:
    """Raise InapplicableError unless a model can train on the gallery without seeing a probe."""
    split, lead = applied.split, "the model trains on the gallery"
    if applied.protocol.kind.unit != "walk" or not len(split.gallery):
        raise InapplicableError(f"{lead}, and it has no gallery of walks")
    if (applied.walks["subject"].iloc[split.gallery] == "").any():
        raise InapplicableError(f"{lead}, whose subjects are hidden here")
    if len(np.intersect1d(split.gallery, split.probes)):
        raise InapplicableError(f"{lead}, and some of its gallery walks are probes too")


def _fitted_roles(protocol: Protocol, description: Description) -> list[str]:
    """Return the classes of a submission that a protocol's training data can fit."""
    trained = protocol.kind.trained_roles
    return [role for role, traits in description.roles.items() if traits.fits and role in trained]
