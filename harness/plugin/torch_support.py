"""Support for models that use torch. It never imports torch for a model that doesn't."""

import gc
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def loaded_torch() -> Any:
    """Return torch if something has imported it, or None."""
    return sys.modules.get("torch")


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (users' code draws from the global generator)
    if torch := loaded_torch():
        torch.manual_seed(seed)


def modules(model: object) -> list[Any]:
    """Return the torch modules that a model is or holds, in containers and plain objects too."""
    torch = loaded_torch()
    return [module for _, module in _held(model, torch.nn.Module)] if torch else []


def weights(model: object, *, arrays_too: bool) -> dict[str, Any]:
    """Return a model's torch parameters by name, and perhaps its other arrays of floats."""
    torch, found = loaded_torch(), dict[str, Any]()
    for path, value in _held(model, torch.nn.Module | torch.Tensor | np.ndarray):
        if isinstance(value, torch.nn.Module):
            found |= dict(value.named_parameters(path))
        elif isinstance(value, torch.nn.Parameter) or (arrays_too and "float" in str(value.dtype)):
            found[path] = value
    return found


def _held(value: Any, wanted: Any, path: str = "self", depth: int = 3) -> Iterator[tuple[str, Any]]:
    if isinstance(value, wanted):
        yield path, value
    elif depth and isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _held(item, wanted, f"{path}[{index}]", depth - 1)
    elif depth and isinstance(held := getattr(value, "__dict__", value), dict):
        for name, item in held.items():
            yield from _held(item, wanted, f"{path}.{name}", depth - 1)


def evaluate(model: object) -> None:
    """Put a model's torch modules in evaluation mode."""
    for module in modules(model):
        module.eval()


@contextmanager
def inference(model: Any) -> Iterator[None]:
    """Turn on evaluation mode and the model's precision, and turn gradients off."""
    torch = loaded_torch()
    if not torch:
        yield
        return
    evaluate(model)
    reduced = model.precision != "float32"
    dtype = getattr(torch, model.precision) if reduced else None
    with (
        torch.no_grad(),
        torch.autocast(model.device, dtype, enabled=reduced),
        _without_tf32(),
    ):
        yield


@contextmanager
def undisturbed(model: object) -> Iterator[None]:
    """Restore each module's mode, and the random generators' states, after this block."""
    modes = [(part, part.training) for module in modules(model) for part in module.modules()]
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002 (users draw from it)
    torch = loaded_torch()
    held = torch and torch.get_rng_state()
    on_gpus = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else []
    try:
        yield
    finally:
        for part, mode in modes:
            part.training = mode
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
        if torch:
            torch.set_rng_state(held)
            torch.cuda.set_rng_state_all(on_gpus)


@contextmanager
def _without_tf32() -> Iterator[None]:
    """Keep a GPU's convolutions from rounding float32 to ten bits, as they do by default."""
    cudnn = loaded_torch().backends.cudnn
    # The older flag, since it sets the newer ones too, and torch refuses to read a mixture.
    before, cudnn.allow_tf32 = cudnn.conv.fp32_precision == "tf32", False
    try:
        yield
    finally:
        cudnn.allow_tf32 = before


def is_out_of_memory(error: BaseException | None) -> bool:
    torch = loaded_torch()
    return isinstance(error, (MemoryError, torch.OutOfMemoryError) if torch else MemoryError)


def free_memory(device: str) -> None:
    gc.collect()
    if device == "cuda" and (torch := loaded_torch()):
        torch.cuda.empty_cache()


def to_numpy(output: Any) -> Any:
    """Return a tensor as an array, and anything else as it is."""
    torch = loaded_torch()
    if not (torch and isinstance(output, torch.Tensor)):
        return output
    output = output.detach().cpu()
    return (output.float() if output.dtype == torch.bfloat16 else output).numpy()


def count_parameters(model: object) -> int | None:
    sizes = {id(p): p.numel() for module in modules(model) for p in module.parameters()}
    return sum(sizes.values()) or None


def count_flops(model: object, run: Callable[[], object]) -> int | None:
    """Return the floating-point operations of a call, where torch can count them."""
    if not modules(model):
        return None
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils.flop_counter import flop_registry

    counts: list[int] = []

    class Counter(TorchDispatchMode):  # type: ignore[no-untyped-call]
        """Uses the formulas of torch's `FlopCounterMode`, which imports all of torch's compiler."""

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return "torch._dynamo" in sys.modules

        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            formula, kwargs = flop_registry.get(op.overloadpacket), kwargs or {}
            if not formula:
                with self:  # In inference mode, `linear` and `conv2d` arrive whole.
                    if (output := op.decompose(*args, **kwargs)) is not NotImplemented:
                        return output
            output = op(*args, **kwargs)
            if formula:
                counts.append(formula(*args, **kwargs, out_val=output))
            return output

    try:
        with Counter():  # type: ignore[no-untyped-call]
            run()
    except Exception:  # Scripted and compiled modules may refuse to be traced.
        return None
    return sum(counts) or None
