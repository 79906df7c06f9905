"""Running a command as a user would, with its time and peak memory."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

TIME_LIMIT = 3600


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float  # Of all its processes.
    megabytes: float  # Of its largest process.
    output: str


class FailedError(Exception):
    """A command failed, or ran out of time. The message is what it last said."""


def python(*arguments: object, limit: float = TIME_LIMIT) -> Run:
    # A small process starts the command, since a child's peak memory begins at its parent's.
    watch = [sys.executable, "-P", Path(__file__).with_name("watching.py"), str(limit)]
    words = [*watch, sys.executable, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        raise FailedError(done.stderr.strip())
    return Run(*json.loads(done.stdout))


def gaitbench(*arguments: object, limit: float = TIME_LIMIT) -> Run:
    return python("-m", "gaitbench", *arguments, limit=limit)
