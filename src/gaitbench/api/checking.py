"""The preflight alone."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..harness.data.store import BASE_HEIGHT
from ..harness.execution.engine import Engine
from ..harness.execution.pool import start_pool
from ..harness.execution.requests import Request, Training
from ..harness.plugin.source import Source
from ..protocols.kinds.kind import encode
from ..protocols.protocol import BUILT_IN_DATA
from .planning import Planner
from .starting import locate
from .terminal import Terminal

FIT_SUBJECTS, FIT_WALKS_EACH = 8, 8


def check(
    submission: str | Path,
    *,
    parameters: Mapping[str, Any] | None = None,
    workers: int = 1,
    quiet: bool = False,
) -> pd.DataFrame:
    """Try a submission on a few walks, after fitting it on a few more. Nothing is stored.

    Return a row for each of its classes, or raise GaitbenchError with what is wrong.
    """
    source = Source.read(locate(submission), dict(parameters or {}))
    with Terminal(quiet=quiet) as terminal:
        planner = Planner(terminal)
        name = next((protocol.dataset for protocol in planner.choose([])), BUILT_IN_DATA)
        walks = planner.dataset(name, BASE_HEIGHT).walks
        rows = []
        with closing(start_pool(source, workers)) as pool:
            engine = Engine(source, pool, planner.dataset, terminal)
            for role, traits in engine.description.roles.items():
                training = _tiny_training(name, walks) if traits.fits else None
                form = engine.check(Request(role, training, name, np.arange(len(walks))))
                rows.append([traits.name, role, name, form.shape, traits.metric, traits.precision])
    return pd.DataFrame(
        rows, columns=["submission", "role", "data", "shape", "metric", "precision"]
    )


def _tiny_training(dataset: str, walks: pd.DataFrame) -> Training:
    few = walks[walks["subject"].isin(walks["subject"].unique()[:FIT_SUBJECTS])]
    few = few.sample(frac=1, random_state=0).groupby("subject").head(FIT_WALKS_EACH).sort_index()
    return Training(dataset, few.index.to_numpy(), *encode(few["subject"]))
