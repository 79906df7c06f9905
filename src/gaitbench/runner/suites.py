"""Suites: submissions, parameter grids, protocols and seeds, run as one pool of work."""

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
from ..harness.plugin.needs import Needs
from ..harness.results.report.documents import tidy
from ..terminal import Terminal
from .built_ins import built_ins
from .request import ExecutionOptions, RunReport, RunRequest
from .run_submissions import run_submissions

MOST_ORDERS = 1000
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class _Shared(BaseModel):
    """The keys that may stand at the top of the file too, for every run."""

    model_config = ConfigDict(extra="forbid")

    protocols: Names = []
    train_on: Names = []
    seeds: int = Field(default=1, ge=1, le=100)
    needs: dict[str, Any] = {}
    rerank: bool = False


class _Run(_Shared):
    submission: Names = Field(min_length=1)
    set: dict[str, Any] = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}


class _Suite(_Shared):
    description: str = ""
    runs: list[_Run] = Field(min_length=1)


def run(
    suite: str | Path,
    *,
    workers: int | None = None,
    address: str | None = None,
    fresh: bool = False,
    reuse: bool = False,
    dry_run: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Run a suite file or a built-in suite. Return a row for each submission, protocol and metric.

    With `dry_run`, return the plan and what is cached. If some submissions fail, the others are
    scored and stored, and then GaitbenchError is raised.
    """
    orders = [(order, RunReport(order.label)) for order in read_suite(suite)]
    with Terminal(quiet=quiet) as terminal:
        run_submissions(
            orders, ExecutionOptions(workers, address, fresh, reuse), terminal, dry_run=dry_run
        )
    raise_failures(orders)
    return plan_table(orders) if dry_run else tidy([e for _, r in orders for e in r.entries])


def plan_table(orders: Sequence[tuple[RunRequest, RunReport]]) -> pd.DataFrame:
    rows = [{"submission": order.label} | row for order, done in orders for row in done.planned]
    return pd.DataFrame(rows, dtype=object)


def raise_failures(orders: Sequence[tuple[RunRequest, RunReport]]) -> None:
    """Give each reason once, after the submissions that it stopped."""
    stopped: dict[str, list[str]] = {}
    for order, report in orders:
        try:
            report.raise_failures()
        except GaitbenchError as error:
            stopped.setdefault(str(error), []).append(order.label)
    if stopped:
        count = f"{sum(map(len, stopped.values()))} of {len(orders)} submissions did not finish."
        reasons = [
            f"{first}{f' and {len(others)} more' * bool(others)}: {reason}"
            for reason, (first, *others) in stopped.items()
        ]
        raise GaitbenchError("\n\n".join([count, *reasons]))


def list_suites() -> pd.DataFrame:
    """Return a row for each built-in suite."""
    rows = [[name, read_toml(path).get("description", "")] for name, path in _built_in().items()]
    return pd.DataFrame(rows, columns=["suite", "about"])


def read_suite(name: str | Path) -> list[RunRequest]:
    """Return a suite's orders, each once. All of a file's problems are reported together."""
    path = Path(name).expanduser()
    if not path.is_file() and not (path := _built_in().get(str(name), path)).exists():
        known = ", ".join(_built_in())
        raise GaitbenchError(f"There is no file {name}. Give a TOML file, or one of: {known}.")
    try:
        suite = _Suite.model_validate(read_toml(path))
    except ValidationError as error:
        known_keys = [*_Suite.model_fields, *_Run.model_fields]
        raise problems_error(
            path, list(problems_in(error, "", known_keys)), "guides/clusters"
        ) from None
    count = sum(len(r.submission) * math.prod(map(len, r.grid.values())) for r in suite.runs)
    if count > MOST_ORDERS:
        raise GaitbenchError(f"{path} makes {count:,} submissions. Split it into {MOST_ORDERS:,}s.")
    orders: dict[str, RunRequest] = {}
    problems: list[str] = []
    for number, entry in enumerate(suite.runs):
        inherited = {key: getattr(suite, key) for key in _Shared.model_fields}
        whole = _Run(**inherited | entry.model_dump(exclude_unset=True))
        try:
            orders |= {fingerprint(vars(order)): order for order in _orders(whole, path.parent)}
        except GaitbenchError as error:
            problems += [f"runs.{number}.{line.rstrip('.')}" for line in str(error).splitlines()]
    if problems:
        raise problems_error(path, problems, "guides/clusters")
    return list(orders.values())


def _orders(entry: _Run, folder: Path) -> Iterator[RunRequest]:
    if both := sorted(entry.set.keys() & entry.grid.keys()):
        raise GaitbenchError(f"grid.{both[0]}: it is in `set` too. Keep one")
    needs = Needs.checked(entry.needs, "needs")
    protocols, train_on = (
        [str(folder / name) if name.lower().endswith(".toml") else name for name in names]
        for names in (entry.protocols, entry.train_on)
    )
    for name in entry.submission:
        # Unlike Path's methods, these never raise, whatever the file holds.
        file = folder / os.path.expanduser(name.replace("\0", "?"))  # noqa: PTH111
        if not os.path.isfile(file) and name not in built_ins():  # noqa: PTH113
            raise GaitbenchError(f"submission: {file} is no file, and {name} no built-in")
        for values in product(*entry.grid.values()):
            given = entry.set | dict(zip(entry.grid, values, strict=True))
            parameters = {key: _anchored(value, folder) for key, value in given.items()}
            submission = str(file) if file.is_file() else name
            yield RunRequest(
                submission, protocols, parameters, entry.seeds, train_on, needs, entry.rerank
            )


def _anchored(value: Any, folder: Path) -> Any:
    """Return a value that names a file beside the suite as a path from the working folder."""
    looks_like_one = isinstance(value, str) and bool(Path(value).suffix or "/" in value)
    return str(folder / value) if looks_like_one and os.path.exists(folder / value) else value  # noqa: PTH110 (it never raises)


def _built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_INS.glob("suites/*.toml"))}
