"""The adapter for models trained in OpenGait. Start reading at `opengait.py`."""

from gaitbench.submissions.opengait.opengait import OpenGait, OpenGaitClassifier

__all__ = ["OpenGait", "OpenGaitClassifier"]
