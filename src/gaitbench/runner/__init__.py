"""The work behind the public functions of `gaitbench.api`. Nothing here prints.

A run goes through `request`, `planning`, `run_submissions` and `submission_run`. `boards` and
`provenance` describe what is stored with each score.
"""
