"""The verification and open-set metrics of an identification protocol."""

from ....harness.metrics.scale import ERROR_RATE, RATE
from ....harness.metrics.scorecard import Chart, Scorecard, metric_name
from ....harness.metrics.verification.collectors import (
    FALSE_ACCEPT_RATES,
    FALSE_ALARM_RATES,
    ScoreCollector,
)


def add_verification(card: Scorecard, collector: ScoreCollector, sets: list[str]) -> None:
    """Add each metric that there are enough impostors to measure."""
    columns = {"eer": "EER"}
    columns |= {f"tar-far-{rate:g}": f"TAR at {100 * rate:g}% FAR" for rate in FALSE_ACCEPT_RATES}
    columns |= {
        f"fnir-fpir-{rate:g}": f"FNIR at {100 * rate:g}% FPIR" for rate in FALSE_ALARM_RATES
    }
    rows, lines = {}, {}
    for name in sets:
        verification = collector.verification(name)
        estimates = [
            (verification.eer, ERROR_RATE),
            *((estimate, RATE) for estimate in verification.true_accepts.values()),
            *((estimate, ERROR_RATE) for estimate in collector.open_set(name).values()),
        ]
        row = rows[name or "all"] = [metric_name(metric, name) for metric in columns]
        for metric, (estimate, scale) in zip(row, estimates, strict=True):
            if estimate:
                card.add(metric, estimate, scale)
        if len(verification.det):
            lines[name or "all"] = [(x, y) for x, y in verification.det.tolist()]
    card.add_table("Verification and open-set identification", list(columns.values()), rows)
    if lines:
        chart = Chart("det", "DET", "false accept rate", "false reject rate", lines, log_x=True)
        card.charts.append(chart)
