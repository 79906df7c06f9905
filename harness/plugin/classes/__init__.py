"""Submitting a class, such as one from a notebook, by generating a file that defines it."""
