"""The error that users see."""


class GaitbenchError(Exception):
    """A problem that the user can mend. Its message says what, where and what to do next."""
