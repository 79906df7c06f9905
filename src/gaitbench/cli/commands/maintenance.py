"""The commands that look after an installation."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from ...harness.errors import GaitbenchError
from ...harness.plurals import counted
from ..options import Address


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE.zip", help="From `gaitbench export`.")],
    on_conflict: Annotated[
        Literal["refuse", "keep", "add", "replace"],
        typer.Option(
            help="If a result has other scores here: stop, keep only yours, add it as a new row, "
            "or add it and withdraw yours."
        ),
    ] = "refuse",
) -> None:
    """Check the results that another installation exported, and add them."""
    from ...runner.results.archive import import_results

    table = import_results(file, on_conflict=on_conflict)
    conflicts = {"kept": "Kept your scores for", "replaced": "Withdrew your scores for"}
    for row in table.to_dict("records"):
        if done := conflicts.get(row["outcome"]):
            print(f"{done} {row['submission']!r} on {row['protocol']!r}, seed {row['seed']}.")
    added, present = ((table["outcome"] == outcome).sum() for outcome in ("added", "present"))
    print(f"Results in {file}: {len(table):,}. Added: {added:,}. Here already: {present:,}.")


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove all that no run is using. Results stay.")
    ] = False,
) -> None:
    """Show the size of the cache of fitted models and outputs, or clear it."""
    from rich.filesize import decimal

    from ...harness.execution.cache import size_limit
    from ...harness.home import home

    most = size_limit.limit()
    if clear:
        print(f"Freed {decimal(sum(one.size for one in size_limit.clear()))}.")
    held = size_limit.contents()
    print(
        f"{home() / 'cache'} holds {decimal(sum(one.size for one in held))}"
        f"{', which is in use' if clear and held else ''}. "
        f"Its limit is {most / 1e9:g} GB ({size_limit.SETTING})."
    )
    for sort in sorted({one.category for one in held}):
        sizes = [one.size for one in held if one.category == sort]
        print(f"  {sort}: {len(sizes):,}, in {decimal(sum(sizes))}")


def doctor(address: Address = None) -> None:
    """Report versions, devices, stores and connections, and how to mend each problem."""
    from ...runner.doctor import findings

    # Plain text, which needs no library that may be broken.
    group, problems = "", 0
    for found in findings(address):
        if found.group != group:
            print(group := found.group)
        problems += found.problem
        label = f"  {found.name:<11}"
        if found.problem:  # On one line, so that its command can be copied.
            print(f"{label}PROBLEM: {found.text}", flush=True)
        else:
            lines = textwrap.wrap(found.text, 66, break_long_words=False, break_on_hyphens=False)
            print(label + f"\n{' ' * len(label)}".join(lines), flush=True)
    if problems:
        raise GaitbenchError(f"Found {counted(problems, 'problem')}.")
    print("Found no problem.")


COMMANDS: list[Callable[..., None]] = [import_, cache, doctor]
