"""Redoing a result: writing its recipe when it is scored, and following that recipe later."""
