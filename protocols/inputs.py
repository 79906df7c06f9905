"""What a model may read besides aligned silhouettes, and the walks that carry it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, SupportsIndex

import pandas as pd

from ..harness.data.packed import PackedInput, PackedWalk
from ..harness.data.progress import Progress
from ..harness.execution.requests import Walks
from ..harness.hashing import fingerprint
from . import datasets
from .split import InapplicableError


class InputStore(Protocol):
    """One kind of input, by row of a data set's walk table."""

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]: ...

    def packed(self, rows: Iterable[SupportsIndex]) -> Sequence[PackedInput]: ...


@dataclass(frozen=True, eq=False)
class WithInputs:
    silhouettes: Walks
    stores: Mapping[str, InputStore]

    @property
    def name(self) -> str:
        return self.silhouettes.name

    @property
    def walks(self) -> pd.DataFrame:
        return self.silhouettes.walks

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        rows = list(rows)
        stores: list[Walks | InputStore] = [self.silhouettes, *self.stores.values()]
        columns = [store.digests(rows) for store in stores]
        return [fingerprint(*digests) for digests in zip(*columns, strict=True)]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedWalk]:
        rows = list(rows)
        columns = [store.packed(rows) for store in self.stores.values()]
        return [
            replace(walk, digest=digest, inputs=dict(zip(self.stores, more, strict=True)))
            for walk, digest, *more in zip(
                self.silhouettes.packed(rows), self.digests(rows), *columns, strict=True
            )
        ]


def open_input(kind: str, dataset: str, progress: Progress) -> InputStore:
    """Open one kind of input, or raise InapplicableError if the data set has none."""
    from .datasets.unaligned import load_masks

    if kind == "masks" and (datasets.load(dataset).walks["frames"] > 1).any():
        return load_masks(dataset, progress)
    if kind == "rgb" and datasets.load(dataset).info.layout == "walkers":
        from .datasets.generated_inputs import PaintedWalkers

        return PaintedWalkers(datasets.load(dataset), load_masks(dataset, progress))
    raise InapplicableError(f"the model reads {kind}, which {dataset} doesn't have")
