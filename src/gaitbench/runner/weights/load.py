"""Building a submission's model in this process, with the weights from a folder."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...harness.errors import GaitbenchError
from ...harness.execution.messages import ModelSetup
from ...harness.execution.worker.builder import ModelBuilder, WorkerEnv
from ...harness.files import scratch
from ...harness.home import home
from ...harness.identity.hooks import is_tracing
from ...harness.machine import count_gpus
from ...harness.observer import Observer
from ...harness.plugin import state, torch_support
from ...harness.plugin.models import Model
from ...harness.plugin.needs import declared_needs
from ...protocols.split import InapplicableError
from ..built_ins import Submitted, read_source
from .checks import check_model, open_weights, with_card_settings


def load_trained(
    submission: Submitted,
    folder: str | Path,
    parameters: Mapping[str, Any],
    observer: Observer,
    *,
    role: str | None,
    seed: int,
    device: str | None,
) -> Model:
    """Return one class of a submission, built as a worker would build it."""
    if is_tracing():
        raise GaitbenchError(
            "A submission can't call load_model(), since those weights would not be checked for "
            "leaks. Subclass the trained class and give --weights, or read the safetensors file "
            "yourself and declare trained_on."
        )
    weights = open_weights(folder, None, observer)
    assert weights
    weights.check_seed(seed)
    source = with_card_settings(weights, read_source(submission, parameters))
    needs = declared_needs(source.code)
    device = device or ("cuda" if needs.gpus != 0 and count_gpus() else "cpu")
    with (
        scratch.temporary() as work,
        closing(
            ModelBuilder(source, WorkerEnv(device, home(), work, needs.requirements))
        ) as builder,
        torch_support.undisturbed(None),  # `__init__` is seeded, and the caller's draws are not.
    ):
        description = builder.describe()
        check_model(weights, description, source.path.name)
        role = role or list(weights.card.roles)[-1]
        if role not in description.roles:
            known = ", ".join(description.roles)
            raise GaitbenchError(f"{source.path.name} has no {role}. Pick one of: {known}.")
        needed = description.needed(role)
        try:
            weights.check_roles([one for one in needed if description.roles[one].fits] or [role])
        except InapplicableError as error:
            raise GaitbenchError(f"Can't load the {role}: {error}.") from None
        model = builder.build(ModelSetup.of(role, description, weights.states[seed]), seed).model
    torch_support.evaluate(model)
    roles = {name: card for name, card in weights.card.roles.items() if name in needed}
    card = weights.card.model_copy(update={"roles": roles})
    vars(model)[state.CARD] = replace(weights, card=card, states=[])
    return model
