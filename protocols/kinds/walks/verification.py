"""The verification and open-set metrics of an identification protocol."""

from ....harness.metrics.scorecard import Chart, Scorecard, metric_name
from ....harness.metrics.verification.collectors import METRIC_TITLES, ScoreCollector


def add_verification(card: Scorecard, collector: ScoreCollector, sets: list[str]) -> None:
    """Add each metric that there are enough impostors to measure."""
    rows, lines = {}, {}
    for name, curve in zip(sets, collector.add_metrics(card, sets), strict=True):
        rows[name or "all"] = [metric_name(metric, name) for metric in METRIC_TITLES]
        if len(curve):
            lines[name or "all"] = [(x, y) for x, y in curve.tolist()]
    card.add_table("Verification and open-set identification", list(METRIC_TITLES.values()), rows)
    if lines:
        chart = Chart("det", "DET", "false accept rate", "false reject rate", lines, log_x=True)
        card.charts.append(chart)
