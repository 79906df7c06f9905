"""Progress on standard error."""

import time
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

from ..harness.observer import Observer

LOG_SECONDS = 5


class Terminal(Observer):
    """One bar at a time, with the time left. A log gets a line now and then instead."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=quiet or not (self._console.is_terminal or self._console.is_jupyter),
        )
        self._task: tuple[str, TaskID] | None = None
        self._started = self._logged = 0.0
        self._first = 0.0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end()

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def progress(self, label: str, done: int, total: int | None, detail: str = "") -> None:
        now, finished = time.monotonic(), total is not None and done >= total
        if self._task is None or self._task[0] != label:
            self._end()
            if finished:
                return
            self._task = label, self._bars.add_task(label, total=total, detail="")
            self._started, self._logged, self._first = now, now, (now, 0)
            if not self._bars.disable:
                self._bars.start()
        self._bars.update(self._task[1], completed=done, total=total, detail=detail)
        if not self._first[1]:
            self._first = now, done  # The rate is taken from here, since starting up is slow.
        if finished:
            self._end()
            self.say(f"{label}: done in {now - self._started:.1f} s.")
        elif self._bars.disable and now - self._logged >= LOG_SECONDS:
            self._logged, steps, left = now, done - self._first[1], ""
            if total and steps > 0:
                left = (
                    f" of {total:,}, {(now - self._first[0]) * (total - done) / steps:.0f} s left"
                )
            self.say(f"{label}: {done:,}{left}. {detail}".rstrip())

    def _end(self) -> None:
        if self._task:
            self._bars.remove_task(self._task[1])
            self._task = None
            if not self._bars.disable:
                self._bars.stop()
