"""The interface through which long calls report progress and messages."""


class Observer:
    """Receives progress and messages. This base class ignores them."""

    def progress(self, label: str, done: int, total: int | None, detail: str = "") -> None:
        """Report that `done` of a task's `total` steps are finished."""

    def rest(self) -> None:
        """Report that this thread's task has ended, finished or not."""

    def say(self, text: str) -> None:
        """Report a line of plain text."""

    def printed(self, text: str) -> None:
        """Report text that a submission printed on a worker."""

    def overheard(self, text: str) -> None:
        """Report text that it printed in this process, which the user has seen already."""
