"""A Faster R-CNN with fuzzy clusters. Start reading at `clustering_frcnn.py`."""

from gaitbench.submissions.clustering_frcnn.clustering_frcnn import (
    FrcnnClassifier,
    FrcnnRecognizer,
    FrcnnSegmenter,
)

__all__ = ["FrcnnClassifier", "FrcnnRecognizer", "FrcnnSegmenter"]
