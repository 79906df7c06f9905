"""Estimates from int8 products, which are exact in int32 and several times faster than float32."""

from dataclasses import dataclass

import numpy as np
import torch

from ...arrays import Floats, Ints
from . import kernels
from .distance import Distance
from .float_products import DistanceEstimates, Product

# A squared distance takes under 6 float32 roundings of (|x| + |y|)^2, and this exceeds the root
# of that by enough to cover the rounding in centring and in measuring what was left over.
_ROUNDING = 6.1e-4


@dataclass(frozen=True)
class Codes:
    """Walks rounded to int8."""

    parts: tuple[torch.Tensor, ...]
    measures: Floats  # As `kernels.quantise` fills them.
    slack: Floats  # The most by which each walk can move a distance.


class QuantisedProduct(Product[Codes]):
    """By the triangle inequality, rounding a vector moves a distance by at most what it left."""

    def __init__(self, distance: Distance, gallery: Ints) -> None:
        super().__init__(distance, gallery, np.float32)

    def prepare_gallery(self, rows: Ints) -> Codes:
        return self._quantise(rows, transposed=True)

    def estimate(self, probes: Ints) -> DistanceEstimates | None:
        codes = self._quantise(probes, transposed=False)
        if self.overflows(codes.measures[1:]):
            return None
        values = np.empty((len(probes), len(self.gallery)), np.float32)
        gallery_slack = np.empty(len(self.gallery), np.float32)
        for span, walks in self.tiles(value_bytes=1):
            if self.overflows(walks.measures[1:]):
                return None
            values[:, span], gallery_slack[span] = _tile(codes, walks), walks.slack
        relative = 2 * (self.distance.parts + 8) * self.roundoff
        return DistanceEstimates(values, codes.slack, gallery_slack, relative, self.unit)

    def _quantise(self, rows: Ints, *, transposed: bool) -> Codes:
        parts, channels = self.distance.parts, self.distance.channels
        codes = np.empty((parts, len(rows), channels), np.int8)
        measures = np.empty((3, parts, len(rows)), np.float32)
        for span, points, extra in self.centred(rows):
            kernels.quantise(points, span.start, codes, measures)
            measures[1, :, span] += extra
        length, left = np.sqrt(measures[1:], dtype=np.float64)
        slack = (1.01 * left + _ROUNDING * length + self.underflow).sum(axis=0)
        tensor = torch.from_numpy(codes)
        return Codes((tensor.mT if transposed else tensor).unbind(), measures, slack)


def _tile(probes: Codes, walks: Codes) -> Floats:
    total = np.zeros((len(probes.slack), len(walks.slack)), np.float32)
    dots = np.empty(total.shape, np.int32)
    out = torch.from_numpy(dots)
    for part, (left, right) in enumerate(zip(probes.parts, walks.parts, strict=True)):
        torch._int_mm(left, right, out=out)
        kernels.add_distances(total, dots, probes.measures, walks.measures, part)
    return total
