"""A worker's part in a fit on several workers: joining torch's process group, and its result."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import xxhash

from ...plugin import torch_support
from ..messages import FitResult

LOOPBACK = "127.0.0.1"


class Server(NamedTuple):
    """A socket that rank 0 has opened. torch's own would listen on every interface."""

    host: str
    port: int
    descriptor: int


Store = Path | Server
"""Where the workers find each other: a file on one machine, or rank 0's server on a cluster."""


@dataclass(frozen=True)
class RankResult:
    """What one rank's fit gave.

    Attributes:
        weights: A hash of each of the model's weights, by its name.
        exchanged: Whether the fit used the process group.
    """

    fit: FitResult
    weights: dict[str, str]
    exchanged: bool


@dataclass(frozen=True)
class Member:
    """One worker of a fit. It may wait `timeout` seconds for the others."""

    rank: int
    world_size: int
    store: Store
    timeout: float

    def set_variables(self, host: str) -> None:
        """Set what a launcher would, and keep Gloo and NCCL on the interface with this address."""
        # Ray shows a worker only its own GPUs, so its local rank is always 0.
        os.environ.update(RANK=str(self.rank), WORLD_SIZE=str(self.world_size), LOCAL_RANK="0")
        for interface, addresses in psutil.net_if_addrs().items():
            for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
                is_free = host == LOOPBACK or name not in os.environ
                if is_free and any(one.address == host for one in addresses):
                    os.environ[name] = interface

    def join(self, device: str) -> Callable[[], bool]:
        """Wait for all the others. Return a function that tells if the group was used since."""
        import torch

        dist: Any = torch.distributed  # Its stores have no public types.
        timeout = timedelta(seconds=self.timeout)
        if isinstance(self.store, Path):
            store = dist.FileStore(str(self.store))
        else:
            host, port, descriptor = self.store
            listening = None if self.rank else descriptor
            store = dist.TCPStore(
                host, port, None, not self.rank, timeout, master_listen_fd=listening
            )
        dist.init_process_group(
            "nccl" if device == "cuda" else "gloo",
            store=store,
            rank=self.rank,
            world_size=self.world_size,
            timeout=timeout,
            device_id=torch.device("cuda", 0) if device == "cuda" else None,
        )
        dist.barrier()  # Rank 0 may now write checkpoints, since the others have their copies.
        count = dist.group.WORLD._get_sequence_number_for_group
        before = count()
        return lambda: count() > before

    def result(self, fit: FitResult, model: object, *, exchanged: bool) -> RankResult:
        # A model that has exchanged something may have good reason to keep arrays of its own.
        weights = {
            name: xxhash.xxh3_128_hexdigest(torch_support.to_numpy(values).tobytes())
            for name, values in torch_support.weights(model, arrays_too=not exchanged).items()
        }
        return RankResult(replace(fit, state={}) if self.rank else fit, weights, exchanged)
