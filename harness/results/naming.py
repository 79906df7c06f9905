"""The names of entries, such as `gaitbase (quick, steps=0)`. Every output uses them.

A name has the preset and the parameters that differ from their defaults. It also has whatever tells
it from its siblings, which are the other configurations of the same submission name in the
database. So an entry has one name on every board, but the name may grow when a sibling is added.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlmodel import Session, col, select

from .db.tables import Result, Submission
from .grouping import StoredModel, configuration_keys, stored_models
from .report.private_paths import PathRedactor

PRESET = "preset"
MOST_VARIED = 3
"""If siblings differ in more parameters than this, a name leaves out those at their defaults."""
LONGEST_VALUE = 40


@dataclass(frozen=True)
class Configuration:
    """One model with one set of settings, on any board. It is one row of a table.

    Attributes:
        key: The id of its oldest trained model.
        name: The submission's name.
        details: What sets it apart, such as `("quick", "steps=0")`. They hold no folder's name.
    """

    key: str
    name: str
    details: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """The name with its details. No two listed configurations have the same one."""
        return f"{self.name} ({', '.join(self.details)})" if self.details else self.name

    def short_label(self, width: int) -> str:
        """Return the label with the submission's name cut to `width`. The details stay whole."""
        return _shortened(self.name, width) + self.label.removeprefix(self.name)


@dataclass(eq=False)
class _Sibling:
    """A configuration while it is named."""

    key: str
    model: StoredModel
    values: dict[str, str]
    """Its parameters as text."""
    shown: set[str]
    """The parameters that its name has."""
    listed: bool
    more: list[str] = field(default_factory=list)
    """The details that follow the parameters."""

    def text(self) -> Hashable:
        return frozenset((name, self.values[name]) for name in self.shown), tuple(self.more)


def load_configurations(
    session: Session, names: Collection[str] | None = None
) -> dict[tuple[str, str], Configuration]:
    """Return each entry's configuration, by its submission's id and its board's.

    `names` limits them to the submissions with those names.
    """
    models = {model.id: model for model in stored_models(session, names)}
    keys = configuration_keys(models.values())
    listed = {key for (own, board), key in keys.items() if board in models[own].listed}
    query = select(Submission.id, Submission.parameters, Submission.files, Submission.identity)
    if names is not None:
        query = query.where(col(Submission.name).in_(names))
    stored: dict[str, list[Any]] = {key: columns for key, *columns in session.exec(query)}
    by_name: dict[str, list[_Sibling]] = defaultdict(list)
    for key in dict.fromkeys(keys.values()):
        parameters, files, identity = stored[key]
        public = PathRedactor(files).cut(parameters)
        values = {name: str(value) for name, value in public.items()}
        changed = identity.get("parameters", ()) if identity else _given(session, key, values)
        # One that is no identifier is an option of gaitbench's, such as re-ranking.
        shown = {n for n in values if n in changed or n == PRESET or not n.isidentifier()}
        sibling = _Sibling(key, models[key], values, shown, key in listed)
        sibling.more += [f"from {option}" for option in (identity or {}).get("weights", ())]
        by_name[models[key].name].append(sibling)
    named = {found.key: found for siblings in by_name.values() for found in _named(siblings)}
    return {entry: named[key] for entry, key in keys.items()}


def _given(session: Session, key: str, parameters: Collection[str]) -> list[str]:
    """Return the parameters in a model's command. Release 0.1.0 didn't store which had changed."""
    if not parameters:
        return []
    command = session.exec(select(Result.command).where(Result.submission_id == key)).first()
    return re.findall(r"--set '?(\w+)=", command or "")


def _named(siblings: Sequence[_Sibling]) -> list[Configuration]:
    """Name the configurations of one submission name, which come oldest first."""
    for sibling in siblings:
        if sibling.model.lent:
            sibling.more.append(sibling.model.training)
    for group in _alike(siblings, lambda sibling: sibling.model.self_reported):
        if len(varied := _varied(group)) <= MOST_VARIED:
            _show(group, varied)
    for group in _alike(siblings, _Sibling.text):
        if len({sibling.model.self_reported for sibling in group}) > 1:
            for sibling in group:
                if sibling.model.self_reported:
                    sibling.more.append("self-reported")
    for group in _alike(siblings, _Sibling.text):
        _show(group, _varied(group))
    for group in _alike(siblings, _Sibling.text):
        if len({sibling.model.training for sibling in group}) == len(group):
            for sibling in group:
                if sibling.model.self_reported:
                    sibling.more.append(sibling.model.training)
    _number_versions(siblings)
    short = _short_values(value for sibling in siblings for value in sibling.values.values())
    return [Configuration(s.key, s.model.name, _details(s, short)) for s in siblings]


def _alike(
    siblings: Sequence[_Sibling], key: Callable[[_Sibling], Hashable]
) -> list[list[_Sibling]]:
    """Return the groups of two or more listed siblings that have one key."""
    groups: dict[Hashable, list[_Sibling]] = defaultdict(list)
    for sibling in siblings:
        if sibling.listed:
            groups[key(sibling)].append(sibling)
    return [group for group in groups.values() if len(group) > 1]


def _varied(siblings: Sequence[_Sibling]) -> set[str]:
    """Return the parameters that have several values among the siblings that have them."""
    seen: dict[str, set[str]] = defaultdict(set)
    for sibling in siblings:
        for name, value in sibling.values.items():
            seen[name].add(value)
    return {name for name, values in seen.items() if len(values) > 1}


def _show(siblings: Sequence[_Sibling], parameters: set[str]) -> None:
    for sibling in siblings:
        sibling.shown |= parameters & sibling.values.keys()


def _number_versions(siblings: Sequence[_Sibling]) -> None:
    """Number those that still read the same. Withdrawn ones count, so that the numbers stay."""
    versions: dict[Hashable, list[_Sibling]] = defaultdict(list)
    for sibling in siblings:
        versions[sibling.text()].append(sibling)
    for group in versions.values():
        is_alone = sum(sibling.listed for sibling in group) == 1
        for number, sibling in enumerate(group, 1):
            if len(group) > 1 and not (is_alone and sibling.listed):
                sibling.more.append(f"version {number}")


def _details(sibling: _Sibling, short: dict[str, str]) -> tuple[str, ...]:
    values = {name: short[value] for name, value in sibling.values.items() if name in sibling.shown}
    preset = values.pop(PRESET, "")
    if sibling.values.get("name") == sibling.model.name:
        values.pop("name", None)
    settings = [f"{name}={value}" for name, value in values.items()]
    return tuple(filter(None, [preset, *settings, *sibling.more]))


def _short_values(values: Iterable[str]) -> dict[str, str]:
    """Shorten long values, except for those that would then read the same."""
    whole: dict[str, set[str]] = defaultdict(set)
    for value in values:
        whole[_shortened(value, LONGEST_VALUE)].add(value)
    return {v: short if len(same) == 1 else v for short, same in whole.items() for v in same}


def _shortened(text: str, width: int) -> str:
    """Cut the middle out of a text, since names and values often differ at their ends."""
    if len(text) <= width:
        return text
    end = (width - 1) // 2
    return f"{text[: width - 1 - end]}\N{HORIZONTAL ELLIPSIS}{text[len(text) - end :]}"
