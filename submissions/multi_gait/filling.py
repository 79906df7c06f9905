"""An energy image of a partly hidden walker: fill in each frame, centre it again, and average."""

import numpy as np
import torch
from torch import Tensor, nn


def centring_shifts(frames: np.ndarray) -> np.ndarray:
    """Return how far to move each frame to the right, to put its median column in the middle."""
    running = frames.sum(axis=1).cumsum(axis=1)
    return frames.shape[2] // 2 - (running > running[:, -1:] / 2).argmax(axis=1)


def moved(frames: np.ndarray, right: np.ndarray, down: int = 0) -> np.ndarray:
    """Move each frame by whole pixels. What comes in at the edges is 0."""
    _, height, width = frames.shape
    padded = np.pad(frames, [(0, 0), (height, height), (width, width)])[:, height - down :]
    starts = width - right.clip(-width, width)
    return np.stack([one[:height, x : x + width] for one, x in zip(padded, starts, strict=True)])


def beside(
    frames: np.ndarray, other: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Put another walker in front of a walk, or behind it.

    Returns:
        The visible silhouettes, the hidden pixels and the whole silhouettes. All are centred on
        the visible part, as a walk from a scene is.
    """
    count, height, width = frames.shape
    in_front = rng.random() < 0.65
    start = rng.uniform(-0.35, 0.35) * width
    gaps = np.linspace(start, start if rng.random() < 0.5 else -start, count).round().astype(int)
    down = round(rng.uniform(-0.02, 0.1) * height) * (1 if in_front else -1)
    cover = (
        moved(other[(np.arange(count) + rng.integers(len(other))) % len(other)], gaps, down) > 0.5
    )
    hidden = cover if in_front else cover & (frames < 0.5)
    visible = frames * ~hidden
    shifts = centring_shifts(visible)
    return moved(visible, shifts), moved(hidden, shifts), moved(frames, shifts)


def fill_logits(network: nn.Module, visible: Tensor, hidden: Tensor) -> Tensor:
    """Return the log-odds that the walker is at each pixel."""
    logits: Tensor = network(torch.stack([visible, hidden.float()], dim=1))[:, 0]
    return logits


def filled_energy(
    network: nn.Module, visible: np.ndarray, hidden: np.ndarray, device: str
) -> np.ndarray:
    """Return a walk's energy image. If nothing is hidden, it is the mean of the centred frames."""
    filled, near = np.zeros_like(visible), hidden.any(axis=(1, 2))
    if near.any():
        with torch.no_grad():
            given = (torch.from_numpy(part[near]).to(device) for part in (visible, hidden))
            filled[near] = fill_logits(network, *given).sigmoid().float().cpu().numpy()
    filled *= hidden * (1 - visible)
    whole = visible + filled
    energy: np.ndarray = moved(whole, centring_shifts(whole)).mean(axis=0)
    return energy
