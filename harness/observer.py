"""Who is told how a long call is going."""


class Observer:
    """Hears of progress and of remarks. This one ignores both."""

    def progress(self, label: str, done: int, total: int | None, detail: str = "") -> None:
        """Hear that `done` of a task's `total` steps are finished."""

    def rest(self) -> None:
        """Hear that this thread's task is over, finished or not."""

    def say(self, text: str) -> None:
        """Hear a line of plain text."""

    def printed(self, text: str) -> None:
        """Hear some of what a submission printed on a worker."""

    def overheard(self, text: str) -> None:
        """Hear some of what it printed in this process, which the user has seen already."""
