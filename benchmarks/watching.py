"""Run a command, and print its wall time, CPU time, peak memory and output as JSON.

python benchmarks/watching.py SECONDS_ALLOWED COMMAND...
"""

import json
import resource
import subprocess
import sys
import time
from contextlib import suppress

import psutil

SAMPLE_SECONDS = 0.25
GRACE_SECONDS = 20


def watch(limit: float, words: list[str]) -> tuple[float, float, float, str]:
    # The system's totals leave out processes that nobody waits for, such as Ray's workers.
    sampled: dict[int, float] = {}
    largest, start = 0, time.perf_counter()
    command = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while (said := _finished(command, SAMPLE_SECONDS)) is None:
        if time.perf_counter() - start > limit:
            command.terminate()
            if _finished(command, GRACE_SECONDS) is None:
                command.kill()
            sys.exit(f"It was stopped after {limit:g} s.")
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                sampled[process.pid] = sum(process.cpu_times()[:2])
                largest = max(largest, process.memory_info().rss)
    seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if command.returncode:
        sys.exit(said[1] or f"Its exit status was {command.returncode}.")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cpu = max(used.ru_utime + used.ru_stime, sum(sampled.values()))
    return seconds, cpu, max(peak, largest) / 2**20, said[0]


def _finished(command: "subprocess.Popen[str]", seconds: float) -> tuple[str, str] | None:
    try:
        return command.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        return None


if __name__ == "__main__":
    print(json.dumps(watch(float(sys.argv[1]), sys.argv[2:])))
