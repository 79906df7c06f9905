"""Calling gaitbench as users do."""

import os
import subprocess
import sys
import time

import psutil

import gaitbench
from tests.forking import run_forked

COMMAND = [sys.executable, "-m", "gaitbench"]
MEAN = """
class MeanSilhouette(Recognizer):
    def embed(self, walk):
        return walk.silhouettes.mean(axis=0).ravel()
"""


def submit(file, protocols="walkers/per-view", **options):
    """Score in this process, and return the table by metric."""
    return gaitbench.submit(file, protocols, workers=0, **options).set_index("metric")


def run(*arguments, cwd=".", env=os.environ, timeout=300):
    """Run a command in a process of its own, and return what `subprocess.run` does."""
    words, options = list(map(str, arguments)), {"cwd": cwd, "env": env, "timeout": timeout}
    if sys.platform == "linux":
        return run_forked(words, **options)
    return subprocess.run([*COMMAND, *words], capture_output=True, text=True, **options)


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
