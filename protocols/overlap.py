"""Refusing a model that was trained on the people that it is tested on."""

import difflib
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..harness.arrays import Ints
from ..harness.data.progress import silent
from ..harness.data.store import dataset_names
from ..harness.errors import GaitbenchError
from .material import open_material
from .protocol import Applied, Protocol, all_protocols, find_protocols
from .selection import EVERYTHING, select
from .split import InapplicableError
from .validation import people


def declared_protocols(trained_on: Sequence[str]) -> list[tuple[str, Protocol, bool]]:
    """Return each name that is known here, its protocol, and whether it means all the subjects.

    Other names, such as "ImageNet", are data that no protocol here tests on.
    """
    known = all_protocols(validation=True)
    by_name = {_plain(protocol.name): (protocol, False) for protocol in known}
    by_name |= {_plain(protocol.dataset): (protocol, True) for protocol in known[::-1]}
    found = []
    for name in trained_on:
        if name.lower().endswith(".toml"):
            found += [(name, protocol, False) for protocol in find_protocols(name)]
        elif _plain(name) in by_name:
            found.append((name, *by_name[_plain(name)]))
        elif whole := by_name.get(_plain(name.partition("/")[0])):
            # A split that isn't known here could hold any of the data set's subjects.
            found.append((name, *whole))
        elif near := difflib.get_close_matches(_plain(name), by_name, 1, cutoff=0.85):
            raise GaitbenchError(
                f'trained_on names "{name}", which is no protocol, but is close to '
                f"{by_name[near[0]][0].name}. Correct it, so that an overlap can't hide."
            )
    return found


def refuse_declared_overlap(trained_on: Sequence[str], tested: Applied) -> None:
    for name, protocol, everyone in declared_protocols(trained_on):
        if protocol.population != tested.protocol.population:
            continue
        added = protocol.dataset in dataset_names() and protocol.dataset != tested.protocol.dataset
        tables = [tested.walks]
        if added:
            tables.append(open_material(protocol.dataset, silent).table(protocol.kind.unit))
        selection = EVERYTHING if everyone else protocol.kind.train or EVERYTHING
        seen: set[str] = set()
        for walks in tables:
            # Without the columns of a listed split, any subject may have been trained on.
            fits = all(column in walks for clause in selection for column in clause)
            rows: Ints = np.flatnonzero(select(walks, selection if fits else EVERYTHING))
            if fits and protocol.kind.validation and not everyone:
                with suppress(InapplicableError):
                    rows = protocol.kind.split(walks).train
            seen.update(people(walks).iloc[rows])
        _refuse_subjects(f"The weights were trained on the subjects of {name}", seen, tested)


def refuse_borrowed_overlap(trained: Applied, tested: Applied) -> None:
    """Check a training set from another protocol, by its subjects and by its walks' content."""
    lead = f"--train-on {trained.protocol.name} fits on its training data"
    walks = trained.walks.iloc[trained.split.train]
    if trained.protocol.population == tested.protocol.population:
        _refuse_subjects(lead, set(people(walks)), tested)
    test = tested.walks.iloc[tested.split.test]
    _refuse_subjects(lead, set(people(test)[test["digest"].isin(walks["digest"])]), tested)


def _refuse_subjects(lead: str, seen: set[str], tested: Applied) -> None:
    if shared := sorted(seen & set(people(tested.walks).iloc[tested.split.test])):
        raise GaitbenchError(
            f"{lead}, which overlap the test subjects of {tested.protocol.name}: "
            f"{len(shared):,} of them, from {shared[0]} to {shared[-1]}. "
            "Score it on a protocol whose test subjects it has not seen."
        )


def _plain(name: str) -> str:
    return re.sub(r"[^\w/]|_", "", name.lower())
