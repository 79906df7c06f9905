"""Choosing which walks appear together in a composed scene."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from .seeded_random import SeededRandom

SIDE_BY_SIDE, CROSSING, FOLLOWING, APART = "side-by-side", "crossing", "following", "apart"
MINGLING = (SIDE_BY_SIDE, CROSSING, FOLLOWING)
ARRANGEMENTS = (*MINGLING, APART)

_MOST_TRIES = 32  # How many walks are tried for a fitting heading, before any will do.


class UngroupedWalk(NamedTuple):
    """A walk that has not been put in a group yet."""

    row: int
    subject: str
    heading: tuple[int, int]


@dataclass
class Group:
    """Walks of different subjects, from the front of the scene to the back."""

    arrangement: str
    members: list[UngroupedWalk]

    def accepts(self, candidate: UngroupedWalk) -> bool:
        return all(member.subject != candidate.subject for member in self.members)


def form_groups(
    candidates: Sequence[UngroupedWalk],
    sizes: Sequence[int],
    arrangements: Sequence[str],
    rng: SeededRandom,
) -> tuple[list[Group], list[UngroupedWalk]]:
    """Share the walks of one view among groups. Return those, and the walks that fit in none."""
    queue = _queue(candidates, rng)
    fillable = _fillable(sizes, len(queue))
    groups: list[Group] = []
    spare: list[UngroupedWalk] = []
    while queue:
        tidy = [size for size in sizes if size <= len(queue) and fillable[len(queue) - size]]
        group = _fill_group(queue, rng.pick(tidy or sizes), rng.pick(arrangements))
        while group.members and len(group.members) not in sizes:
            spare.append(group.members.pop())
        if group.members:
            groups.append(group)
    left_out = [candidate for candidate in spare if not _join(candidate, groups, sizes)]
    for group in groups:
        _order_by_depth(group, rng)
    return groups, left_out


def _queue(candidates: Sequence[UngroupedWalk], rng: SeededRandom) -> list[UngroupedWalk]:
    """Take one walk of each subject in turn, so that the last are of different subjects."""
    seen: Counter[str] = Counter()
    rounds = {}
    for candidate in rng.shuffled(candidates):
        rounds[candidate] = seen[candidate.subject]
        seen[candidate.subject] += 1
    return sorted(rng.shuffled(candidates), key=lambda candidate: -rounds[candidate])


def _fillable(sizes: Sequence[int], most: int) -> list[bool]:
    """Say for each number of walks whether groups of these sizes can take them all."""
    fillable = [True]
    for count in range(1, most + 1):
        fillable.append(any(size <= count and fillable[count - size] for size in sizes))
    return fillable


def _fill_group(queue: list[UngroupedWalk], size: int, arrangement: str) -> Group:
    group = Group(arrangement, [queue.pop(0)])
    across, nearing = group.members[0].heading
    # Nobody is mirrored, so people meet head on only where the data has both directions.
    heading = (-across if arrangement == CROSSING else across, nearing)
    while len(group.members) < size:
        admitted = list(islice(filter(group.accepts, queue), _MOST_TRIES))
        if not admitted:
            break
        chosen = next((other for other in admitted if other.heading == heading), admitted[0])
        queue.remove(chosen)
        group.members.append(chosen)
    return group


def _join(candidate: UngroupedWalk, groups: Sequence[Group], sizes: Sequence[int]) -> bool:
    for group in groups:
        if len(group.members) + 1 in sizes and group.accepts(candidate):
            group.members.append(candidate)
            return True
    return False


def _order_by_depth(group: Group, rng: SeededRandom) -> None:
    # The queue favours subjects with many walks, and who stands in front must not.
    group.members = rng.shuffled(group.members)
    ways = {member.heading[0] for member in group.members}
    if group.arrangement != APART and {-1, 1} <= ways:
        group.arrangement = CROSSING
