"""Running a command as a user would, with its time and peak memory."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    megabytes: float  # Of its largest process.
    output: str


def gaitbench(*arguments: object) -> Run:
    start = time.perf_counter()
    words = [sys.executable, "-m", "gaitbench", *map(str, arguments)]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"This failed: {' '.join(words)}")
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024, output)
