"""The `.npz` file that `embed` writes, and the checks that its card lets `score` make.

Beside the arrays that any file of embeddings has, it holds the card, the hashes of the training
frames, and the data set's other labels. Their names all start with `gaitbench_card`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...harness.arrays import Floats
from ...harness.data.readers.embedding_files import SavedOutputs, describe
from ...harness.data.readers.saved_arrays import given_arrays, read_arrays
from ...harness.data.recordings import LABELS, VIDEO
from ...harness.errors import GaitbenchError
from ...harness.files.atomic_write import drafted
from ...protocols.dataset_protocols import catalog
from ...protocols.leaks.overlap import LeakCheck, refuse_seen
from ...protocols.protocol import AppliedProtocol, Protocol
from .cards import EmbeddingsCard, FrameHashSets, checked_hashes
from .checks import names_digest, refuse_second_training

_CARD = "gaitbench_card"
_HASHES, _COLUMN, _NUMBER = f"{_CARD}.hashes.", f"{_CARD}.column.", f"{_CARD}.walk"
_AGAIN = "Write the file again with: gaitbench embed FILE DATASET OUT.npz"


def other_labels(walks: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that a protocol may read beside the usual labels. None names a file."""
    private = ["source", "digest", "intensity", "frames"]
    labels = walks.drop(columns=[*LABELS, *private], errors="ignore").astype("str").fillna("")
    if VIDEO in labels:
        numbers = pd.Series(pd.factorize(labels[VIDEO])[0], labels.index).astype("str")
        labels[VIDEO] = numbers.where(labels[VIDEO] != "", "")
    return labels


def write_embeddings(
    path: Path, values: Floats, walks: pd.DataFrame, card: EmbeddingsCard, hashes: FrameHashSets
) -> None:
    """Write the file, whole or not at all."""
    arrays: dict[str, Any] = {name: walks[name].to_numpy(str) for name in LABELS}
    arrays |= {_COLUMN + str(n): one.to_numpy(str) for n, one in other_labels(walks).items()}
    arrays |= {_HASHES + digest: one for digest, one in hashes.items()}
    arrays |= {_CARD: np.array(card.text()), _NUMBER: np.arange(len(walks))}
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafted(path) as draft, draft.open("wb") as file:
        np.savez(file, embeddings=values, **arrays)


@dataclass(frozen=True, eq=False)
class FileWithCard:
    """What `score` learns from the card of a file.

    Attributes:
        saved: The outputs, with all their labels.
        duplicates: The pairs of its rows that are copies of one walk.
    """

    where: str
    card: EmbeddingsCard
    hashes: FrameHashSets
    saved: SavedOutputs
    duplicates: pd.DataFrame

    @classmethod
    def read(cls, source: Path | Mapping[str, Any], saved: SavedOutputs) -> "FileWithCard | None":
        """Read the card that came with some outputs, if there is one."""
        where, names = describe(source), [name for name in saved.unused if name.startswith(_CARD)]
        if not names:
            return None
        if isinstance(source, Path):
            arrays = read_arrays(source, lambda _: names)
        else:
            arrays = given_arrays(where, source, lambda _: names)
        card = EmbeddingsCard.parse(str(arrays.get(_CARD)), f"{where}: its card", _AGAIN)
        stored = {name.removeprefix(_HASHES): array for name, array in arrays.items()}
        problem = f"{where} has lost the hashes of the model's training frames. {_AGAIN}"
        hashes = checked_hashes(card.seen, stored, problem)
        for name in (_NUMBER, *(_COLUMN + column for column in card.columns)):
            if name not in arrays or arrays[name].shape != (len(saved.walks),):
                raise GaitbenchError(f"{where}: `{name}` needs an entry for each walk. {_AGAIN}")
        numbers = arrays[_NUMBER].tolist()
        columns = {column: arrays[_COLUMN + column].astype(str) for column in card.columns}
        walks = saved.walks.assign(**columns, source=[f"walk {number}" for number in numbers])
        rows = {number: row for row, number in enumerate(numbers)}  # Some may have been left out.
        pairs = [(rows[a], rows[b], n) for a, b, n in card.duplicates if a in rows and b in rows]
        unused = [name for name in saved.unused if name not in names]
        duplicates = pd.DataFrame(pairs, columns=["first", "second", "shared"])
        return cls(where, card, hashes, replace(saved, walks=walks, unused=unused), duplicates)

    def metric(self, asked: str | None) -> str:
        """Return the distance to score with: the one that was asked for, or else the model's."""
        if self.card.own_distances and not asked:
            raise GaitbenchError(
                f"{self.where} is from a model with its own distances(), which a file can't hold. "
                "Submit the model, or choose a distance: --metric euclidean"
            )
        return asked or self.card.metric

    def check_data(self, protocol: Protocol) -> None:
        """Refuse a protocol of one published data set for the embeddings of another."""
        entry, ours = protocol.entry, self.card.catalog
        is_known = ours in catalog() and not catalog()[ours].general
        if is_known and not entry.general and entry.dataset != ours:
            raise GaitbenchError(
                f"{self.where} holds embeddings of {self.card.dataset}, so it can't be scored on "
                f"{protocol.name}. Pick a protocol of {ours}."
            )

    def refuse_leaks(self, tested: AppliedProtocol, leaks: LeakCheck) -> list[str]:
        """Raise if the model has seen the test subjects. Return notes on what wasn't compared."""
        card, split = self.card, tested.split
        rows = np.union1d(split.train, split.gallery) if card.trains_on_gallery else split.train
        own = names_digest(tested.walks, rows)
        # A model may have seen the protocol's own training walks, even in a closed set.
        for overlap in card.overlaps:
            if overlap.walk_names == own:
                refuse_second_training(tested, "recognizer")
            else:
                refuse_seen(overlap.subjects, tested, _opening(self.where, overlap.trained_on))
        notes = [training.note for training in card.seen.training if training.note]
        if tested.protocol.entry.general or tested.protocol.entry.dataset == card.catalog:
            return notes
        # The user's own data is scored as a published data set, which `embed` couldn't know.
        for training in card.seen.training:
            opening = _opening(self.where, training.protocol)
            leaks.refuse(training.record(self.hashes), tested, opening)
        return notes + leaks.refuse_declared(card.seen.trained_on, tested)


def _opening(where: str, trained_on: str) -> str:
    return f"{where} is from a model that was trained on the subjects of {trained_on}"
