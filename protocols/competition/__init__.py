"""Competitions: an identification protocol whose test labels stay with an organiser.

The organiser creates a key (create, key, storage) and writes an export with no test labels
(export_format, write_export). An entrant reads the export and runs a model on it (read_export,
export_task), which gives a CSV of ranked walks (task, predictions). The organiser checks and
scores that CSV (read_predictions, grading).

upload_task writes the files that the GREW and HID servers take.
"""
