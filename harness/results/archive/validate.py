"""Results from elsewhere, and what they must pass before they are stored."""

import io
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeFloat, StrictInt, ValidationError
from sqlmodel import SQLModel

from ...files import npy
from ...metrics.scale import Scale
from ...metrics.scorecard import Chart, Matrix, Table
from ...metrics.statistics.bootstrap import STORED_DRAWS
from ...metrics.statistics.intervals import rate
from ..board_identity import identity_of
from ..db.tables import Board, Detail, Result, Submission
from ..entries import stored_scale
from ..misses import from_outcomes
from .archive_file import MOST_BYTES, InvalidArchiveError, first_problem, unzipped

TOLERANCE = 1e-6

Arrays = dict[str, NDArray[Any]]
Recount = Callable[[Mapping[str, Any], Arrays, Collection[str]], Mapping[str, tuple[float, float]]]
"""From a board's definition and a result's outcomes, the bounds of some of its metrics."""


@dataclass(frozen=True)
class ArchivedResult:
    """One result, with the rows that it needs."""

    submission: Submission
    board: Board
    result: Result
    detail: Detail

    def __str__(self) -> str:
        return f"{self.submission.name!r} on {self.board.protocol!r}, seed {self.result.seed}"


class _Published(BaseModel):
    model: str
    source: str
    note: str
    metrics: dict[str, float]


class _Cost(BaseModel, strict=True, extra="allow"):
    hardware: str = ""
    parameters: NonNegativeFloat = 0
    training_seconds: NonNegativeFloat = 0
    seconds_a_frame: NonNegativeFloat = 0
    seconds_a_walk: NonNegativeFloat = 0
    flops_a_walk: NonNegativeFloat = 0
    embedding_size: NonNegativeFloat = 0
    inputs: list[str] = []
    embedding_shape: list[int] = []


class _Inner(BaseModel):
    """What the tables know only as JSON."""

    tables: list[Table]
    matrices: list[Matrix]
    charts: list[Chart]
    curves: dict[str, list[tuple[int, float | None]]]
    cost: _Cost
    counts: dict[str, dict[str, StrictInt]]
    published: list[_Published]
    scales: dict[str, Scale]


def assemble(rows: Sequence[SQLModel]) -> list[ArchivedResult]:
    keyed: dict[tuple[type, str], Any] = {
        (type(row), row.result_id if isinstance(row, Detail) else vars(row)["id"]): row
        for row in rows
    }
    if len(keyed) < len(rows):
        raise InvalidArchiveError("two of its rows have one id")
    try:
        return [
            ArchivedResult(
                keyed[Submission, row.submission_id],
                keyed[Board, row.board_id],
                row,
                keyed[Detail, row.id],
            )
            for row in rows
            if isinstance(row, Result)
        ]
    except KeyError as error:
        raise InvalidArchiveError(
            f"a result lacks its {error.args[0][0].__name__.lower()}"
        ) from None


def check(carried: ArchivedResult, recount: Recount) -> None:
    try:
        _check_form(carried)
        _check_scores(carried, recount)
    except InvalidArchiveError as error:
        raise InvalidArchiveError(f"for {carried}, {error}") from None


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise InvalidArchiveError(otherwise)


def _check_form(carried: ArchivedResult) -> None:
    submission, board, result = carried.submission, carried.board, carried.result
    # Ids and the names of sources become the names of files.
    optional = filter(None, [submission.model_id, submission.training_id, submission.legacy_id])
    for name in (submission.id, board.id, board.key, *optional):
        _require(re.fullmatch("[0-9a-f]{8,64}", name), f"the id {name!r} is no hash")
    for name in submission.sources:
        inside = not {"", ".", ".."} & set(re.split(r"[/\\]", name))
        _require(inside and not re.match(r".:|.*\0", name), f"the source {name!r} is no plain path")
    _require(0 <= result.seed < 2**31, "the seed is out of range")
    _require(1970 <= result.created.year < 9999, "the date is out of range")
    _require(len(board.intensities) % 4 == 0, "the board's intensities are cut short")
    _require(submission.self_reported == board.self_reported, "only part is self-reported")
    try:
        identity_of(board)
        inner = _Inner.model_validate(vars(board) | vars(result) | vars(carried.detail))
    except ValidationError as error:
        raise InvalidArchiveError(
            f"a field is not as it should be ({first_problem(error)})"
        ) from None
    for parts in ("tables", "matrices", "charts"):
        for given, read in zip(getattr(carried.detail, parts), getattr(inner, parts), strict=True):
            _require(given.keys() <= vars(read).keys(), f"its {parts} have unknown fields")
    for name, scale in inner.scales.items():
        _require(
            result.scales[name] == vars(scale), f"the scale of {name!r} is not as it should be"
        )
    for table in inner.tables:
        _require(
            {len(row) for row in table.rows.values()} == {len(table.columns)}, "a ragged table"
        )
    for matrix in inner.matrices:
        lengths = [len(row) for row in matrix.values]
        _require(lengths and lengths == [len(matrix.columns)] * len(matrix.rows), "a ragged matrix")


