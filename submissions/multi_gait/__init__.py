"""Our own system for people who walk together. Start reading at `multi_gait.py`."""

from gaitbench.submissions.multi_gait.multi_gait import (
    FillingRecognizer,
    PixelSegmenter,
    PixelTracker,
)

__all__ = ["FillingRecognizer", "PixelSegmenter", "PixelTracker"]
