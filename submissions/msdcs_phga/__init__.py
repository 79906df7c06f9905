"""Three CNNs at three scales. Start reading at `msdcs_phga.py`."""

from gaitbench.submissions.msdcs_phga.msdcs_phga import (
    MsdcsClassifier,
    MsdcsRecognizer,
    MsdcsSegmenter,
)

__all__ = ["MsdcsClassifier", "MsdcsRecognizer", "MsdcsSegmenter"]
