"""Computing a `Metric` from trials, with its interval and paired test, and adding it to a card."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints
from ...errors import GaitbenchError
from ..scorecard import Scorecard, metric_name
from ..statistics.bootstrap import Bootstrap, draw_counts
from .loading import ExtraMetric, ExtraMetrics, describe_error
from .metric import Metric, installed_metric
from .names import NOTE_START
from .trials import Trials

_ROUNDING = 1e-9


def add_metric(card: Scorecard, name: str, metric: Metric | str, trials: Trials) -> None:
    """Compute a metric and add it to a scorecard, unless it selects no trial.

    Args:
        card: The scorecard. The trials' subjects are indices in `card.subjects`.
        name: The name to store it under, such as "map/nm".
        metric: The metric, or the name of an installed one, such as "rank1" or "map".
        trials: What the protocol measured.

    Example:
        ```python
        add_metric(card, "accuracy", "accuracy", ClassificationTrials(scores, truth, classes, who))
        ```
    """
    if isinstance(metric, str):
        metric = installed_metric(metric)
    chosen = metric.select(trials)
    if not isinstance(chosen, Trials):
        raise GaitbenchError("`select` must return trials, such as `trials[mask]`.")
    if not len(chosen):
        return
    is_mean, scale = type(metric).combine is Metric.combine, metric.scale
    values = _measured(metric, chosen, is_mean)
    if is_mean and (scale.minimum, scale.maximum) == (0, 1):
        card.add_rate(name, values, chosen.weights, chosen.subjects, scale)
        return
    # Every model is resampled over the same subjects, whichever trials the metric selects.
    everyone = np.unique(trials.subjects)
    subjects = everyone.searchsorted(chosen.subjects)
    weights = chosen.weights / chosen.weights.sum()
    counts = draw_counts(len(everyone))
    if is_mean:
        bootstrap = _resampled_mean(values, weights, subjects, counts, scale.is_fraction)
    else:
        bootstrap = _resampled(metric, values, weights, subjects, counts)
    _check_range(metric, np.array([bootstrap.value]), "The score is")
    card.add_bootstrap(name, replace(bootstrap, value=scale.clip(bootstrap.value)), scale)


def add_metrics(card: Scorecard, extras: ExtraMetrics) -> None:
    """Add plug-in metrics to a finished scorecard, and drop its trials, which may be large.

    A metric that fails gets a note, and all other scores are kept.
    """
    card.notes += extras.notes
    for extra in extras.metrics:
        _add_extra(card, extra)
    card.trials = {}


def _add_extra(card: Scorecard, extra: ExtraMetric) -> None:
    metric, rows = extra.metric, {}
    failures: dict[str, list[str]] = {}
    for probe_set, trials in card.trials.items():
        if isinstance(trials, metric.reads):
            name = metric_name(extra.stored_name, probe_set)
            rows[probe_set or "all"] = [name]
            try:
                add_metric(card, name, metric, trials)
                if name not in card.metrics:
                    raise GaitbenchError("It selects no trial.")
            except (Exception, SystemExit) as error:
                failures.setdefault(describe_error(error), []).append(probe_set)
    title = f"{metric.title} ({extra.stored_name})" if metric.title else extra.stored_name
    card.add_table(title, [extra.name], rows)
    if meaning := (type(metric).__doc__ or metric.title).strip().partition("\n")[0]:
        card.define({extra.stored_name: meaning})
    for cause, sets in failures.items():
        where = f" for {', '.join(sets)}" if any(sets) else ""
        card.notes.append(f"{NOTE_START}{extra.name} has no score{where}. {cause}")
    if extra.file and not rows:
        card.notes.append(
            f"{NOTE_START}{extra.name} has no score. It reads {metric.reads.__name__}, which this "
            "kind of protocol does not have."
        )


def _measured(metric: Metric, trials: Trials, is_mean: bool) -> Floats:
    """Return what `measure` returns, as a checked and read-only array."""
    values = np.array(metric.measure(trials), float)
    if values.shape[: None if is_mean else 1] != (len(trials),):
        raise GaitbenchError(
            f"`measure` must return one number for each of the {len(trials):,} trials, but its "
            f"result has the shape {values.shape}."
        )
    if bad := int((~np.isfinite(values.reshape(len(values), -1))).any(axis=1).sum()):
        raise GaitbenchError(
            f"`measure` returned a NaN or an infinity for {bad:,} of the {len(trials):,} trials. "
            "Return a number for each, or leave them out with `select`."
        )
    if is_mean:
        _check_range(metric, values, "`measure` returned")
    values.flags.writeable = False
    return values


def _check_range(metric: Metric, values: Floats, start: str) -> None:
    scale = metric.scale
    for value in (float(values.min()), float(values.max())):
        if not np.isfinite(value):
            raise GaitbenchError(f"{start} {value}. Return a finite number.")
        if abs(scale.clip(value) - value) > _ROUNDING:
            raise GaitbenchError(
                f"{start} {value:g}, but the metric's minimum is {scale.minimum} and its maximum "
                f"is {scale.maximum}. Correct the metric, or its `unit`, `minimum` and `maximum`."
            )


def _resampled_mean(
    values: Floats, weights: Floats, subjects: Ints, counts: Floats, is_fraction: bool
) -> Bootstrap:
    sums, totals = (np.bincount(subjects, w, len(counts)) for w in (values * weights, weights))
    value, present = float(sums.sum()), totals > 0
    with np.errstate(invalid="ignore"):
        draws = (sums @ counts) / (totals @ counts)
    means = sums[present] / totals[present]
    span = float(means.std()) if means.std() > _ROUNDING and not is_fraction else 1.0
    return Bootstrap(value, draws, len(means), span, extremes=(means.min(), means.max()))


def _resampled(
    metric: Metric, values: Floats, weights: Floats, subjects: Ints, counts: Floats
) -> Bootstrap:
    value, draws = float(metric.combine(values, weights.copy())), np.full(counts.shape[1], np.nan)
    for draw, copies in enumerate(counts.T):
        changed = weights * copies[subjects]
        if changed.any():
            draws[draw] = metric.combine(values, changed / changed.sum())
    defined = draws[np.isfinite(draws)]
    span = float(np.ptp(defined)) if len(defined) and not metric.scale.is_fraction else 0.0
    return Bootstrap(value, draws, len(np.unique(subjects)), span or 1.0)
