"""Validating on a competition's export: a fifth of its training subjects is held out and scored."""

import re
from collections.abc import Iterable
from contextlib import closing
from functools import cached_property

import numpy as np
import pandas as pd
import xxhash

from ...harness.data.duplicates import FrameIndex
from ...harness.data.store.dataset import BASE_HEIGHT
from ...harness.errors import GaitbenchError
from ...harness.files import scratch
from ...harness.plugin.traits import Traits
from ...harness.progress import Progress
from ..dataset_view import Unit
from ..kinds.walks.identification import Identification
from ..leaks.overlap import LeakError
from ..protocol import Protocol
from .export_task import ExportTask, ExportView
from .read_export import Export


class ValidationTask(ExportTask):
    """The split that `train.split()` makes of an export. No test walk takes part."""

    def _view(self, export: Export, progress: Progress) -> ExportView:
        if not any(walk.subject for walk in export.contents.walks.values()):
            export.close()
            raise GaitbenchError(
                f"{export.path} has no training walks, so there is nothing to validate on. "
                "Validate on data of your own: gaitbench submit MODEL -p PROTOCOL"
            )
        return _AuditedView(export, progress)

    def _protocol(self) -> Protocol:
        blind = super()._protocol()
        fields = blind.kind.definition() | {"validation": True, "origin": "ours"}
        kind = Identification.model_validate(fields | {"kind": blind.kind.kind})
        return Protocol(blind.dataset, "validation", kind, blind.entry)

    def refuse_seen(self, roles: Iterable[Traits]) -> None:
        """Raise if a model learns from the held-out people, in a way that no hash shows."""
        name = self._contents.name
        for traits in roles:
            if traits.trains_on_gallery:
                raise LeakError(
                    f"{traits.name} trains on the gallery, whose subjects are hidden in a "
                    "competition. Remove `trains_on_gallery`."
                )
            for text in traits.trained_on or ():
                if re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text, re.IGNORECASE):
                    raise LeakError(
                        f"The weights were trained on {text}, so they have seen the people that "
                        "validation holds out. Train the model in its fit()."
                    )


class _AuditedView(ExportView):
    """An export whose training walks are searched for duplicates, since they are now scored."""

    def duplicates(self, unit: Unit) -> pd.DataFrame:
        return self._duplicates

    @cached_property
    def _duplicates(self) -> pd.DataFrame:
        export, rows = self._export, np.flatnonzero(self._table["role"] == "train").tolist()
        height = min(export.contents.heights, key=lambda h: abs(h - BASE_HEIGHT), default=None)
        with scratch.temporary() as folder, closing(FrameIndex(folder / "frames.db")) as index:
            for done, row in enumerate(rows, start=1):
                walk = export.ids[row]
                if height:
                    parts = list(map(bytes, export.packed(walk, height, ()).unpack(height)))
                else:  # With no silhouettes, only whole walks are compared.
                    parts = [export.digest(walk, None, tuple(export.contents.inputs)).encode()]
                index.add(row, np.array(list(map(xxhash.xxh3_64_intdigest, parts)), np.uint64))
                self._progress("Looking for duplicate walks", done, len(rows))
            return index.duplicates()
