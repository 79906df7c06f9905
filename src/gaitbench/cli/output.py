"""Keeping standard output for JSON alone."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TextIO


@contextmanager
def own_stdout(exclusive: bool) -> Iterator[TextIO]:
    """Send whatever else is printed, by Python or by compiled code, to standard error."""
    if not exclusive:
        yield sys.stdout
        return
    sys.stdout.flush()
    # It is never given back, since a model may still print as the process ends.
    with os.fdopen(os.dup(1), "w") as kept, redirect_stdout(sys.stderr):
        os.dup2(2, 1)
        yield kept
