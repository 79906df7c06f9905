"""Checking an archive's results before they are stored.

The checks are of shape, size and safety, so that no archive can break a ranking or a page. They
don't show that a score is true: only running the model again can.
"""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    NonNegativeFloat,
    NonNegativeInt,
    StrictFloat,
    StrictInt,
    ValidationError,
)
from sqlmodel import SQLModel

from ...files.safe_zip import DAMAGE_ERRORS, SafeZip
from ...metrics.scale import Scale
from ...metrics.scorecard import Chart, Matrix, Table
from ...metrics.statistics.bootstrap import STORED_DRAWS
from ..board_identity import identity_of
from ..db.tables import CHANCE, Board, Detail, RedoRecipe, Result, Submission
from ..entries import stored_scale
from ..misses import from_outcomes
from ..redo.recipe import StoredRecipe
from ..redo.stored import imported_recipe
from .archive_file import MOST_BYTES, InvalidArchiveError, first_problem

TOLERANCE = 1e-6

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class ArchivedResult:
    """One result of an archive, with the rows that it refers to."""

    submission: Submission
    board: Board
    result: Result
    detail: Detail
    recipe: StoredRecipe | None

    def __str__(self) -> str:
        return f"{self.submission.name!r} on {self.board.protocol!r}, seed {self.result.seed}"


class _Published(BaseModel):
    """A row of `Board.published`."""

    model: str
    source: str
    note: str
    metrics: dict[str, float]


class _Cost(BaseModel, strict=True, extra="allow"):
    """The keys of `Result.cost` that pages read."""

    hardware: str = ""
    threads: NonNegativeInt = 0
    parameters: NonNegativeFloat = 0
    training_seconds: NonNegativeFloat = 0
    seconds_a_frame: NonNegativeFloat = 0
    seconds_a_walk: NonNegativeFloat = 0
    flops_a_walk: NonNegativeFloat = 0
    embedding_size: NonNegativeFloat = 0
    inputs: list[str] = []
    optimised: dict[str, list[str]] = {}
    embedding_shape: list[int] = []


class _JsonColumns(BaseModel):
    """The contents of the JSON columns, whose types the tables don't declare."""

    tables: list[Table]
    matrices: list[Matrix]
    charts: list[Chart]
    curves: dict[str, list[tuple[int, float | None]]]
    cost: _Cost
    sides: dict[str, dict[str, StrictInt]]
    chance: dict[str, StrictFloat]
    published: list[_Published]
    scales: dict[str, Scale]


def checked_results(rows: Sequence[SQLModel]) -> list[ArchivedResult]:
    """Return the checked results that an archive's rows make up."""
    recipes = _recipes([row for row in rows if isinstance(row, RedoRecipe)])
    rows = [row for row in rows if not isinstance(row, RedoRecipe)]
    keyed: dict[tuple[type, str], Any] = {
        (type(row), row.result_id if isinstance(row, Detail) else vars(row)["id"]): row
        for row in rows
    }
    if len(keyed) < len(rows):
        raise InvalidArchiveError("two of its rows have one id")
    try:
        results = [
            ArchivedResult(
                keyed[Submission, row.submission_id],
                keyed[Board, row.board_id],
                row,
                keyed[Detail, row.id],
                recipes.get((row.submission_id, row.board_id)),
            )
            for row in rows
            if isinstance(row, Result)
        ]
    except KeyError as error:
        raise InvalidArchiveError(
            f"a result lacks its {error.args[0][0].__name__.lower()}"
        ) from None
    first_seeds: dict[tuple[str, str], Any] = {}
    for archived in results:
        try:
            _check_fields(archived)
            _check_metrics(archived)
            shapes = _check_outcomes(archived), _matrix_shapes(archived.detail)
            first = first_seeds.setdefault((archived.submission.id, archived.board.id), shapes)
            _require(shapes == first, "the probes or matrices differ from those of another seed")
        except InvalidArchiveError as error:
            raise InvalidArchiveError(f"for {archived}, {error}") from None
    return results


