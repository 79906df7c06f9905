"""Reading and writing a folder of weights.

    card.json                   how the model was trained, and a hash of each of its files
    frame-hashes.safetensors    one-way hashes of the frames that it was trained on
    seed-0/recognizer/...       what that class's `save` wrote

Nothing here unpickles a file. Only the model's own `load` does, where its code runs.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import safetensors
import safetensors.numpy
import xxhash

from ...harness.errors import GaitbenchError
from ...harness.execution.messages import State
from ...harness.execution.saved_fits import SavedFits
from ...harness.files import scratch
from ...harness.plurals import counted
from ...harness.results.report.export_folder import FolderUpdate
from ...protocols.leaks.overlap import TrainingRecord
from ...protocols.split import InapplicableError
from .cards import CARD_BYTES, FrameHashSets, TrainingSetCard, WeightsCard, checked_hashes

CARD, HASHES = "card.json", "frame-hashes.safetensors"
_AGAIN = "Copy the folder again, or write it again with: gaitbench weights ID FOLDER"
_FILE = re.compile(r"seed-(\d{1,4})/([a-z]+)/(.+)")

States = Sequence[Mapping[str, State]]
"""For each seed, the files of each role."""


@dataclass(frozen=True, eq=False)
class Weights:
    """A folder of weights that has been read and checked. Later edits don't change it."""

    folder: Path
    card: WeightsCard
    states: States
    hashes: FrameHashSets
    continued: bool
    """Whether training starts from them. Otherwise nothing is trained."""

    @classmethod
    def read(cls, folder: str | Path, *, continued: bool = False) -> "Weights":
        card = read_card(folder := Path(os.path.expanduser(folder)))  # noqa: PTH111
        states: list[dict[str, State]] = [{r: {} for r in card.roles} for _ in range(card.seeds)]
        for name, digest in card.files.items():
            parts = _FILE.fullmatch(name)
            seed, role, inner = (int(parts[1]), parts[2], parts[3]) if parts else (0, "", "")
            if seed >= card.seeds or role not in card.roles or {"", ".."} & set(inner.split("/")):
                raise GaitbenchError(f"{folder / CARD} lists {name}, which is no weights. {_AGAIN}")
            content = states[seed][role][inner] = _read(folder / name)
            if xxhash.xxh3_128_hexdigest(content) != digest:
                raise GaitbenchError(
                    f"{folder / name} is not the file that {CARD} describes. It was edited, "
                    f"replaced or damaged. {_AGAIN}"
                )
        problem = f"{folder / HASHES} is not the file that {CARD} describes. {_AGAIN}"
        hashes = checked_hashes(card.seen(), parse_hashes(_read(folder / HASHES)), problem)
        return cls(folder, card, states, hashes, continued)

    @property
    def saved(self) -> SavedFits:
        """What the engine needs of them."""
        roles = self.card.roles.items()
        examples = {r: one.examples for r, card in roles for one in card.seen.training[-1:]}
        return SavedFits(self.card.digest, self.states, examples, self.continued)

    @property
    def pickles(self) -> list[str]:
        """The files that may run code. They are found again, since a card may be untrue."""
        return _pickles(_files(self.states))

    def check_seed(self, seed: int) -> None:
        """Raise if a run with no training asks for a seed that the folder doesn't have."""
        if seed < 0 or (seed >= self.card.seeds and not self.continued):
            raise GaitbenchError(
                f"{self.folder} holds {counted(self.card.seeds, 'seed')}, counted from 0, so it "
                f"has no seed {seed}. To train more seeds, leave out --weights."
            )

    def check_training(self, train_on: Sequence[str]) -> None:
        """Raise if a run with no training is given something to train on."""
        if train_on and not self.continued:
            raise GaitbenchError(
                "--weights does no training, so leave out --train-on. To continue training from "
                "these weights, give --init-weights."
            )

    def check_roles(self, needed: Sequence[str]) -> None:
        """Raise unless it has all these roles, or if training continues, at least one."""
        lacking = [role for role in needed if role not in self.card.roles]
        if lacking and (len(lacking) == len(needed) or not self.continued):
            held = " and a ".join(self.card.roles)
            raise InapplicableError(f"it needs a {lacking[0]}, and {self.folder} holds a {held}")

    def record(self, training: TrainingSetCard) -> TrainingRecord:
        """Return one of its training sets as the leak check reads it."""
        return self._records[training.model_dump_json()]

    @cached_property
    def _records(self) -> dict[str, TrainingRecord]:
        sets = [one for card in self.card.roles.values() for one in card.seen.training]
        return {one.model_dump_json(): one.record(self.hashes) for one in sets}


def read_card(folder: Path) -> WeightsCard:
    """Read a folder's card alone."""
    path = folder / CARD
    if not os.path.isdir(folder):  # noqa: PTH112 (it never raises)
        raise GaitbenchError(
            f"{folder} is no folder. Give one that `gaitbench weights` wrote. To use a checkpoint "
            "of your own, load it in __init__, and declare trained_on."
        )
    if not path.is_file():
        raise GaitbenchError(
            f"{folder} has no {CARD}, so nothing says whom its weights were trained on. {_AGAIN}"
        )
    text = b"" if path.stat().st_size > CARD_BYTES else _read(path)
    return WeightsCard.parse(text, str(path), _AGAIN)


def write_folder(
    folder: Path, card: WeightsCard, states: States, hashes: FrameHashSets
) -> WeightsCard:
    """Write the files, in place of any that gaitbench wrote there. Return the finished card."""
    files = _files(states)
    digests = {name: xxhash.xxh3_128_hexdigest(content) for name, content in files.items()}
    more = {"seeds": len(states), "files": digests, "pickles": _pickles(files)}
    card = card.model_copy(update=more)
    files |= {HASHES: hashes_file(hashes), CARD: card.text().encode()}
    with scratch.temporary() as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        FolderUpdate(folder, draft).apply()
    for name, content in files.items():
        if (folder / name).read_bytes() != content:  # An export leaves an edited file as it is.
            raise GaitbenchError(
                f"{folder / name} was edited, so these weights would be refused. Rename, move or "
                "delete that file, and run the command again."
            )
    return card


def hashes_file(hashes: FrameHashSets) -> bytes:
    return safetensors.numpy.save(dict(hashes))


def parse_hashes(content: bytes) -> FrameHashSets:
    """Return the arrays that `hashes_file` wrote, or none if it is damaged."""
    try:
        return safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, ValueError):
        return {}


def _files(states: States) -> dict[str, bytes]:
    return {
        f"seed-{seed}/{role}/{name}": content
        for seed, roles in enumerate(states)
        for role, state in roles.items()
        for name, content in state.items()
    }


def _pickles(files: Mapping[str, bytes]) -> list[str]:
    return sorted(name for name, content in files.items() if not _is_data(name, content))


def _is_data(name: str, content: bytes) -> bool:
    """Tell whether a file is safetensors or JSON, by both its name and its content."""
    if name.endswith(".safetensors"):
        content = content[8 : 8 + int.from_bytes(content[:8], "little")]
    with suppress(ValueError, RecursionError):
        return name.endswith((".safetensors", ".json")) and json.loads(content) is not None
    return False


def _read(path: Path) -> bytes:
    try:
        if path.is_file():
            return path.read_bytes()
    except OSError as error:
        raise GaitbenchError(f"Can't read {path}: {error.strerror}. {_AGAIN}") from None
    raise GaitbenchError(f"{path} is missing. {_AGAIN}")