def _check_scores(carried: ArchivedResult, recount: Recount) -> None:
    result, sums = carried.result, _arrays(carried.result.sums)
    _require(result.headline and result.headline[0] in result.metrics, "the main score is missing")
    _require(sums.keys() <= result.metrics.keys(), "there are sums without a score")
    values = {}
    for name, figures in result.metrics.items():
        _require(re.fullmatch(r"[\w./-]+", name), f"{name!r} is no metric's name")
        _require(len(figures) == 3 and figures[0] is not None, f"{name} has no value and interval")
        value, low, high = figures
        assert value is not None
        values[name] = value
        _require((low is None) == (high is None), f"{name} has half an interval")
        scale = stored_scale(result.scales, name)
        _require(not scale.is_fraction or value <= 1 + TOLERANCE, f"{name} is over 100%")
        if name in sums:
            _check_rate(name, value, low, high, sums[name], len(carried.detail.subjects))
        else:
            _require(not re.match(r"rank\d|accuracy", name), f"{name} lacks its sums by subject")

    for name, draws in _arrays(result.draws).items() if result.draws else ():
        shaped = draws.shape == (2 + STORED_DRAWS,) and draws.dtype.kind == "f"
        valid = shaped and np.isfinite(draws).all() and (draws[:2] > 0).all()
        _require(valid and name in result.metrics, f"{name!r} has misshapen draws")

    outcomes = _arrays(carried.detail.outcomes)
    try:
        shapes = {outcomes[name].shape for name in ("probe", "set", "credit")}
        credit = outcomes["credit"]
        _require(shapes == {(credit.size,)} and credit.size, "the outcomes are not one a probe")
        _require(not (abs(credit - 0.5) > 0.5 + TOLERANCE).any(), "a credit is outside 0 to 1")
        from_outcomes(outcomes)
        bounds = recount(carried.board.definition, outcomes, sums)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        raise InvalidArchiveError("the per-probe outcomes are incomplete") from None
    for name, (least, most) in bounds.items():
        fits = least - TOLERANCE <= values[name] <= most + TOLERANCE
        _require(fits, f"{name} doesn't follow from the per-probe outcomes")


def _check_rate(
    name: str, value: float, low: float | None, high: float | None, sums: NDArray[Any], count: int
) -> None:
    _require(sums.shape == (2, count) and sums.dtype.kind == "f", f"{name} has misshapen sums")
    earned, weights = sums
    possible = ((earned >= 0) & (earned <= weights + TOLERANCE)).all()
    adds_up = abs(weights.sum() - 1) < TOLERANCE and abs(earned.sum() - value) < TOLERANCE
    _require(possible and adds_up, f"{name} doesn't follow from its sums by subject")
    if low is not None and high is not None:
        # The interval also depends on the number of trials, which isn't kept. But no number makes
        # it narrower than the spread between subjects allows, today or in release 0.1.0.
        least = min(3.5 * float(np.linalg.norm(earned - value * weights)), 0.5)
        narrowest = rate(earned, weights, np.array([10**9]))
        if narrowest.low is not None and narrowest.high is not None:
            least = min(least, narrowest.high - narrowest.low)
        holds = low - TOLERANCE <= value <= high + TOLERANCE
        wide = high - low >= least - TOLERANCE
        _require(holds and wide, f"the interval of {name} doesn't follow from its sums by subject")


def _arrays(content: bytes) -> Arrays:
    """Read an `.npz` of numbers and text, trusting none of the sizes that it declares."""
    arrays = {}
    for name, data in unzipped(io.BytesIO(content), MOST_BYTES, MOST_BYTES).items():
        file = io.BytesIO(data)
        try:
            shape, dtype = npy.read_header(file, len(data))
            plain = name.endswith(".npy") and dtype.kind in "biufU" and len(shape) <= 2
            _require(plain, f"{name!r} is no plain array")
            arrays[name.removesuffix(".npy")] = np.load(file, allow_pickle=False)
        except (ValueError, OverflowError):
            raise InvalidArchiveError(f"{name!r} is no plain array") from None
    return arrays
