"""Choosing, ordering and naming the models in a table or a plot."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ....errors import GaitbenchError
from ....natural_sort import natural_key
from ...entries import Entry, by_configuration
from ...marks import Mark, model_marks
from ...naming import Configuration
from ...training import DECLARED
from ..private_paths import PathRedactor

MOST_LISTED = 20
_WITH_SETTINGS = re.compile(r"(.+?) ?\((.+)\)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Model:
    """One configuration, with its entry on each board by the board's id."""

    entries: dict[str, Entry]

    @property
    def first(self) -> Entry:
        return next(iter(self.entries.values()))

    @property
    def configuration(self) -> Configuration:
        return self.first.configuration

    @property
    def parameters(self) -> dict[str, object]:
        """Its parameters, without the names of folders."""
        submission = self.first.submission
        return dict(PathRedactor(submission.files).cut(submission.parameters))

    def fits(self, selector: str) -> bool:
        """Tell whether it has an id, a name or a pattern, and any settings in brackets after it."""
        if len(selector) >= 4 and any(
            entry.submission.id.startswith(selector) for entry in self.entries.values()
        ):
            return True
        if self._is_named(selector):
            return True
        if not (found := _WITH_SETTINGS.fullmatch(selector)) or not self._is_named(found[1]):
            return False
        given = [f"{name}={value}" for name, value in self.parameters.items()]
        own = {text.lower() for text in (*self.configuration.details, *given)}
        # A comma inside brackets is part of a value, such as a list.
        wanted = re.split(r",(?![^(\[]*[)\]])", found[2])
        return all(text.strip().lower() in own for text in wanted)

    def _is_named(self, pattern: str) -> bool:
        name = self.configuration.name.lower()
        return name == pattern.lower() or fnmatchcase(name, pattern.lower())


def models_of(entries: Sequence[Entry], selectors: Sequence[str] = ()) -> list[Model]:
    """Return the models that fit some selectors, in that order, or else all of them by name."""
    models = [Model({e.board.id: e for e in own}) for own in by_configuration(entries)]
    models.sort(key=lambda model: name_order(model.configuration))
    chosen: list[Model] = []
    for selector in selectors:
        if not (found := fitting(models, selector)):
            names = listed([model.configuration.label for model in models])
            raise GaitbenchError(f"No model on these protocols fits {selector!r}. They are:{names}")
        chosen += found
    return list(dict.fromkeys(chosen)) or models


def name_order(configuration: Configuration) -> tuple[object, ...]:
    """Return a key that sorts by name, and then by settings, with `depth=2` before `depth=10`."""
    return natural_key(configuration.name.lower()), list(map(natural_key, configuration.details))


def fitting(models: Sequence[Model], selector: str) -> list[Model]:
    """Return the model whose label with settings this is, or else all that fit the selector."""
    exact = [m for m in models if m.configuration.details and m.configuration.label == selector]
    return exact or [model for model in models if model.fits(selector)]


def model_labels(
    models: Sequence[Model], labels: Mapping[str, str], parameters: Collection[str] = ()
) -> dict[Model, str]:
    """Name each model, without its training data and the `parameters` that are shown apart.

    A label replaces the whole name of the one model that its key fits. If the key fits several,
    they keep their settings.
    """
    names = {model: model.configuration.name for model in models}
    details = {model: _details(model, parameters) for model in models}

    def label_of(model: Model) -> str:
        return Configuration("", names[model], details[model]).label

    def row_of(model: Model) -> tuple[str, ...]:
        return label_of(model), *(str(model.parameters.get(name)) for name in parameters)

    counts = Counter(map(row_of, models))  # Some may differ only in their training data.
    details |= {m: _details(m, parameters, training=True) for m in models if counts[row_of(m)] > 1}
    for selector, label in labels.items():
        found = fitting(models, selector)
        names |= dict.fromkeys(found, label)
        if len(found) == 1:
            details[found[0]] = ()
    for (label, *_), count in Counter(map(row_of, models)).items():
        if count > 1:
            raise GaitbenchError(f"{count} models have the label {label!r}. Give each its own.")
    return {model: label_of(model) for model in models}


def _details(
    model: Model, parameters: Collection[str], *, training: bool = False
) -> tuple[str, ...]:
    apart = set() if training else {entry.training for entry in model.entries.values()}
    if "preset" in parameters:
        apart.add(model.first.preset)
    return tuple(
        detail
        for detail in model.configuration.details
        if detail not in apart and detail.partition("=")[0] not in parameters
    )


def score_marks(entry: Entry) -> list[Mark]:
    """Return what a reader of an entry's scores must know, beyond the marks of its board."""
    saw_other_data = entry.first.lent or DECLARED in entry.training_kinds
    return [*([Mark(entry.training, "")] if saw_other_data else []), *model_marks(entry)]


def listed(names: Sequence[str]) -> str:
    """Return some choices for an error message, each on a line of its own."""
    more = [f"and {len(names) - MOST_LISTED:,} more"] if len(names) > MOST_LISTED else []
    return "".join(f"\n  {name}" for name in (*names[:MOST_LISTED], *more))
