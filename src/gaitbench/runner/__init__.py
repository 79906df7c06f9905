"""The work behind the public functions of `gaitbench.api`. Nothing here prints.

A run goes through `request`, `planning` and then `runs`. `boards` and `provenance` describe what is
stored with each score.
"""
