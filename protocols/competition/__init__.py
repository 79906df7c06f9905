"""Competitions: an identification protocol cut in two, so that its labels stay with an organiser.

organiser: key -> export ............................. sheet + key -> grading -> boards
entrant:             task -> the engine -> sheet (or an upload file)
"""
