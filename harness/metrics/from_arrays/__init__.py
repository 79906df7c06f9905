"""Checking the arrays that users give to `gaitbench.metrics`, and putting them in our forms."""
