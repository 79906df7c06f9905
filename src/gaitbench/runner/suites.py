"""Reading and running a suite: a TOML file of submissions, parameter grids, protocols and seeds."""

import math
import os
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..harness.errors import GaitbenchError
from ..harness.files.toml_file import problems_error, problems_in, read_toml
from ..harness.hashing import fingerprint
from ..harness.identity.libraries import BUILT_INS
from ..harness.observer import Observer
from ..harness.optimiser.steps import STEPS
from ..harness.plugin.needs import Needs
from ..harness.results.entries import Entry, title
from ..harness.results.report.formatting import score_text
from .built_ins import built_ins
from .request import ExecutionOptions, OnReport, RunReport, RunRequest
from .results.scores import scores_of
from .runs.run_submissions import run_submissions

MAX_SUBMISSIONS = 1000
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class _SharedKeys(BaseModel):
    """The keys that may stand at the top of the file too, for every run."""

    model_config = ConfigDict(extra="forbid")

    protocols: Names = []
    train_on: Names = []
    seeds: int = Field(default=1, ge=1, le=100)
    fit_workers: int = Field(default=1, ge=1)
    needs: dict[str, Any] = {}
    rerank: bool = False
    optimise: bool = True
    extra_metrics: Names = []


class _Run(_SharedKeys):
    """One `[[runs]]` table."""

    submission: Names = Field(min_length=1)
    weights: str | None = None
    init_weights: str | None = None
    set: dict[str, Any] = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}


class _Suite(_SharedKeys):
    """A whole suite file."""

    description: str = ""
    runs: list[_Run] = Field(min_length=1)


def run_suite(
    suite: str | Path,
    options: ExecutionOptions,
    observer: Observer,
    *,
    dry_run: bool,
    on_report: OnReport | None,
) -> pd.DataFrame:
    """Run every submission of a suite. Return the scores, or with `dry_run` the plan."""

    def say_headline(entry: Entry) -> None:
        metric, board = entry.headline[0], title(entry.board, entry.first.protocol)
        observer.say(f"{entry.label} on {board}: {metric} {score_text(entry, metric)}")

    runs = [(request, RunReport(request.label)) for request in read_suite(suite)]
    run_submissions(runs, options, observer, say_headline, dry_run=dry_run)
    reports = [report for _, report in runs]
    if on_report:
        for report in reports:
            on_report(report)
    _raise_failures(runs)
    if dry_run:
        return pd.DataFrame([row for report in reports for row in report.planned], dtype=object)
    return scores_of([entry for report in reports for entry in report.entries])


def _raise_failures(runs: Sequence[tuple[RunRequest, RunReport]]) -> None:
    """Raise one error that gives each reason once, after the submissions that it stopped."""
    stopped: dict[str, list[str]] = {}
    for request, report in runs:
        try:
            report.raise_failures()
        except GaitbenchError as error:
            stopped.setdefault(str(error), []).append(request.label)
    if stopped:
        parts = [f"{sum(map(len, stopped.values()))} of {len(runs)} submissions did not finish."]
        for reason, (first, *others) in stopped.items():
            names = f"{first} and {len(others)} more" if others else first
            parts.append(f"{names}: {reason}")
        raise GaitbenchError("\n\n".join(parts))


def list_suites() -> pd.DataFrame:
    """Return a row for each built-in suite."""
    rows = [
        [name, read_toml(path).get("description", "")] for name, path in _built_in_suites().items()
    ]
    return pd.DataFrame(rows, columns=["suite", "about"])


def read_suite(name: str | Path) -> list[RunRequest]:
    """Return a suite's requests, each once. All of a file's problems are reported together."""
    path = Path(name).expanduser()
    if not path.is_file() and not (path := _built_in_suites().get(str(name), path)).exists():
        known = ", ".join(_built_in_suites())
        raise GaitbenchError(f"There is no file {name}. Give a TOML file, or one of: {known}.")
    try:
        suite = _Suite.model_validate(read_toml(path))
    except ValidationError as error:
        known_keys = [*_Suite.model_fields, *_Run.model_fields]
        raise problems_error(
            path, list(problems_in(error, "", known_keys)), "guides/clusters"
        ) from None
    count = sum(len(r.submission) * math.prod(map(len, r.grid.values())) for r in suite.runs)
    if count > MAX_SUBMISSIONS:
        raise GaitbenchError(
            f"{path} makes {count:,} submissions. Split it into {MAX_SUBMISSIONS:,}s."
        )
    requests: dict[str, RunRequest] = {}
    problems: list[str] = []
    for number, entry in enumerate(suite.runs):
        inherited = {key: getattr(suite, key) for key in _SharedKeys.model_fields}
        whole = _Run(**inherited | entry.model_dump(exclude_unset=True))
        try:
            requests |= {
                fingerprint(vars(request)): request for request in _requests(whole, path.parent)
            }
        except GaitbenchError as error:
            problems += [f"runs.{number}.{line.rstrip('.')}" for line in str(error).splitlines()]
    if problems:
        raise problems_error(path, problems, "guides/clusters")
    return list(requests.values())


def _requests(entry: _Run, folder: Path) -> Iterator[RunRequest]:
    if both := sorted(entry.set.keys() & entry.grid.keys()):
        raise GaitbenchError(f"grid.{both[0]}: it is in `set` too. Keep one")
    needs = Needs.checked(entry.needs, "needs")
    protocols, train_on = (
        [str(folder / name) if name.lower().endswith(".toml") else name for name in names]
        for names in (entry.protocols, entry.train_on)
    )
    metrics = [str(_path_from(folder, name)) for name in entry.extra_metrics]
    for name in entry.submission:
        file = _path_from(folder, name)
        if not os.path.isfile(file) and name not in built_ins():  # noqa: PTH113 (it never raises)
            raise GaitbenchError(f"submission: {file} is no file, and {name} no built-in")
        for values in product(*entry.grid.values()):
            given = entry.set | dict(zip(entry.grid, values, strict=True))
            parameters = {key: _parameter_value(value, folder) for key, value in given.items()}
            submission = str(file) if file.is_file() else name
            yield RunRequest(
                submission,
                protocols,
                parameters,
                entry.seeds,
                train_on,
                needs,
                entry.rerank,
                metrics,
                fit_workers=entry.fit_workers,
                in_suite=True,
                steps=STEPS if entry.optimise else (),
                weights=entry.weights and _path_from(folder, entry.weights),
                init_weights=entry.init_weights and _path_from(folder, entry.init_weights),
            )


def _path_from(folder: Path, name: str) -> Path:
    """Return a path that a suite gives, as a path from the working folder. It never raises."""
    return folder / os.path.expanduser(name.replace("\0", "?"))  # noqa: PTH111


def _parameter_value(value: Any, folder: Path) -> Any:
    """Return a value that names a file beside the suite as a path from the working folder."""
    looks_like_one = isinstance(value, str) and bool(Path(value).suffix or "/" in value)
    return str(folder / value) if looks_like_one and os.path.exists(folder / value) else value  # noqa: PTH110 (it never raises)


def _built_in_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_INS.glob("suites/*.toml"))}
