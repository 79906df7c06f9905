"""The public functions: their signatures and docstrings, one module for each group of commands.

The work is done in `gaitbench.runner`. Each function imports its part when it is called, so that
a command loads only the libraries that it needs.
"""
