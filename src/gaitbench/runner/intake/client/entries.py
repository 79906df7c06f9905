"""Sending an entry to an intake, and following it until it has a score."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from ....harness.errors import GaitbenchError
from ....harness.observer import Observer
from ....harness.plurals import counted
from ...built_ins import Submitted
from ..messages import EntryStatus, TeamStatus
from .connection import Connection, UnreachableError

if TYPE_CHECKING:
    from .packing import Package

FIRST_PAUSE, LONGEST_PAUSE = 0.2, 10.0
MOST_FAILURES = 30
"""After this many requests in a row with no answer, which take some minutes, it gives up."""
MOST_LISTED = 50
_CHUNK = 2**20
_STAGES = {
    "trial": "It is being tried on the synthetic walkers.",
    "running": "It is being scored on the real data. That run's output is private.",
}


@dataclass(frozen=True)
class EntryRequest:
    """What an entrant asks to send. `gaitbench.send_entry` describes the fields."""

    submission: Submitted
    parameters: Mapping[str, Any]
    weights: str | Path | None
    name: str | None
    public_source: bool


def send(
    request: EntryRequest,
    intake: Connection,
    observer: Observer,
    confirm: Callable[[], bool] | None,
) -> EntryStatus:
    """Show what an entry holds, upload it, and return its first status."""
    from .packing import packed

    is_csv = str(request.submission).lower().endswith(".csv")
    if is_csv and (request.parameters or request.weights or request.name or request.public_source):
        raise GaitbenchError(
            "A CSV file is scored as it is, under your team's name. Leave out --set, --weights, "
            "--name and --public-source."
        )
    # Ask first: a server that refuses a large upload may hang up before its answer is read.
    team = intake.message(TeamStatus, "api/team")
    if team.refusal:
        raise GaitbenchError(team.refusal.message)
    with packed(request.submission, request.parameters, request.weights, intake.intake) as package:
        observer.say(f"For {intake.url}, from {team.team}:\n{_listing(package)}")
        if not is_csv:
            who = "Everyone" if request.public_source else "Only the intake's owner"
            observer.say(f"{who} will be able to read this code.")
        if confirm and not confirm():
            raise GaitbenchError("Nothing was sent.")
        query = package.query | ({"name": request.name} if request.name else {})
        query["public_source"] = "true" if request.public_source else ""
        path = f"api/entries?{urlencode({key: text for key, text in query.items() if text})}"
        try:
            entry = intake.message(EntryStatus, path, _chunks(package, observer), package.size)
        except UnreachableError as error:
            raise GaitbenchError(
                f"{error}\nThe entry may have arrived. Before you send it again, look with: "
                f"gaitbench entries {intake.url}"
            ) from None
    observer.say(f"Sent. To come back to it: gaitbench entries {intake.url} {quote(entry.id)}")
    return entry


def follow(key: str, intake: Connection, observer: Observer) -> EntryStatus:
    """Show an entry's place in the queue and its trial's log as they change, until it ends."""
    path, said, shown = f"api/entries/{quote(key, safe='')}", "", ""
    pause, failures, has_whole_log = FIRST_PAUSE, 0, False
    while True:
        try:
            entry = intake.message(EntryStatus, path)
            if entry.state != "waiting" and not has_whole_log:
                log = intake.request(f"{path}/log").decode(errors="replace")
                has_whole_log = entry.state != "trial"
                log = log if has_whole_log else log[: log.rfind("\n") + 1]
                observer.printed(log.removeprefix(shown))
                shown = log
            if entry.state in ("done", "failed"):
                return entry
            failures, news = 0, _progress_text(entry)
            has_whole_log &= entry.state == "running"  # After a restart, it may be tried again.
        except UnreachableError:
            failures, news = failures + 1, "The intake doesn't answer. Your entry is kept there."
            if failures == MOST_FAILURES:
                raise
        if news != said:
            observer.say(said := news)
        time.sleep(pause)
        pause = min(1.2 * pause, LONGEST_PAUSE)


def outcome(
    entry: EntryStatus, on_status: Callable[[dict[str, Any]], object] | None
) -> dict[str, Any]:
    """Give an entry's status to `on_status`. Return it too, unless the entry has failed."""
    status = entry.model_dump(mode="json")
    if on_status:
        on_status(status)
    if entry.state == "failed":
        counts = "counts" if entry.counted else "does not count"
        raise GaitbenchError(f"{entry.name} has no score. {entry.message} It {counts} as an entry.")
    return status


def _progress_text(entry: EntryStatus) -> str:
    if entry.ahead:
        return f"It waits behind {counted(entry.ahead, 'entry', 'entries')}."
    return _STAGES.get(entry.state, "It is next in the queue.")


def _listing(package: "Package") -> str:
    """Return a line for each file. If there are many, those of one folder share a line."""
    from .packing import size_text

    folders: dict[str, list[int]] = {}
    for name, size in package.sizes.items():
        folder, slash, _ = name.partition("/")
        is_short = len(package.sizes) <= MOST_LISTED
        folders.setdefault(name if is_short else folder + slash, []).append(size)
    lines = [
        f"{size_text(sum(sizes)):>12}  {name}{f' ({len(sizes):,} files)' if sizes[1:] else ''}"
        for name, sizes in folders.items()
    ]
    lines += [f"Not sent: {path}, since {why}." for path, why in package.left_out.items()]
    return "\n".join(line if line.isprintable() else ascii(line) for line in lines)


def _chunks(package: "Package", observer: Observer) -> Iterator[bytes]:
    package.content.seek(0)
    total = -(-package.size // _CHUNK)
    for done in range(1, total + 1):
        yield package.content.read(_CHUNK)
        observer.progress("Sending megabytes", done, total)
