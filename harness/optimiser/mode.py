"""The block in which a model's layers are recorded."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .deferred import GRAPH_LOCK, DeferredTensor
from .functions import HANDLERS, Handler
from .recorder import NotRecordedError, Recorder
from .steps import STEPS, StepLog, Steps

MULTIPLICATIONS_PER_PASS = 20
PASSES_PER_CALL = 400_000
"""One core reads and writes this many numbers in the time that Python takes to record a call."""
CORES_PER_GPU = 100
_CONVOLUTIONS = (torch.conv2d, torch.conv3d)


class Optimiser(TorchFunctionMode):
    """Makes torch faster in a `with` block, while gradients are off. It changes no module.

    Keep one for each model, since it holds the prepared weights.

    Attributes:
        taken: The steps that it has applied so far.
    """

    def __init__(self, steps: Steps = STEPS) -> None:
        super().__init__()
        self._recorder = Recorder(StepLog(steps))
        self.taken = self._recorder.log.taken

    @property
    def pays(self) -> bool:
        """Whether it has saved more time than it took, by an estimate from the shapes alone."""
        log = self._recorder.log
        saved = log.passes + log.multiplications / MULTIPLICATIONS_PER_PASS
        cores = CORES_PER_GPU if log.on_gpu else torch.get_num_threads()
        return saved / cores > log.calls * PASSES_PER_CALL

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not torch.compiler.is_compiling() and (DeferredTensor in types or func in _CONVOLUTIONS):
            handler = HANDLERS.get(func)
            if handler and not torch.is_grad_enabled() and _takes(handler, len(args), *kwargs):
                with GRAPH_LOCK, suppress(NotRecordedError):
                    result = handler(self._recorder, func, *args, **kwargs)
                    self._recorder.log.calls += 1
                    return result
        return func(*args, **kwargs)


@cache
def _takes(handler: Handler, positions: int, *names: str) -> bool:
    """Tell whether a handler knows all the arguments of a call, which may have `out` or `alpha`."""
    try:
        inspect.signature(handler).bind(*range(2 + positions), **dict.fromkeys(names))
    except TypeError:
        return False
    return True
