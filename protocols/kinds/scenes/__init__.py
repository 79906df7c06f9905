"""The kinds of protocol that score scenes, in which several people are in view.

They are in segmentation.py, tracking.py, reid.py and multi_person.py, and subclass `SceneKind`.
"""
