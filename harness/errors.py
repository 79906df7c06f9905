"""The error that users see."""


class GaitbenchError(Exception):
    """A problem that the user can fix. Its message says what, where and what to do next.

    The command line prints the message with no traceback, and exits with status 1.

    Example:
        >>> try:
        ...     gaitbench.submit("my_model.py")
        ... except gaitbench.GaitbenchError as error:
        ...     print(error)
    """
