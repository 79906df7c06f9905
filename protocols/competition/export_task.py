"""Running a model on a competition's export, in the same way as on a data set."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from ...harness.data.modalities.registry import sent_inputs
from ...harness.data.store.dataset import BASE_HEIGHT
from ...harness.errors import GaitbenchError
from ...harness.execution.messages import Walks
from ...harness.progress import Progress
from ..dataset_view import DatasetView, Unit
from ..leaks.populations import hash_frames
from ..protocol import Protocol
from ..protocol_file import ProtocolFile
from ..split import InapplicableError, Split
from . import predictions
from .export_format import silhouettes
from .read_export import Export, ExportedWalks
from .task import PredictionTask, Ranker, Unlabelled


class ExportTask(PredictionTask):
    """Writes an entrant's predictions for an export."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self._export = Export(path)
        contents = self._contents = self._export.contents
        self.data = self._view(self._export, progress)
        height = min(contents.heights, key=lambda one: abs(one - BASE_HEIGHT), default=BASE_HEIGHT)
        self.frame_hashes = cache(
            partial(hash_frames, self.data, progress, height=height, inputs=contents.inputs)
        )
        self.protocol = self._protocol()
        self.header = [
            predictions.PROBE,
            predictions.GALLERY,
            *predictions.rank_columns(contents.depth),
        ]
        sizes = len(contents.probes), len(contents.galleries), contents.depth
        self.most_bytes = predictions.most_bytes(*sizes)

    def rows(self, split: Split, ranker: Ranker) -> Iterator[list[str]]:
        contents, index = self._contents, pd.Index(self._export.ids)
        probes = index.get_indexer(pd.Index(contents.probes))
        for gallery, walks in contents.galleries.items():
            lists = ranker.nearest(probes, index.get_indexer(pd.Index(walks)), contents.depth)
            for probe, found in zip(contents.probes, lists, strict=True):
                yield [probe, gallery, *predictions.cells(found, walks, contents.depth)]

    def close(self) -> None:
        self._export.close()

    def _view(self, export: Export, progress: Progress) -> "ExportView":
        if not export.contents.probes:
            export.close()
            raise GaitbenchError(
                f"{export.path} holds only training walks, so there is nothing to predict. Send "
                "your code to the organiser: gaitbench submit MODEL --to URL"
            )
        return ExportView(export, progress)

    def _protocol(self) -> Protocol:
        kind = Unlabelled(
            origin="published",
            train=[{"role": ["train"]}],
            gallery=[{"role": ["gallery"]}],
            probe=[{"role": ["probe"]}],
        )
        entry = ProtocolFile(self.data.name, self._contents.name, False, True, None, {})
        return Protocol(self.data.name, "blind", kind, entry)


class ExportView(DatasetView):
    """An export as a data set. A walk's id is its run, and no stored data has its name."""

    composed = False

    def __init__(self, export: Export, progress: Progress) -> None:
        contents = export.contents
        super().__init__(f"competition:{contents.name}", progress)
        self._export, self._opened = export, cache(self._open)
        roles = {walk: "train" for walk, listed in contents.walks.items() if listed.subject}
        roles |= {walk: "gallery" for walks in contents.galleries.values() for walk in walks}
        roles |= dict.fromkeys(contents.probes, "probe")
        base = silhouettes(BASE_HEIGHT)
        rows = [
            (one.subject or "", walk, roles.get(walk, ""), one.frames, one.arrays.get(base))
            for walk, one in contents.walks.items()
        ]
        table = pd.DataFrame(rows, columns=["subject", "run", "role", "frames", "digest"])
        self._table = table.assign(condition="", view="", source=table["run"])

    def table(self, unit: Unit) -> pd.DataFrame:
        return self._table

    def duplicates(self, unit: Unit) -> pd.DataFrame:
        return pd.DataFrame(np.zeros((0, 3), int), columns=["first", "second", "shared"])

    def check_inputs(
        self, inputs: tuple[str, ...], split: Split | None = None, *, by_frame: bool = False
    ) -> None:
        contents = self._export.contents
        held = ["silhouettes", *contents.inputs] if contents.heights else list(contents.inputs)
        if lacking := [kind for kind in sent_inputs(inputs) if kind not in held]:
            raise InapplicableError(
                f"the model reads {lacking[0]}, and the export has only {' and '.join(held)}"
            )

    def walks_with(self, height: int, inputs: tuple[str, ...]) -> Walks:
        self.check_inputs(inputs)
        kinds = sent_inputs(inputs)
        return self._opened(height if "silhouettes" in kinds else None, kinds)

    def _open(self, height: int | None, kinds: tuple[str, ...]) -> Walks:
        if height and height not in (heights := self._export.contents.heights):
            raise InapplicableError(
                f"the model's `size` is {height} high, and the export's silhouettes are "
                f"{' or '.join(map(str, heights))}. Set it to that, and resize them in the model"
            )
        return ExportedWalks(self._export, self.name, self._table, height, kinds)

    def _walks(self, height: int) -> Walks:
        return self.walks_with(height, ("silhouettes",))

    def _stage(self, *_: object) -> NoReturn:
        raise InapplicableError("an export has no scenes")
