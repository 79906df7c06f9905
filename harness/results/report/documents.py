"""Results as JSON and as pandas tables. Rates are fractions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..entries import Entry, by_submission

if TYPE_CHECKING:
    import pandas as pd

_FLAGS = ("complete", "synthetic", "composed", "leaky", "self_reported")
_TEAM_FIELDS = ("team", "run_by_owner")


def result_document(entry: Entry) -> dict[str, Any]:
    """Return one entry as `--json` prints it."""
    return {
        "protocol": entry.first.protocol,
        **{flag: getattr(entry.board, flag) for flag in _FLAGS},
        "form": entry.board.form,
        "id": entry.id,
        "label": entry.label,
        "board": entry.board.id,
        "seeds": [result.seed for result in entry.results],
        "training": entry.first.training,
        "inputs": entry.inputs,
        "own_distances": entry.own_distances,
        **team_fields(entry),
        "tries": entry.tries,
        "withdrawn": entry.withdrawn,
        "metrics": {name: _score(entry, name) for name in entry.names},
        "scales": {name: scale_fields(entry, name) for name in entry.names},
        "matrices": {
            matrix.name: {"rows": matrix.rows, "columns": matrix.columns, "values": matrix.values}
            for matrix in entry.matrices
        },
        "notes": entry.notes,
        "audit": entry.board.audit,
        "cost": entry.first.cost,
        "versions": entry.first.versions,
        "command": entry.first.command,
    }


def submission_document(name: str, entries: Sequence[Entry]) -> dict[str, Any]:
    """Return a submission's entries as `--json` prints them."""
    return {
        "submission": name,
        "parameters": entries[0].submission.parameters if entries else {},
        "results": [result_document(entry) for entry in entries],
    }


def documents(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """Return a `submission_document` for each submission."""
    return [submission_document(own[0].submission.name, own) for own in by_submission(entries)]


def tidy(entries: Sequence[Entry]) -> "pd.DataFrame":
    """Return a row for each submission, protocol and metric."""
    import pandas as pd

    names = ["submission", "protocol", "metric", "value", "low", "high", "spread", "seeds"]
    parameters = sorted({name for entry in entries for name in entry.submission.parameters})
    rows = [
        [
            *(entry.submission.name, entry.first.protocol, metric),
            *(*vars(entry.estimate(metric)).values(), entry.spread(metric), len(entry.results)),
            *(getattr(entry.board, flag) for flag in _FLAGS),
            *(entry.first.training, entry.id, entry.board.id),
            *(", ".join(entry.inputs), entry.own_distances, entry.tries, entry.withdrawn),
            ", ".join(entry.board.form),
            *scale_fields(entry, metric).values(),
            *team_fields(entry).values(),
            *(entry.label, *map(entry.submission.parameters.get, parameters)),
        ]
        for entry in entries
        for metric in entry.names
    ]
    facts = ["training", "id", "board", "inputs", "own_distances", "tries", "withdrawn", "form"]
    facts += ["unit", "higher_is_better", *_TEAM_FIELDS]
    facts += ["label", *(f"param_{name}" for name in parameters)]
    table = pd.DataFrame(rows, columns=[*names, *_FLAGS, *facts])
    return table.astype(dict.fromkeys(["value", "low", "high", "spread"], float))


def scale_fields(entry: Entry, metric: str) -> dict[str, Any]:
    """Return a metric's unit and direction, as every JSON document and table names them."""
    scale = entry.scale(metric)
    return {"unit": scale.unit, "higher_is_better": scale.higher_is_better}


def team_fields(entry: Entry) -> dict[str, Any]:
    """Return the outside team that sent an entry, if any, and whether its code was run here."""
    return {name: getattr(entry.submission, name) for name in _TEAM_FIELDS}


def _score(entry: Entry, metric: str) -> dict[str, float | None]:
    spread = entry.spread(metric)
    return vars(entry.estimate(metric)) | ({} if spread is None else {"spread": spread})
