"""Importing modules in another process, since a broken one may crash or hang."""

import os
import subprocess
import sys
from collections.abc import Iterator

from ...harness.results.mlflow.telemetry import QUIET

SECONDS = 300

# It prints a line for each module, which is empty if the module loads.
_IMPORT_SCRIPT = """
import importlib, os, sys
answers = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8", errors="replace")
os.dup2(2, 1)
for module in sys.argv[1:]:
    try:
        importlib.import_module(module)
        print(file=answers)
    except Exception as error:
        print(f"{type(error).__name__}:", *str(error).split()[:40], file=answers)
os._exit(0)
"""


def import_failures(modules: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each module that can't be imported, with the cause."""
    while modules:
        try:
            trial = subprocess.run(
                [sys.executable, "-P", "-c", _IMPORT_SCRIPT, *modules],
                env=os.environ | QUIET,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=SECONDS,
            )
            output, ending = trial.stdout, f"it ends Python, with status {trial.returncode}"
        except subprocess.TimeoutExpired as late:
            output, ending = late.stdout or b"", f"it was still loading after {SECONDS} s"
        causes = [*output.decode().splitlines(), ending]
        yield from (
            (m, cause.rstrip(".")) for m, cause in zip(modules, causes, strict=False) if cause
        )
        modules = modules[len(causes) :]
