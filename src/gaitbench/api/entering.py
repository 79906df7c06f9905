"""Sending entries to another lab's intake, and following them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..terminal import Terminal

if TYPE_CHECKING:
    from ..harness.plugin.models import Model


def send_entry(
    submission: str | Path | type[Model] | Sequence[type[Model]],
    url: str,
    *,
    parameters: Mapping[str, Any] | None = None,
    weights: str | Path | None = None,
    name: str | None = None,
    public_source: bool = False,
    token: str | None = None,
    wait: bool = True,
    confirm: Callable[[], bool] | None = None,
    quiet: bool = False,
    on_status: Callable[[dict[str, Any]], object] | None = None,
) -> dict[str, Any]:
    """Send a model or a competition's CSV to an intake, which scores it on its owner's data.

    Args:
        submission: A Python file, a class or a built-in's name. It is sent with the modules that
            it imports and the files that it names. A `.zip` or `.csv` file is sent as it is.
        url: The intake's address. It must start with `https://`, unless it is on this machine.
        parameters: Arguments for the model's `__init__`. A file that one names is sent too.
        weights: A folder that `gaitbench.weights` wrote. Nothing is then trained.
        name: The entry's name on the leaderboard, after your team's. The default is the file's.
        public_source: Whether the leaderboard shows the code and its parameters.
        token: Your team's token. The default is the variable `GAITBENCH_TOKEN`. Without either,
            it is asked for.
        wait: Whether to follow the entry until it has a score.
        confirm: A function to call once the files have been listed. If it returns False, nothing
            is sent.
        quiet: Whether to hide the list of files, the progress and the log.
        on_status: A function to call with the last status, even if the entry has failed.

    Returns:
        The entry's status, with its `id`, `name`, `state` and `scores`. Each score has a
        `protocol`, a `metric`, and a rounded `value`, `low` and `high`.

    Raises:
        GaitbenchError: If it holds a secret, is refused, or fails.

    Example:
        >>> gaitbench.send_entry("my_model.py", "https://lab.example.org/intake")["scores"]
    """
    from ..runner.intake.client import entries
    from ..runner.intake.client.connection import Connection

    request = entries.EntryRequest(submission, parameters or {}, weights, name, public_source)
    intake = Connection(url, token)
    with Terminal(quiet=quiet) as terminal:
        entry = entries.send(request, intake, terminal, confirm)
        entry = entries.follow(entry.id, intake, terminal) if wait else entry
    return entries.outcome(entry, on_status)


def follow_entry(
    url: str,
    entry: str,
    *,
    token: str | None = None,
    quiet: bool = False,
    on_status: Callable[[dict[str, Any]], object] | None = None,
) -> dict[str, Any]:
    """Show the log of an entry that your team has sent, and wait until it has a score.

    Args:
        url: The intake's address.
        entry: The entry's `id`.
        token: Your team's token, as for `send_entry`.
        quiet: Whether to hide the progress and the log.
        on_status: A function to call with the last status, even if the entry has failed.

    Returns:
        The entry's status, as from `send_entry`.

    Raises:
        GaitbenchError: If the entry has failed.

    Example:
        >>> gaitbench.follow_entry("https://lab.example.org/intake", "3f9a1c2e7b04")
    """
    from ..runner.intake.client import entries
    from ..runner.intake.client.connection import Connection

    with Terminal(quiet=quiet) as terminal:
        return entries.outcome(entries.follow(entry, Connection(url, token), terminal), on_status)


def sent_entries(url: str, *, token: str | None = None) -> dict[str, Any]:
    """List the entries that your team has sent to an intake.

    Args:
        url: The intake's address.
        token: Your team's token, as for `send_entry`.

    Returns:
        Your `team`, and the status of each of its `entries`, newest first. `left_today` and `left`
        say how many more it may send, and are None if there is no limit. `intake` has the
        `protocols`, the `deadline` and the other rules.

    Example:
        >>> gaitbench.sent_entries("https://lab.example.org/intake")["left_today"]
    """
    from ..runner.intake.client.connection import Connection
    from ..runner.intake.messages import TeamStatus

    intake = Connection(url, token)
    team = intake.message(TeamStatus, "api/team").model_dump(mode="json")
    return team | {"intake": intake.intake.model_dump(mode="json")}
