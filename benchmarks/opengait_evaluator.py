"""OpenGait's evaluator, loaded from a checkout so that it runs on a CPU too."""

import importlib
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import torch

_PACKAGE = "opengait_evaluation"


class _TorchOnCpu:
    """torch as OpenGait's metrics see it: the tensors that they make stay where they are."""

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)

    def from_numpy(self, array: Any) -> SimpleNamespace:
        return SimpleNamespace(cuda=lambda: torch.from_numpy(array))

    def zeros(self, *shape: int) -> SimpleNamespace:
        return SimpleNamespace(cuda=lambda: torch.zeros(*shape))


def load(checkout: Path | str, device: str = "cpu") -> Any:
    """Return its `evaluator` module. Neither torch nor `sys.modules` is left changed."""
    package = ModuleType(_PACKAGE)
    package.__path__ = [str(Path(checkout) / "opengait" / "evaluation")]
    silent = SimpleNamespace(log_info=lambda *_: None, log_warning=lambda *_: None)
    helpers = SimpleNamespace(get_msg_mgr=lambda: silent, mkdir=None, is_tensor=torch.is_tensor)
    with (
        mock.patch.dict(sys.modules, {_PACKAGE: package, "utils": helpers}),
        mock.patch.object(sys, "dont_write_bytecode", True),
    ):
        evaluator = importlib.import_module(f"{_PACKAGE}.evaluator")
        if device == "cpu":
            vars(sys.modules[f"{_PACKAGE}.metric"])["torch"] = _TorchOnCpu()
    return evaluator


def rank1_cells(evaluator: Any, data: dict[str, Any], dataset: str, metric: str) -> list[Any]:
    """Return each probe set's [probe view, gallery view] percentages, which it only averages."""
    with mock.patch.object(evaluator, "de_diag", wraps=evaluator.de_diag) as averaged:
        evaluator.evaluate_indoor_dataset(data, dataset, metric[:3])
    return [np.array(call.args[0]) for call in averaged.call_args_list]
