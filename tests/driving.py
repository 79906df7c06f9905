"""Calling gaitbench as users do."""

import os
import subprocess
import sys
import time

import psutil

import gaitbench

COMMAND = [sys.executable, "-m", "gaitbench"]
MEAN = """
class MeanSilhouette(Recognizer):
    def embed(self, walk):
        return walk.silhouettes.mean(axis=0).ravel()
"""


def submit(file, protocols="walkers/per-view", **options):
    """Score in this process, and return the table by metric."""
    return gaitbench.submit(file, protocols, workers=0, **options).set_index("metric")


def run(*arguments, prefix=(), **options):
    words = [*prefix, *COMMAND, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=300, **options)


def strays():
    """Return the processes, other than ours and its helpers, that were given this test's home."""
    found = []
    for process in psutil.process_iter():
        try:
            ours = process.environ().get("GAITBENCH_HOME") == os.environ["GAITBENCH_HOME"]
            if ours and process.ppid() != os.getpid() and process.status() != "zombie":
                found.append(process.cmdline())
        except psutil.Error:
            continue
    return found


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.1)
