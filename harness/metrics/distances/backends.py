"""Choosing how distances are estimated (int8, float32, float64 or a GPU), and the threads."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from ...arrays import Bools, Ints
from ...errors import GaitbenchError
from ...machine import count_cores, count_gpus
from .distance import OUT_OF_RANGE, Distance
from .distance_block import DistanceBlock, PairDistance, TooCoarseError
from .float_products import DistanceEstimates, FloatProduct, Product

Block = TypeVar("Block")
Result = TypeVar("Result")

# Multiplications in one match. Below this, importing torch and Numba costs more than they save.
LARGE = 5 * 10**10
_INT8_CHANNELS = range(64, 2**31 // 127**2)  # Worth the rounding, and safe in int32.
_FLOAT32_CHANNELS = range(2**16)  # With more channels, its error bound is too wide to help.
_WORKING_BYTES = 800 * 2**20
_NO_MATCHES = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool)


class DistanceBackend:
    """The ways to compute distances to one gallery, from the fastest to the most precise.

    Matrix products estimate all distances. `refiners` then measure the single pairs that the
    estimates can't order. With `fine`, int8 is not used.
    """

    def __init__(
        self, distance: Distance, gallery: Ints, probes: int, device: str | None, fine: bool
    ) -> None:
        self._gallery = gallery
        large = probes * len(gallery) * distance.size >= LARGE
        if device is None and large:
            device = _gpu()
        device = None if device == "cpu" else device
        self.on_gpu = device is not None
        self.refiners = [PairDistance(distance.exact)]
        # Past this share of undecided pairs, measuring each costs more than a finer product.
        self.undecided_share = 0.02
        self._makers: list[Callable[[], Product[Any]]] = []
        if large:
            self.refiners.insert(0, _compiled_distance(distance))
            self.undecided_share = 0.08
        int8 = large and device is None and not fine and distance.channels in _INT8_CHANNELS
        self.coarse = int8 and fast_int8()
        if self.coarse:
            from .quantised import QuantisedProduct

            self._makers.append(partial(QuantisedProduct, distance, gallery))
        floats: Callable[..., Product[Any]] = FloatProduct
        if device is not None:
            from .gpu import GpuProduct

            floats = partial(GpuProduct, device=device)
        if distance.channels in _FLOAT32_CHANNELS and (device is None or _true_float32()):
            self._makers.append(partial(floats, distance, gallery, np.float32))
        self._makers.append(partial(floats, distance, gallery, np.float64))
        self._made: list[Product[Any]] = []
        self._lock = threading.Lock()

    def products(self) -> Iterator[tuple[Product[Any], bool]]:
        """Yield each product, made when first needed, and whether it is the most precise."""
        for index, make in enumerate(self._makers):
            with self._lock:
                if index == len(self._made):
                    self._made.append(make())
            yield self._made[index], index == len(self._makers) - 1

    def apply(
        self,
        work: Callable[[DistanceBlock], Result],
        probes: Ints,
        same_subject: tuple[Ints, Ints, Bools] = _NO_MATCHES,
    ) -> Result:
        """Return what `work` makes of these probes' block, at the first precision that serves.

        `work` starts again after a `TooCoarseError` or a GPU's failure, so it must change nothing
        but the block.
        """

        def on_block(finest: bool, estimates: DistanceEstimates) -> Result:
            pairs = len(probes) * len(self._gallery)
            budget = None if finest else self.undecided_share * pairs
            rows = probes, self._gallery
            return work(DistanceBlock(estimates, rows, same_subject, self.refiners, budget))

        # Overflow is found where it matters, and answered by a finer product or an error.
        with np.errstate(over="ignore", invalid="ignore", under="ignore"):
            for product, finest in self.products():
                with suppress(TooCoarseError):
                    if (result := product.apply(partial(on_block, finest), probes)) is not None:
                        return result
        raise GaitbenchError(OUT_OF_RANGE)


def fast_int8() -> bool:
    """Say whether torch multiplies int8 by vector instructions here, and not by a plain loop."""
    import torch

    vnni = torch.cpu.get_capabilities().get("avx512_vnni", False)
    onednn: Any = torch.backends.mkldnn
    return bool(vnni and onednn.is_available() and onednn.enabled)


def _gpu() -> str | None:
    return "cuda" if count_gpus() else None


def _true_float32() -> bool:
    """Tell whether CUDA uses full float32. TF32 keeps 10 bits, and would break the bound."""
    import torch

    return torch.backends.cuda.matmul.fp32_precision in ("none", "ieee")


def _compiled_distance(distance: Distance) -> PairDistance:
    from . import kernels

    error = (distance.parts + distance.channels + 16) * float(np.finfo(np.float64).eps)
    if distance.cosine:
        # Each side's unit parts differ from the definition's by the rounding of their lengths.
        absolute = 2 * error * distance.embeddings.shape[1] ** 0.5
        return PairDistance(partial(kernels.chord, distance.embeddings), error, absolute)
    underflow = 1e-153 * distance.channels**0.5
    return PairDistance(partial(kernels.euclidean, distance.embeddings), error, underflow)


def in_parallel(
    work: Callable[[Block], Result], blocks: Sequence[Block], size: int, most: int | None = None
) -> Iterator[Result]:
    """Run `work` on each block in threads, and yield the results in order.

    One block needs about `size` bytes, and `most` limits the cores. A thread takes a whole block,
    since the steps after a matrix product need the cores as much as the product does.
    """
    cores = min(_cores(), most or sys.maxsize)
    workers = max(1, min(cores, len(blocks), _WORKING_BYTES // max(size, 1)))
    with _library_threads(max(1, cores // workers)) as enter:
        pool = ThreadPoolExecutor(workers, initializer=enter)
        try:
            yield from pool.map(work, blocks)
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _cores() -> int:
    """Return the allowed cores, or fewer if BLAS is limited, as by OMP_NUM_THREADS."""
    counts = [library["num_threads"] for library in _blas().info()]
    return min([count_cores(), *counts])


@contextmanager
def _library_threads(count: int) -> Iterator[Callable[[], None] | None]:
    """Limit BLAS and torch, and yield what each new thread must call to be limited too."""
    torch = sys.modules.get("torch")
    # Another thread may be part of the way through importing it.
    if torch is None or not hasattr(torch, "set_num_threads"):
        with _blas().limit(limits=count):
            yield None
        return
    before = torch.get_num_threads()
    try:
        with _blas().limit(limits=count):
            yield partial(torch.set_num_threads, count)
    finally:
        torch.set_num_threads(before)
