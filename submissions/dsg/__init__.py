"""The dual-subject gait model. Start reading at `dsg.py`."""

from gaitbench.submissions.dsg.dsg import DsgClassifier, DsgRecognizer, DsgSegmenter, DsgTracker

__all__ = ["DsgClassifier", "DsgRecognizer", "DsgSegmenter", "DsgTracker"]
