"""Writing a run's messages and its model's output to a log."""

import time
from typing import TextIO

from ...harness.observer import Observer
from ...harness.redaction import redacted

PROGRESS_SECONDS = 10


class LogWriter(Observer):
    """An observer that writes plain text, with no secret and no terminal control character."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._progressed = file, time.monotonic()

    def printed(self, text: str) -> None:
        self._file.write("".join(c for c in redacted(text) if c.isprintable() or c in "\n\t"))
        self._file.flush()

    def say(self, text: str) -> None:
        self.printed(f"{text}\n")

    def progress(self, label: str, done: int, total: int | None, detail: str = "") -> None:
        if total and done >= total:
            self.say(f"{label}: done.")
        elif time.monotonic() - self._progressed >= PROGRESS_SECONDS:
            self._progressed = time.monotonic()
            self.say(f"{label}: {done:,}{f' of {total:,}' if total else ''}. {detail}".rstrip())
