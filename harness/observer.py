"""Who is told how a long call is going."""


class Observer:
    """Hears of progress and of remarks. This one ignores both."""

    def progress(self, label: str, done: int, total: int | None, detail: str = "") -> None:
        """Hear that `done` of a task's `total` steps are finished."""

    def say(self, text: str) -> None:
        """Hear a line of plain text."""
