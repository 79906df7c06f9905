"""The built-in walkers as a source of recordings, and when they must be generated anew."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial

from ...harness.data import shelf
from ...harness.data.info import Origin
from ...harness.data.recordings import LABELS, Recording
from .walkers import VERSION, Walkers

NAME = "walkers"


def recordings(spec: Walkers) -> Iterable[Recording]:
    for key in spec.keys():  # noqa: SIM118 (no dict)
        labels = dict(zip(LABELS, key, strict=True))
        yield Recording(
            labels, f"generated {'/'.join(key)}", spec.frames, partial(spec.render, key)
        )


def origin(spec: Walkers) -> Origin:
    # Only what differs from the defaults, so that the built-in set follows them to a new version.
    defaults = asdict(Walkers())
    chosen = {name: value for name, value in asdict(spec).items() if value != defaults[name]}
    recipe = {"version": VERSION, "spec": chosen}
    return Origin(layout=NAME, source="the walkers generator", synthetic=True, recipe=recipe)


def spec_of(stored: Origin) -> Walkers:
    return Walkers(**stored.recipe["spec"])


def due(name: str) -> Walkers | None:
    """Return what must be generated before the data set `name` is used, if anything."""
    stored = shelf.read_info(name)
    if stored is None:
        return Walkers() if name == NAME else None
    outdated = stored.layout == NAME and stored.recipe["version"] != VERSION
    return spec_of(stored) if outdated else None
