"""Loads the weights of an OpenGait checkpoint, without running any code in the file."""

from pathlib import Path

import torch
from torch import Tensor, nn

from gaitbench import GaitbenchError


def restore(network: nn.Module, file: Path, *, strict: bool) -> None:
    """Load every weight of a network from a file. Extra weights are an error only if `strict`."""
    weights, wanted = _weights(file), network.state_dict()
    faults = {
        "missing": [name for name in wanted if name not in weights],
        "of another shape": [
            f"{name}: {list(weights[name].shape)}, not {list(tensor.shape)}"
            for name, tensor in wanted.items()
            if name in weights and weights[name].shape != tensor.shape
        ],
        "left over": [name for name in weights if strict and name not in wanted],
    }
    if found := [f"{len(names)} {fault} ({names[0]})" for fault, names in faults.items() if names]:
        raise GaitbenchError(
            f"The weights in {file} don't fit this {type(network).__name__}: {'; '.join(found)}. "
            "Give the configuration that they were trained with."
        )
    network.load_state_dict({name: weights[name] for name in wanted})


def _weights(file: Path) -> dict[str, Tensor]:
    try:
        saved = torch.load(file, "cpu", weights_only=True)
    except Exception:  # A damaged file can raise nearly anything.
        saved = None
    weights = saved.get("model", saved) if isinstance(saved, dict) else None
    if not (isinstance(weights, dict) and all(isinstance(w, Tensor) for w in weights.values())):
        raise GaitbenchError(
            f"Can't read {file} as weights alone: it is damaged, is not a checkpoint, or "
            "holds objects that could run code. Set checkpoint to a .pt file saved by OpenGait."
        )
    return weights
