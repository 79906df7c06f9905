"""The base class for ranking probes that have no labels, and writing the ranks to a CSV."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pandas as pd

from ...harness.arrays import Ints
from ...harness.data.frame_hashes import FrameHashes
from ...harness.errors import GaitbenchError
from ...harness.execution.model_runner import ModelRunner
from ...harness.metrics.distances.distance import Distance
from ...harness.metrics.identification.nearest import Nearest, nearest, nearest_given
from ...harness.metrics.identification.precomputed import PrecomputedSpace
from ..dataset_view import DatasetView
from ..kinds.walks.identification import Identification
from ..protocol import Protocol
from ..split import Split
from .storage import durable_file


class Unlabelled(Identification):
    """An identification protocol whose probes have no labels. It runs, but has no score."""

    kind: str = "identification"

    def check(self, walks: pd.DataFrame, split: Split) -> None:
        pass


class Ranker:
    """Lists the gallery walks nearest to each probe, by a submission's embeddings."""

    def __init__(self, kind: Identification, data: DatasetView, split: Split, model: ModelRunner):
        (request,) = kind.requests(data, split, model)[1]
        outputs = model.outputs(request)
        self._rows, self._embeddings = request.rows, outputs.read()
        self._metric, self._distances = outputs.metric, outputs.distances

    def nearest(self, probes: Ints, gallery: Ints, count: int) -> Iterator[Nearest]:
        """Yield each probe's `count` nearest walks. Both sides are rows of the data set."""
        places = self._rows.searchsorted(probes), self._rows.searchsorted(gallery)
        if self._distances:
            given = PrecomputedSpace(self._embeddings, self._distances)
            return nearest_given(given.between(*places), count)
        return nearest(Distance(self._embeddings, self._metric), *places, count)


class PredictionTask(ABC):
    """Some unlabelled probes, the protocol to run on them, and the form of the CSV to write."""

    data: DatasetView
    protocol: Protocol
    header: list[str]
    most_bytes: int | None = None
    warnings: tuple[str, ...] = ()
    frame_hashes: Callable[[], FrameHashes] | None = None
    """For walks that are in no stored data set, returns their hashes for the leak check."""

    @abstractmethod
    def rows(self, split: Split, ranker: Ranker) -> Iterable[list[str]]:
        """Yield the file's rows, below its header."""

    def close(self) -> None:  # noqa: B027 (only an export has anything to close)
        pass

    def check_target(self, path: Path) -> None:
        """Refuse, before the work, a path that can't be written or that holds something else."""
        if path.suffix.lower() != ".csv" or not path.parent.is_dir():
            raise GaitbenchError(f"Can't write {path}. Name a .csv file in a folder that exists.")
        start = ",".join(self.header[:2]).encode()
        if path.exists():
            with path.open("rb") as file:
                if file.read(len(start)) not in (start, b""):
                    raise GaitbenchError(
                        f"{path} holds something other than such predictions. Name another file."
                    )

    def answer(self, split: Split, model: ModelRunner, path: Path) -> None:
        """Embed the walks, and write the CSV to `path`."""
        assert isinstance(self.protocol.kind, Identification)
        ranker = Ranker(self.protocol.kind, self.data, split, model)
        with durable_file(path) as file:
            size = file.write(f"{','.join(self.header)}\n".encode())
            for row in self.rows(split, ranker):
                size += file.write(f"{','.join(row)}\n".encode())
                if self.most_bytes and size > self.most_bytes:
                    raise GaitbenchError(
                        f"{path} would be over the limit of {self.most_bytes / 1e6:,.0f} MB, since "
                        "so many walks tie. Give the model's embeddings more distinct values."
                    )
