"""Who walks with whom."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from .chance import Chance

SIDE_BY_SIDE, CROSSING, FOLLOWING, APART = "side-by-side", "crossing", "following", "apart"
MINGLING = (SIDE_BY_SIDE, CROSSING, FOLLOWING)
ARRANGEMENTS = (*MINGLING, APART)

_AUDITIONS = 32  # How many walks are tried for a fitting heading, before any will do.


class Candidate(NamedTuple):
    row: int
    subject: str
    heading: tuple[int, int]


@dataclass
class Group:
    """Walks of different subjects, from the front of the scene to the back."""

    arrangement: str
    members: list[Candidate]

    def admits(self, candidate: Candidate) -> bool:
        return all(member.subject != candidate.subject for member in self.members)


def form_groups(
    candidates: Sequence[Candidate],
    sizes: Sequence[int],
    arrangements: Sequence[str],
    chance: Chance,
) -> tuple[list[Group], list[Candidate]]:
    """Share the walks of one view among groups. Return those, and the walks that fit in none."""
    queue = _queue(candidates, chance)
    fillable = _fillable(sizes, len(queue))
    groups: list[Group] = []
    spare: list[Candidate] = []
    while queue:
        tidy = [size for size in sizes if size <= len(queue) and fillable[len(queue) - size]]
        group = _recruit(queue, chance.pick(tidy or sizes), chance.pick(arrangements))
        while group.members and len(group.members) not in sizes:
            spare.append(group.members.pop())
        if group.members:
            groups.append(group)
    left_out = [candidate for candidate in spare if not _join(candidate, groups, sizes)]
    for group in groups:
        _settle(group, chance)
    return groups, left_out


def _queue(candidates: Sequence[Candidate], chance: Chance) -> list[Candidate]:
    """Deal the walks in rounds, so that the last ones left are of different subjects."""
    seen: Counter[str] = Counter()
    rounds = {}
    for candidate in chance.shuffled(candidates):
        rounds[candidate] = seen[candidate.subject]
        seen[candidate.subject] += 1
    return sorted(chance.shuffled(candidates), key=lambda candidate: -rounds[candidate])


def _fillable(sizes: Sequence[int], most: int) -> list[bool]:
    """Say for each number of walks whether groups of these sizes can take them all."""
    fillable = [True]
    for count in range(1, most + 1):
        fillable.append(any(size <= count and fillable[count - size] for size in sizes))
    return fillable


def _recruit(queue: list[Candidate], size: int, arrangement: str) -> Group:
    group = Group(arrangement, [queue.pop(0)])
    across, nearing = group.members[0].heading
    # Nobody is mirrored, so people meet head on only where the data has both directions.
    heading = (-across if arrangement == CROSSING else across, nearing)
    while len(group.members) < size:
        admitted = list(islice(filter(group.admits, queue), _AUDITIONS))
        if not admitted:
            break
        chosen = next((other for other in admitted if other.heading == heading), admitted[0])
        queue.remove(chosen)
        group.members.append(chosen)
    return group


def _join(candidate: Candidate, groups: Sequence[Group], sizes: Sequence[int]) -> bool:
    for group in groups:
        if len(group.members) + 1 in sizes and group.admits(candidate):
            group.members.append(candidate)
            return True
    return False


def _settle(group: Group, chance: Chance) -> None:
    # The queue favours subjects with many walks, and who stands in front must not.
    group.members = chance.shuffled(group.members)
    ways = {member.heading[0] for member in group.members}
    if group.arrangement != APART and {-1, 1} <= ways:
        group.arrangement = CROSSING
