"""The CSV files that the GREW and HID servers take, for those data sets' unlabelled probes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...harness.data.store.dataset import dataset_info
from ...harness.errors import GaitbenchError
from ..dataset_protocols import entry_for
from ..dataset_view import DatasetView
from ..protocol import Protocol
from ..split import NO_ROWS, Pairing, Split
from .predictions import rank_columns
from .task import PredictionTask, Ranker, Unlabelled

HEADERS = {"grew": ["videoId", *rank_columns(20)], "hid": ["videoID", "label"]}
_NO_SUBJECT = ["", "probe"]  # OpenGait gives unlabelled probes the subject "probe".


class _Release(Unlabelled):
    """A data set as released: the gallery is every labelled walk that isn't trained on."""

    def split(self, walks: pd.DataFrame) -> Split:
        probes = walks["subject"].isin(_NO_SUBJECT).to_numpy()
        train = np.flatnonzero((walks["role"] == "train") & ~probes) if "role" in walks else NO_ROWS
        gallery = np.setdiff1d(np.flatnonzero(~probes), train)
        return Split(train, [Pairing("", gallery, np.flatnonzero(probes))])


class UploadTask(PredictionTask):
    """Writes a GREW or HID upload file.

    A probe's video id is its run. Its row names the subject of each of its nearest walks.
    """

    def __init__(self, data: DatasetView, form: str) -> None:
        self.data, self.header, info = data, HEADERS[form], dataset_info(data.name)
        kind = _Release(origin="published", gallery=[{}], probe=[{}])
        self.protocol = Protocol(data.name, f"{form}-upload", kind, entry_for(info.layout))
        walks = data.table("walk")
        split, ranks = kind.split(walks), len(self.header) - 1
        if not len(split.probes) or len(split.gallery) < ranks:
            raise GaitbenchError(
                f"{data.name} has {len(split.probes):,} unlabelled probes and "
                f"{len(split.gallery):,} gallery walks, and a {form} file needs 1 and {ranks}. "
                "Add the release with its test set's gallery and probe folders."
            )
        videos, subjects = walks["run"].iloc[split.probes], walks["subject"].iloc[split.gallery]
        label = r"[0-9]+" if form == "grew" else r"\w[\w.-]*"
        faults = {
            "video id": videos[videos.duplicated() | ~videos.str.fullmatch(r"\w[\w.-]*")],
            "gallery subject": subjects[~subjects.str.fullmatch(label)],
        }
        for noun, names in faults.items():
            if len(names):
                raise GaitbenchError(
                    f"{data.name} has the {noun} {names.iloc[0]!r}, which a {form} file can't "
                    "hold. Give each probe its own id as its run, and subjects the release's ids."
                )
        self._videos = videos.tolist()
        self._subjects = [str(int(name)) if form == "grew" else name for name in subjects]
        if info.empty_walks:
            self.warnings = (
                f"Empty walks were left out of {data.name}: {info.empty_walks:,}, such as "
                f"{', '.join(info.empty_sources)}. A probe among them has no row.",
            )

    def rows(self, split: Split, ranker: Ranker) -> Iterator[list[str]]:
        ranks = len(self.header) - 1
        lists = ranker.nearest(split.probes, split.gallery, ranks)
        for video, found in zip(self._videos, lists, strict=True):
            yield [video, *(self._subjects[walk] for walk in found.walks[:ranks])]