def _recipes(rows: Sequence[RedoRecipe]) -> dict[tuple[str, str], StoredRecipe]:
    try:
        return {(row.submission_id, row.board_id): imported_recipe(row) for row in rows}
    except ValidationError as error:
        raise InvalidArchiveError(
            f"a recipe is not as it should be ({first_problem(error)!r:.300})"
        ) from None


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise InvalidArchiveError(problem)


def _check_fields(archived: ArchivedResult) -> None:
    submission, board, result = archived.submission, archived.board, archived.result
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
        counts = {"sides": board.sides, "chance": board.counts.get(CHANCE, {})}
        inner = _JsonColumns.model_validate(
            counts | vars(board) | vars(result) | vars(archived.detail)
        )
    except ValidationError as error:
        raise InvalidArchiveError(
            f"a field is not as it should be ({first_problem(error)})"
        ) from None
    for parts in ("tables", "matrices", "charts"):
        for given, read in zip(getattr(archived.detail, parts), getattr(inner, parts), strict=True):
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


def _check_metrics(archived: ArchivedResult) -> None:
    result = archived.result
    _require(result.headline and result.headline[0] in result.metrics, "the main score is missing")
    for name, numbers in result.metrics.items():
        _require(re.fullmatch(r"[\w./-]+", name), f"{name!r} is not a metric's name")
        if len(numbers) != 3 or (value := numbers[0]) is None:
            raise InvalidArchiveError(f"{name} has no value and interval")
        _require((numbers[1] is None) == (numbers[2] is None), f"{name} has half an interval")
        is_fraction = stored_scale(result.scales, name).is_fraction
        _require(not is_fraction or value <= 1 + TOLERANCE, f"{name} is over 100%")
    for name, sums in _arrays(result.sums).items():
        valid = _are_finite(sums, (2, len(archived.detail.subjects))) and (sums[1] >= 0).all()
        valid = valid and abs(sums[1].sum() - 1) < TOLERANCE  # These are the subjects' weights.
        _require(valid and name in result.metrics, f"{name!r} has invalid sums by subject")
    for name, draws in _arrays(result.draws).items() if result.draws else ():
        valid = _are_finite(draws, (2 + STORED_DRAWS,)) and (draws[:2] > 0).all()
        _require(valid and name in result.metrics, f"{name!r} has misshapen draws")


def _check_outcomes(archived: ArchivedResult) -> int:
    """Return the number of probes. A kind of protocol may keep no outcomes."""
    if not (outcomes := _arrays(archived.detail.outcomes)):
        return 0
    _require({"probe", "set", "credit"} <= outcomes.keys(), "the per-probe outcomes are incomplete")
    credit = outcomes["credit"]
    shapes = {outcomes[name].shape for name in ("probe", "set", "credit")}
    _require(shapes == {(credit.size,)}, "the outcomes are not one for each probe")
    valid = credit.dtype.kind != "U" and not (abs(credit - 0.5) > 0.5 + TOLERANCE).any()
    _require(valid, "a credit is outside 0 to 1")
    from_outcomes(outcomes)
    return credit.size


def _matrix_shapes(detail: Detail) -> list[tuple[int, int]]:
    return [(len(matrix["rows"]), len(matrix["columns"])) for matrix in detail.matrices]


def _are_finite(array: NDArray[Any], shape: tuple[int, ...]) -> bool:
    return array.shape == shape and array.dtype.kind == "f" and bool(np.isfinite(array).all())


def _arrays(content: bytes) -> Arrays:
    """Read an `.npz` that holds only numbers and text, in at most two dimensions."""
    try:
        with SafeZip(io.BytesIO(content), MOST_BYTES) as archive:
            archive.check_size(archive.sizes)
            for name in archive.sizes:
                shape, dtype = archive.header(name)
                plain = name.endswith(".npy") and dtype.kind in "biufU" and len(shape) <= 2
                _require(plain, f"{name!r} is no plain array")
            return archive.arrays()
    except DAMAGE_ERRORS as error:
        raise InvalidArchiveError(str(error)) from None
