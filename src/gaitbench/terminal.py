"""The progress bars and messages that the Python calls write to standard error."""

import re
import textwrap
import threading
import time
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Column

from .harness.observer import Observer
from .harness.redaction import redacted

LOG_SECONDS = 5
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def strip_control_codes(text: str) -> str:
    """Return text without terminal control codes, such as those that move the cursor."""
    return _CONTROLS.sub("", text)


@dataclass
class _Bar:
    """One thread's progress bar, with the times from which its rate is worked out."""

    label: str
    task: TaskID
    started: float
    logged: float
    first: tuple[float, int]
    """The time and count of the first step. The rate starts there, since starting up is slow."""


class Terminal(Observer):
    """An observer that draws a bar for each thread. In a log file, it writes a line at times."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )
        has_widgets = self._console.is_jupyter and bool(find_spec("ipywidgets"))  # Bars need them.
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=self._console.width // 8),
            MofNCompleteColumn(table_column=Column(no_wrap=True)),
            TimeRemainingColumn(compact=True, table_column=Column(no_wrap=True)),
            # The detail gets the remaining width, so that it never hides the time.
            TextColumn("{task.fields[detail]}", markup=False, table_column=Column(ratio=1)),
            expand=True,
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=quiet or not (self._console.is_terminal or has_widgets),
        )
        self._bar_of_thread: dict[int, _Bar] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for thread in list(self._bar_of_thread):
            self._end(thread)

    def say(self, text: str) -> None:
        lines = redacted(text).split("\n")
        if self._console.is_terminal:
            lines = [_wrapped(line, self._console.width) for line in lines]
        self._console.print("\n".join(lines), soft_wrap=True)

    def printed(self, text: str) -> None:
        if text:
            self._console.print(
                redacted(strip_control_codes(text)).removesuffix("\n"), soft_wrap=True
            )

    def rest(self) -> None:
        self._end(threading.get_ident())

    def progress(self, label: str, done: int, total: int | None, detail: str = "") -> None:
        now, finished = time.monotonic(), total is not None and done >= total
        bar = self._bar_of_thread.get(threading.get_ident())
        if bar is None or bar.label != label:
            self.rest()
            if finished:
                return
            bar = self._begin(label, total, now)
        after_time = f"left  {detail}" if total else detail
        self._bars.update(bar.task, completed=done, total=total, detail=after_time)
        if not bar.first[1]:
            bar.first = now, done
        if finished:
            self.rest()
            self.say(f"{label}: done in {now - bar.started:.1f} s.")
        elif self._bars.disable and now - bar.logged >= LOG_SECONDS * len(self._bar_of_thread):
            bar.logged, steps, left = now, done - bar.first[1], ""
            if total and steps > 0:
                left = f" of {total:,}, {(now - bar.first[0]) * (total - done) / steps:.0f} s left"
            self.say(f"{label}: {done:,}{left}. {detail}".rstrip())

    def _begin(self, label: str, total: int | None, now: float) -> _Bar:
        with self._lock:
            task = self._bars.add_task(redacted(label), total=total, detail="")
            bar = self._bar_of_thread[threading.get_ident()] = _Bar(label, task, now, now, (now, 0))
            if not self._bars.disable:
                self._bars.start()
        return bar

    def _end(self, thread: int) -> None:
        with self._lock:
            if bar := self._bar_of_thread.pop(thread, None):
                self._bars.remove_task(bar.task)
                if not (self._bar_of_thread or self._bars.disable):
                    self._bars.stop()


def _wrapped(line: str, width: int) -> str:
    """Break a line between words, under its indent. A path or a command stays whole, to copy."""
    if "gaitbench " in line:
        return line
    indent = " " * (len(line) - len(line.lstrip()) + 2)
    return textwrap.fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
