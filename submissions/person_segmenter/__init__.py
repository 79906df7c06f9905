"""A pretrained person segmenter. Its entry is `person_segmenter.py`."""

from gaitbench.submissions.person_segmenter.person_segmenter import PersonSegmenter

__all__ = ["PersonSegmenter"]
