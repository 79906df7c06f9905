"""Giving each core its own chunk of frames, which then stays in that core's cache."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import torch


def run_in_threads(run: Callable[[slice], None], chunks: Sequence[slice], threads: int) -> None:
    """Run each chunk on one thread. A single chunk uses torch's own threads."""
    if threads == 1 or len(chunks) == 1:
        for chunk in chunks:
            run(chunk)
        return
    # Both settings belong to a thread.
    in_mode = torch.inference_mode(torch.is_inference_mode_enabled())(torch.no_grad()(run))
    list(_pool(threads, os.getpid()).map(in_mode, chunks))


@lru_cache(maxsize=1)
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """Return threads in each of which torch uses one core. A forked process needs its own."""
    pool, all_started = ThreadPoolExecutor(threads), threading.Barrier(threads)

    def use_one_core(_: int) -> None:
        torch.get_num_threads()  # A thread's first call would otherwise undo the next line.
        torch.set_num_threads(1)
        all_started.wait()

    list(pool.map(use_one_core, range(threads)))
    torch.set_num_threads(threads)  # They have also changed the default for new threads.
    return pool
