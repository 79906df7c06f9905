"""A metric's scale: its unit, its direction and its range."""

from dataclasses import dataclass

FRACTION = "fraction"


@dataclass(frozen=True)
class Scale:
    """How to read a metric. Whoever adds a metric to a scorecard declares it.

    Args:
        unit: "fraction" is shown as a percentage. Any other unit, such as "people" or "seconds",
            is shown as it is.
        higher_is_better: The direction in which models are ranked.
        minimum: The lowest possible value, or None for no limit.
        maximum: The highest possible value, or None for no limit.

    Example:
        >>> Scale("switches", higher_is_better=False, maximum=None).clip(-2)
        0.0
    """

    unit: str = FRACTION
    higher_is_better: bool = True
    minimum: float | None = 0.0
    maximum: float | None = 1.0

    @property
    def is_fraction(self) -> bool:
        """Whether the metric is shown as a percentage."""
        return self.unit == FRACTION

    def clip(self, value: float) -> float:
        """Return the nearest value that the metric can have."""
        if self.minimum is not None:
            value = max(value, self.minimum)
        if self.maximum is not None:
            value = min(value, self.maximum)
        return float(value)


RATE = Scale()
ERROR_RATE = Scale(higher_is_better=False)
RATE_LOST = Scale(higher_is_better=False, minimum=-1.0)
"""A rate minus the same rate in a harder test."""


def error_count(unit: str) -> Scale:
    """Return the scale of a count of errors, such as identity switches."""
    return Scale(unit, higher_is_better=False, maximum=None)
