"""A tiny home to submit to, and a look at what its database holds."""

import sqlite3
from contextlib import closing

import gaitbench

PROTOCOLS = """dataset = "walkers"
[protocols.early]
kind = "identification"
train = { subject = "first 3" }
test = { subject = "not first 6" }
gallery = { run = "01" }
probe = { run = "02" }

[protocols.late]
kind = "identification"
train = { subject = "first 6" }
test = { subject = "not first 7" }
gallery = { run = "01" }
probe = { run = "02" }
"""


def add_tiny_walkers():
    gaitbench.add_walkers(subjects=16, frames=3, views=(54, 90), runs=(2, 0, 0))


def stored_rows(home):
    """Return every stored submission, result and detail, with all its columns."""
    with closing(sqlite3.connect(home / "results.db")) as database:
        tables = ("submission", "result", "detail")
        return {row for table in tables for row in database.execute(f"SELECT * FROM {table}")}
