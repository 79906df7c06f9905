"""Holding and entering competitions: the blind export, predictions, entries and the reveal."""
