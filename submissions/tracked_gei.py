"""A whole system from three baselines: find people, track them, and compare energy images."""

from gaitbench.submissions.colour_tracker import BackgroundSubtraction, ColourTracker
from gaitbench.submissions.gei import EnergyImage

__all__ = ["BackgroundSubtraction", "ColourTracker", "TrackedEnergyImage"]


class TrackedEnergyImage(EnergyImage):
    name = "tracked-gei"
