"""Scoring a submission."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..harness.results.report.documents import tidy
from ..runner.request import ExecutionOptions, RunReport, RunRequest, listed
from ..runner.run_submissions import run_submissions
from ..terminal import Terminal


def submit(
    submission: str | Path,
    protocols: str | Sequence[str] = (),
    *,
    parameters: Mapping[str, Any] | None = None,
    seeds: int = 1,
    train_on: str | Sequence[str] = (),
    rerank: bool = False,
    workers: int | None = None,
    address: str | None = None,
    fresh: bool = False,
    reuse: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Score a file or a built-in submission, and return a row for each protocol and metric.

    If a protocol fails, the others are scored and stored, and then GaitbenchError is raised.
    """
    order = RunRequest(
        submission, listed(protocols), parameters or {}, seeds, listed(train_on), rerank=rerank
    )
    report = RunReport(str(submission))
    with Terminal(quiet=quiet) as terminal:
        run_submissions(
            [(order, report)], ExecutionOptions(workers, address, fresh, reuse), terminal
        )
    report.raise_failures()
    return tidy(report.entries)
