"""A tracker for any segmenter's people. Its entry is `person_tracker.py`."""

from gaitbench.submissions.person_tracker.person_tracker import PersonSegmenter, PersonTracker

__all__ = ["PersonSegmenter", "PersonTracker"]
