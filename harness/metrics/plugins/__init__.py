"""Metrics as plug-ins: the `Metric` class, the trials that it reads, and how it is loaded."""
