"""Turning the owner's options into an intake."""

from collections.abc import Sequence
from datetime import datetime

from ...harness.errors import GaitbenchError
from ...harness.observer import Observer
from ...harness.sandbox.probe import check_sandbox
from ...harness.sandbox.settings import Sandbox
from ...protocols.competition.storage import CompetitionStorage
from ...protocols.dataset_protocols import catalog
from ...protocols.kinds.walks.cross_input import CrossInput
from ...protocols.protocol import BUILT_IN_DATA, Protocol, protocols_of
from ...protocols.split import InapplicableError
from ..planning import Planner
from .messages import IntakeInfo
from .settings import (
    CODE,
    CSV,
    Intake,
    Target,
    absolute_files,
    parse_deadline,
)


def plan_intake(
    protocols: Sequence[str],
    observer: Observer,
    *,
    competition: str | None,
    code: bool,
    train_on: Sequence[str],
    per_day: int | None,
    total: int | None,
    upload_mb: float,
    deadline: str | datetime | None,
    sandbox: Sandbox,
) -> Intake:
    """Check the owner's choices, so that no mistake of theirs costs a team an entry."""
    if bool(protocols) == bool(competition):
        raise GaitbenchError("Say what entries are scored on, with either -p or --competition.")
    if any(limit is not None and not limit > 0 for limit in (per_day, total, upload_mb)):
        raise GaitbenchError("A team's limits must be over 0.")
    closes = parse_deadline(deadline) if deadline else None
    planner, names = Planner(observer), []
    planner.name_protocols_apart([*protocols, *train_on])
    planner.with_train_on(train_on)
    limits = {name: getattr(sandbox, name) for name in Sandbox.options()}
    target = Target(competition=competition, train_on=absolute_files(train_on), sandbox=limits)
    for protocol in planner.choose(protocols) if protocols else ():
        try:
            training = planner.apply(protocol).split.train
        except InapplicableError as error:
            raise GaitbenchError(f"Can't score {protocol.name}: {error}.") from None
        if not (len(training) or train_on):
            observer.say(
                f"{protocol.name} has no training data, so a model with a fit() must come with its "
                "weights. To let models train, add for example: --train-on walkers/per-view"
            )
        names.append(protocol.name)
        target.protocols += absolute_files([str(protocol.file or protocol.name)])
        if trial := trial_protocol(protocol):
            target.trials.append(trial)
    target.protocols, accepts = list(dict.fromkeys(target.protocols)), CODE
    if competition:
        key, accepts = CompetitionStorage(competition).key(), CODE + CSV if code else CSV
        names, total = [key.protocol], min(filter(None, [total, key.rules.entries]), default=None)
    if accepts != CSV:
        check_sandbox(sandbox)
    info = IntakeInfo(
        protocols=names,
        competition=competition,
        accepts=accepts,
        per_day=per_day,
        total=total,
        upload_bytes=int(upload_mb * 1e6),
        deadline=closes,
        seconds=int(sandbox.seconds),
        leaderboard=None,
    )
    return Intake(info, target)


def trial_protocol(real: Protocol) -> str | None:
    """Return the walkers' protocol that is most like a real one, if any takes the same models."""
    alike = [
        one
        for one in protocols_of(BUILT_IN_DATA, catalog()[BUILT_IN_DATA])
        # The walkers' cross-input protocol would refuse a model for two other inputs.
        if one.kind.roles == real.kind.roles and not isinstance(one.kind, CrossInput)
    ]
    alike.sort(key=lambda one: (type(one.kind) is not type(real.kind), one.key != real.key))
    return alike[0].name if alike else None
