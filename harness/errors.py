"""The error that users see."""


class GaitbenchError(Exception):
    """A problem that the user can fix. Its message says what, where and what to do next."""
