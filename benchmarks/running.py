"""Running a command as a user would, with its time and peak memory."""

import json
import subprocess
import sys
from typing import NamedTuple

# A small process starts the command, since a child's peak memory begins at its parent's.
_MEASURE = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], capture_output=True, text=True)
if output.returncode:
    sys.exit(output.stderr)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(json.dumps([time.perf_counter() - start, peak, output.stdout]))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # Of its largest process.
    output: str


def gaitbench(*arguments: object) -> Run:
    words = [sys.executable, "-m", "gaitbench", *map(str, arguments)]
    return Run(*json.loads(subprocess.check_output([sys.executable, "-c", _MEASURE, *words])))
