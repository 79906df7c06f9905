"""The commands that look after an installation."""

from collections.abc import Callable
from typing import Annotated

import typer


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove all that no run is using. Results stay.")
    ] = False,
) -> None:
    """Show the size of the cache of fitted models and outputs, or clear it."""
    from rich.filesize import decimal

    from ..harness.execution import cache_limit
    from ..harness.home import home

    most = cache_limit.limit()
    if clear:
        print(f"Freed {decimal(sum(one.size for one in cache_limit.clear()))}.")
    held = cache_limit.contents()
    print(
        f"{home() / 'cache'} holds {decimal(sum(one.size for one in held))}"
        f"{', which is in use' if clear and held else ''}. "
        f"Its limit is {most / 1e9:g} GB ({cache_limit.SETTING})."
    )
    for sort in sorted({one.sort for one in held}):
        sizes = [one.size for one in held if one.sort == sort]
        print(f"  {sort}: {len(sizes):,}, in {decimal(sum(sizes))}")


COMMANDS: list[Callable[..., None]] = [cache]
