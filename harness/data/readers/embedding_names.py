"""Telling what each array in a file of embeddings is, from the names that people give them."""

import re
from collections import defaultdict

from ...errors import GaitbenchError

OUTPUTS = ("embeddings", "logits")
_NAMES = {
    "embeddings": r"embeddings?|features?|feats?|f",
    "logits": r"logits",
    "subject": r"subjects?|labels?|pids?",
    "camera": r"cam(era)?s?|cam(era)?_?ids?",
    **{name: f"{name}s?" for name in ("condition", "run", "view", "type", "role")},
    "split": r"split",
}
_SIDE = re.compile(r"(query|probe|gallery|q|g)_?(.+)")

Sides = dict[str, dict[str, str]]
"""For "gallery" and "probe", or for "" alone, the name in the file of each array that is used."""


def sides_of(where: str, names: list[str]) -> Sides:
    """Choose the arrays to read. Raise GaitbenchError if one is missing, or two could be it."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in names:
        if meaning := _meaning(name.lower()):
            found[""][meaning].append(name)
        elif (parts := _SIDE.fullmatch(name.lower())) and (meaning := _meaning(parts[2], True)):
            found["gallery" if parts[1][0] == "g" else "probe"][meaning].append(name)
    outputs = {side: [n for m in OUTPUTS for n in held.get(m, [])] for side, held in found.items()}
    whole, halves = outputs.pop("", []), [name for held in outputs.values() for name in held]
    if whole and halves and "embeddings" not in whole:
        raise _ambiguous(where, whole[0], halves[0], "embeddings")
    sides = {
        side: {meaning: _one(where, meaning, held) for meaning, held in found[side].items()}
        for side in (["gallery", "probe"] if halves and not whole else [""])
    }
    for chosen in sides.values():
        if "logits" in chosen and ("" not in sides or "embeddings" in chosen):
            if chosen.get("embeddings", "").lower() not in ("", "embeddings") and "" in sides:
                raise _ambiguous(where, chosen["embeddings"], chosen["logits"], "embeddings")
            del chosen["logits"]
    needed = {"subject"}.union(*sides.values())
    for side, chosen in sides.items():
        lacking = sorted(needed - chosen.keys()) if chosen.keys() & OUTPUTS else ["embeddings"]
        if lacking:
            raise GaitbenchError(
                f"{where} has no `{side + '_' if side else ''}{lacking[0]}` array. "
                f"It has: {', '.join(map(repr, names[:20])) or 'none'}. Name the arrays "
                "embeddings, subject, condition, run and view, or query_f, query_label, "
                "gallery_f and gallery_label."
            )
    return sides


def _meaning(name: str, has_side: bool = False) -> str | None:
    if has_side and name in ("id", "ids"):  # With no side, it may well number the walks.
        return "subject"
    return next((key for key, pattern in _NAMES.items() if re.fullmatch(pattern, name)), None)


def _one(where: str, meaning: str, names: list[str]) -> str:
    """Return the only array of some meaning. Our own name for it wins over other people's."""
    first, *others = [name for name in names if name.lower() == meaning] or names
    if others and first.lower() == others[0].lower():
        raise GaitbenchError(f"{where} has two arrays named `{first.lower()}`. Leave one out.")
    if others:
        raise _ambiguous(where, first, others[0], meaning)
    return first


def _ambiguous(where: str, first: str, second: str, meaning: str) -> GaitbenchError:
    return GaitbenchError(
        f"{where} has both `{first}` and `{second}`, and either could be the {meaning}. "
        "Leave one out."
    )
