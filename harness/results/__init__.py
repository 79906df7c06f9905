"""Stored results: writing them, reading them, ranking them and showing them.

`recording` stores a result. `board_identity` decides which board it joins, and `rows` which row.
`entries` reads results back, and `ranking` orders them. `run_log` and `attempts` write and read the
progress of running commands.
"""
