"""The split for validation: a protocol's own task, on a seeded fifth of its training subjects."""

import numpy as np
import pandas as pd

from ..harness.arrays import Bools, Ints
from ..harness.data.recordings import VIDEO
from ..harness.hashing import fingerprint
from .selection import Clauses, select
from .split import NO_ROWS, InapplicableError, Pairing, Split

SUFFIX = "-validation"
SHARE = 0.2
FEWEST = 2


def person_ids(walks: pd.DataFrame) -> "pd.Series[str]":
    """Return each row's subject, or the scene's own id if its people aren't named."""
    return walks["subject"].where(walks["subject"] != "", walks["run"])


def validation_split(
    walks: pd.DataFrame, split: Split, sides: dict[str, tuple[Clauses | None, Clauses]]
) -> Split:
    """Return a split of the training walks alone. `sides` has each set's gallery and probes."""
    who = person_ids(walks)
    trained = sorted(set(who.iloc[split.train]), key=fingerprint)
    if set(trained) & set(who.iloc[split.test]):
        raise InapplicableError("it tests the people that it trains on, so none can be held out")
    if len(trained) < 2 * FEWEST:
        raise InapplicableError(f"it needs {2 * FEWEST} training subjects, and has {len(trained)}")
    held = np.zeros(len(walks), bool)
    held[split.train] = True
    held &= who.isin(trained[: max(FEWEST, round(SHARE * len(trained)))]).to_numpy()

    def rows(selection: Clauses | None) -> Ints:
        return NO_ROWS if selection is None else np.flatnonzero(select(walks, selection) & held)

    pairings = [Pairing(name, *map(rows, selections)) for name, selections in sides.items()]
    enrols = any(gallery is not None for gallery, _ in sides.values())
    if not any(len(one.probes) and (len(one.gallery) or not enrols) for one in pairings):
        pairings = [_unlisted(walks, held, next(iter(sides)), enrols)]
    return Split(split.train[~held[split.train]], pairings)


def _unlisted(walks: pd.DataFrame, held: Bools, name: str, enrols: bool) -> Pairing:
    """Make every second walk a probe, for a protocol that lists only its test subjects' probes."""
    rows = np.flatnonzero(held)
    if not enrols:
        return Pairing(name, NO_ROWS, rows)
    chosen = walks.iloc[rows]
    videos = chosen.get(VIDEO, pd.Series("", chosen.index)).fillna("")
    videos = videos.where(videos != "", rows.astype(str))  # A video's passes stay together.
    places = videos.groupby(chosen["subject"]).transform(lambda own: own.factorize()[0])
    second = places.to_numpy(int) % 2 == 1
    return Pairing(name, rows[~second], rows[second])
