"""Writing a trained model out of the cache, with its card."""

import os
from pathlib import Path

from ...harness.data.frame_hashes import Hashes
from ...harness.errors import GaitbenchError
from ...harness.execution.fit import Fit
from ...harness.observer import Observer
from ...harness.plugin import state
from ...harness.plurals import counted
from ...harness.results.entries import Entry, title
from ...harness.results.training import FITTED
from ...protocols.leaks.overlap import LeakCheck
from ..results.stored import find_entries
from .describe import with_hashes
from .fit_records import FitRecord, find_fits
from .folder import CARD, read_card, write_folder


def export_weights(model: str, folder: Path, observer: Observer) -> Path:
    """Write every seed of the trained model with this id or name into a folder."""
    entries = _entries_of(model)
    entry, seeds = _with_fits(entries)
    record = seeds[0][0]
    leaks, roles, hashes = LeakCheck(progress=observer.progress), {}, dict[str, Hashes]()
    for role, trained in record.card.roles.items():
        seen, own = with_hashes(trained.seen, record.hashes, leaks)
        roles[role], hashes = trained.model_copy(update={"seen": seen}), hashes | dict(own)
        for note in filter(None, (training.note for training in seen.training)):
            observer.say(note)
    more = {
        "id": entry.id,
        "roles": roles,
        "results": [result.id for result in entry.runs],
        "training_seconds": round(
            sum(fit.seconds for _, fits in seeds for fit in fits.values()), 1
        ),
        "scores": {
            title(one.board): {name: one.estimate(name).value for name in one.headline[:1]}
            for one in entries
        },
    }
    card = record.card.model_copy(update=more)
    _check_replaceable(folder)
    states = [{role: state.exported(fit.state) for role, fit in fits.items()} for _, fits in seeds]
    card = write_folder(folder, card, states, hashes)
    observer.say(f"{entry.label}: its {' and '.join(roles)}, with {counted(card.seeds, 'seed')}.")
    if card.pickles:
        observer.say(
            f"{card.pickles[0]} may run code when it is loaded, since it is not safetensors. "
            "Others must trust this folder as they would trust a Python file."
        )
    return folder


def _entries_of(model: str) -> list[Entry]:
    """Return one trained model's entries on all boards. A name must fit only one model."""
    entries = find_entries(model)
    if len({entry.submission.id for entry in entries}) > 1:
        lines = "".join(f"\n  {e.id}  {title(e.board)}  {e.label}" for e in entries[:50])
        raise GaitbenchError(f"Several trained models fit {model}:{lines}\nGive one's id.")
    return entries


def _with_fits(entries: list[Entry]) -> tuple[Entry, list[tuple[FitRecord, dict[str, Fit]]]]:
    """Return the entry with the most seeds among those whose fits are all in the cache."""
    for entry in sorted(entries, key=lambda entry: -len(entry.runs)):
        found = [find_fits(result.id) for result in entry.runs]
        if all(found):
            return entry, list(filter(None, found))
    submission, result = entry.submission, entry.runs[-1]
    if submission.self_reported:
        reason = "was scored from a file of outputs, so gaitbench never had its weights."
    elif "--weights" in (submission.identity or {}).get("weights", ()):
        reason = f"was scored from a folder of weights. Use that folder: {result.command}"
    elif FITTED not in entry.training_kinds:
        reason = "has no fit(), so gaitbench has no weights of it."
    elif " --sandbox" in result.command:
        reason = "was trained in a sandbox. Its weights could run code, so they were not kept."
    else:
        reason = (
            "has no weights in the cache. They were removed, or were trained in another home or by "
            "an earlier gaitbench. Run its command again, which trains only if it must, and then "
            f"this one: {result.command}"
        )
    raise GaitbenchError(f"{entry.id}, {entry.label}, {reason}")


def _check_replaceable(folder: Path) -> None:
    """Refuse to overwrite other weights, unless the cache could write them again."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise GaitbenchError(f"{folder} is a file. Name a folder.")
    try:
        old = read_card(folder)
    except GaitbenchError:
        return  # There is none, or the folder's record decides about it.
    if not all(map(find_fits, old.results)):
        raise GaitbenchError(
            f"{folder} holds the weights of {old.name} ({old.id} in its {CARD}), and the cache has "
            "no copy of them. Name another folder, or delete that one."
        )
