"""Tables and plots for a paper."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd

    from ..runner.results.paper import PaperTable


def table(
    file: str | Path | None = None,
    protocols: str | Sequence[str] = (),
    *,
    metrics: str | Sequence[str] = (),
    conditions: bool = False,
    models: str | Sequence[str] = (),
    sort: Literal["name", "score"] = "name",
    parameters: str | Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    uncertainty: Literal["interval", "spread", "both", "none"] = "interval",
    digits: int = 1,
    chance: bool = False,
    caption: str = "",
) -> PaperTable:
    """Make a paper's table, with models as rows, protocols as columns, and the best in bold.

    Args:
        file: The `.tex`, `.md` or `.csv` file to write, if any.
        protocols: Protocols, data sets or patterns, in the order of their columns. By default,
            all that have results.
        metrics: The metrics to show, such as `rank1/cl`, `map` or `rank1/nm/*`. By default, each
            protocol's main metric.
        conditions: Whether to show a column for each condition, and for their mean.
        models: The rows to show, in order. Each is a name, an id, or a name with some settings,
            such as `gaitbase (steps=0)`. By default, all of them.
        sort: `name` orders the rows by name, or as in `models`. `score` puts the best first.
        parameters: Parameters that get columns of their own, as in an ablation.
        labels: New names for models, protocols, metrics or parameters, by their present names.
        uncertainty: What follows a score: its 95% `interval`, its `spread` over seeds, `both` or
            `none`.
        digits: The number of decimals in a percentage.
        chance: Whether to add a row with the score of random guesses.
        caption: Your own caption. It replaces the note that explains the metrics' names.

    Returns:
        The table, which a notebook displays.

    Raises:
        GaitbenchError: If a name fits nothing, or the file exists and is yours or was edited.

    Example:
        >>> gaitbench.table("results.tex", ["casia-b/lt", "ou-mvlp"], uncertainty="spread")
    """
    from ..harness.results.report.paper.table import TableOptions
    from ..runner.results.paper import make_table

    options = TableOptions(
        metrics=_listed(metrics),
        conditions=conditions,
        models=_listed(models),
        sort=sort,
        parameters=_listed(parameters),
        labels=labels or {},
        uncertainty=uncertainty,
        digits=digits,
        chance=chance,
        caption=caption,
    )
    return make_table(file, _listed(protocols), options)


def plot(
    file: str | Path,
    protocols: str | Sequence[str] = (),
    *,
    curve: str | None = None,
    along: str | None = None,
    metrics: str | Sequence[str] = (),
    conditions: bool = False,
    models: str | Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Plot several models together, and write the plot's data beside it as CSV.

    Args:
        file: The `.pdf`, `.png` or `.svg` file to write.
        protocols: Protocols, data sets or patterns. Each has panels of its own.
        curve: The curve to draw, such as `cmc`, `det` or `robustness`. By default, `cmc`.
        along: A parameter. With it, the plot shows scores along its values instead of a curve.
        metrics: With `along`, the metrics to draw. By default, each protocol's main metric.
        conditions: With `along`, whether to draw a panel for each condition.
        models: The models to draw, in order, as for `table`.
        labels: New names, as for `table`.

    Returns:
        The plot's data, with a row for each point. Rates are fractions.

    Example:
        >>> gaitbench.plot("cmc.pdf", "casia-b/lt", models=["gei", "gaitset"])
    """
    from ..harness.results.report.paper.table import TableOptions
    from ..runner.results.paper import make_plot

    options = TableOptions(_listed(metrics), conditions, _listed(models), labels=labels or {})
    return make_plot(file, _listed(protocols), curve, along, options)


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
