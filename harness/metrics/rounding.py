"""Reducing a scorecard to a few rounded scores, which are safe to show to an outsider."""

import math

from .scorecard import Scorecard
from .statistics.intervals import Estimate

PUBLIC_DIGITS = 3


def rounded_scorecard(card: Scorecard) -> Scorecard:
    """Return only a scorecard's headline, rounded.

    Outcomes, sums by subject and cells all reveal labels. So would a score's last digits, since
    an entrant can use ties to give each probe a different weight.
    """
    public = Scorecard([], card.headline)
    for name in card.headline:
        public.add(name, _rounded(card.metrics[name]), card.scales[name])
        if name in card.chance:
            public.chance[name] = round(card.chance[name], PUBLIC_DIGITS)
    return public


def _rounded(exact: Estimate) -> Estimate:
    """Round the interval outwards, so that it still covers and never has zero width."""
    value, step = round(exact.value, PUBLIC_DIGITS), 10**PUBLIC_DIGITS
    if exact.low is None or exact.high is None:
        return Estimate(value)
    return Estimate(value, math.floor(exact.low * step) / step, math.ceil(exact.high * step) / step)
