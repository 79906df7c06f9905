"""Three CNNs for the head, body and legs. Start reading at `triplet_branch.py`."""

from gaitbench.submissions.triplet_branch.triplet_branch import (
    TripletBranchClassifier,
    TripletBranchRecognizer,
)

__all__ = ["TripletBranchClassifier", "TripletBranchRecognizer"]
