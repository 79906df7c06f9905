"""Where the cases run, and how their rows are printed."""

import os
import platform
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from benchmarks import running

CASE_SECONDS = 120
HEADER = "| Case | Wall | CPU | Memory |\n|---|--:|--:|--:|"
_OUTSIDE_SETTINGS = ("MLFLOW_TRACKING_URI", "GAITBENCH_DATABASE_URL", "GAITBENCH_CACHE_GB")


class Bench:
    """Each group gets an empty `home`, and an empty `folder` for its files."""

    def __init__(self, scratch: Path, *, long: bool = False) -> None:
        self.long, self.failures = long, 0
        self.home, self.folder, self._used = scratch / "home", scratch / "files", scratch / "used"
        self._limit = running.TIME_LIMIT if long else CASE_SECONDS
        os.environ["GAITBENCH_HOME"] = str(self.home)
        for setting in _OUTSIDE_SETTINGS:
            os.environ.pop(setting, None)

    def run(self, groups: Mapping[str, Callable[["Bench"], None]]) -> None:
        print(
            f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}. "
            "CPU time is that of all a case's processes, and memory that of its largest."
        )
        for name, group in groups.items():
            for folder in (self.home, self.folder):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
            print(f"\n## {name}\n\n{group.__doc__}\n")
            print(HEADER, flush=True)
            start = time.perf_counter()
            with self._surviving("The rest of the group"):
                group(self)
            print(f"\nWith making its inputs: {time.perf_counter() - start:.0f} s.", flush=True)

    def command(self, label: str, *arguments: object) -> None:
        """Time a gaitbench command, from start to exit."""
        with self._surviving(label):
            self.row(label, *running.gaitbench(*arguments, limit=self._limit)[:3])

    def call(self, label: str, code: str) -> None:
        """Time some Python, in a new interpreter that imports gaitbench."""
        with self._surviving(label):
            program = f"import gaitbench\n{code}"
            self.row(label, *running.python("-c", program, limit=self._limit)[:3])

    def first_use(self, label: str | None = None) -> None:
        """Leave the home as the first `submit gei` does: with the walkers, and one result."""
        if self._used.exists() and label is None:
            shutil.copytree(self._used, self.home, dirs_exist_ok=True)
            return
        run = running.gaitbench("submit", "gei")
        shutil.copytree(self.home, self._used, dirs_exist_ok=True)
        if label:
            self.row(label, *run[:3])

    @staticmethod
    def row(label: str, seconds: float, cpu_seconds: float, megabytes: float) -> None:
        print(
            f"| {label} | {seconds:.2f} s | {cpu_seconds:.2f} s | {megabytes:,.0f} MB |", flush=True
        )

    @contextmanager
    def _surviving(self, label: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failures += 1
            print(f"| {label} | **failed** | | |", flush=True)
            ours = isinstance(error, running.FailedError)
            print(error if ours else traceback.format_exc(), file=sys.stderr)
