"""Finding the data sets and protocols that the free text of `trained_on` names."""

import difflib
import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from ...harness.errors import GaitbenchError
from ..dataset_protocols import catalog

_START, _END, _GAP = r"(?<![a-z0-9])", r"(?![a-z0-9])", r"[\s_.-]*"
_KEY = r"(?=(?:/(?P<key>[\w.-]*\w))?)"
"""It is left in the text, since in "CASIA-B/OU-MVLP" it is another data set."""
_FORM = r"(?:\*|[_-](?:gei|pose|video|star|sync|parsing|smpl))?"
_FILLER = r"(?:[\s_:(-]*(?:gait|data\s?(?:set|base)s?|sets?|treadmill))*"
_LETTERS = rf"[a-z]{_END}(?:(?:[\s,/&+]|and\b|or\b)+[a-z]{_END})*"
_SHORTEST_ALIAS = 3
"""A shorter alias counts only where it stands alone: the "d" of "OU-ISIR D" is no data set."""


class Mention(NamedTuple):
    """A data set's name, and the key of one of its protocols. No key means all its subjects."""

    dataset: str
    key: str | None = None


def mentions(text: str, aliases: Collection[str]) -> list[Mention]:
    """Return what a text such as "CASIA-B, CASIA-C (all subjects)" names.

    `aliases` are the names that data sets were added under. Text that names nothing known, such
    as "ImageNet", gives an empty list. Raise GaitbenchError if it looks like a misspelt name.
    """
    rest, found = text.lower(), list[Mention]()
    families = sorted(set(filter(None, map(_family, published_names()))))

    def take(pattern: str) -> list[re.Match[str]]:
        nonlocal rest
        matches, rest = list(re.finditer(pattern, rest)), re.sub(pattern, ";", rest)
        return matches

    for alias in sorted(aliases, key=len, reverse=True):
        if alias in published_names():
            continue
        before, after = r"(?<![\w-])", r"(?![\w-])"
        # "COCO train2017" is not whichever part of COCO was added under the name coco.
        if len(alias) < _SHORTEST_ALIAS or alias in catalog() or alias in families:
            before, after = r"(?:^|[,;+&]|\band\b)\s*", r"(?=\s*(?:$|[,;+&(/]|and\b))"
        spelt = _GAP.join(map(re.escape, re.split(r"[_.-]+", alias)))
        matches = take(f"{before}{spelt}{after}{_KEY}")
        found += [Mention(alias, match["key"]) for match in matches]
        if matches and (published := published_name(alias)):
            found += [Mention(published, match["key"]) for match in matches]
    for name in published_names():
        # The look-ahead leaves "CASIA-A/B" and "CASIA B and C" for the families below.
        more = r"(?!(?:[\s,/&+]|and\b|or\b)+[a-z](?![a-z0-9]))" if _family(name) else ""
        pattern = f"{_START}{_spellings(name)}{_FORM}{_END}{more}{_KEY}"
        found += [Mention(name, match["key"]) for match in take(pattern)]
    for family in families:
        members = [name for name in published_names() if _family(name) == family]
        start = f"{_START}{_spellings(family)}{_FILLER}"
        for match in take(rf"{start}[\s_:(-]*({_LETTERS})"):
            letters = re.findall(r"\b[a-z]\b", match[1])
            found += [Mention(name) for name in members if name[-1] in letters]
        if take(rf"{start}(?=\s*(?:$|[,;+&()/]|and\b))"):
            found += map(Mention, members)
    for item in re.split(r"[,;+&()]|\band\b", rest):
        _refuse_misspelling(text, item, [*aliases, *published_names()])
    return list(dict.fromkeys(found))


def published_names() -> list[str]:
    """Return the data sets that the catalog knows as one group of people.

    A broken plug-in may be one. So it is listed, and weights that name it get its error.
    """
    names = list(catalog())
    for name in catalog():
        with suppress(GaitbenchError):
            if catalog()[name].general:
                names.remove(name)
    return names


def published_name(folder: str) -> str | None:
    """Return the data set that a name such as `CASIA_C` or `GaitDatasetC-silh` stands for."""
    for name in published_names():
        pattern = rf"{_spellings(name)}(?:{_GAP}(?:silh\w*|gei|poses?|videos?|pkl|zip))*"
        if re.fullmatch(pattern, folder.lower()):
            return name
    return None


def _spellings(name: str) -> str:
    spelt = _GAP.join(re.findall(r"[a-z]+|[0-9]+", name))
    # CASIA's downloads are named GaitDatasetA-silh and so on.
    release = f"|gait{_GAP}dataset{_GAP}{name[-1]}" if name.startswith("casia-") else ""
    whole = f"|{name.removesuffix('-mini')}" if name.endswith("-mini") else ""  # The same people.
    return f"(?:{spelt}{release}{whole})"


def _family(name: str) -> str | None:
    """Return "casia" for "casia-b"."""
    return name[:-2] if re.search(r"-[a-z]$", name) else None


def _refuse_misspelling(text: str, item: str, names: list[str]) -> None:
    dataset, slash, key = item.strip().partition("/")
    # Names that differ in a number, such as lab-2023 and lab-2024, are different on purpose.
    alike = [name for name in names if _digits(name) == _digits(dataset)]
    spelt = {_letters(name): name for name in alike if _letters(name) != _letters(dataset)}
    if near := difflib.get_close_matches(_letters(dataset), spelt, 1, cutoff=0.85):
        raise GaitbenchError(
            f'trained_on names "{text}", which is no data set here, but is close to '
            f"{spelt[near[0]]}{slash}{key}. Correct it, so that an overlap can't hide. If it is "
            "other data, give it a longer name."
        )


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


def _digits(name: str) -> str:
    return re.sub(r"\D", "", name)
