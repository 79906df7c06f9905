"""GaitBase. Start reading at `gaitbase.py`."""

from gaitbench.submissions.gaitbase.gaitbase import GaitBase

__all__ = ["GaitBase"]
