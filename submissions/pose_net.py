"""A small network on 2D poses, which trains in under a minute on a laptop.

It looks up joints by name, so it accepts any layout with a nose, arms and legs. It convolves along
time. The mean and standard deviation of the features over the walk give the embedding.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from gaitbench import GaitbenchError, Recognizer, TrainingSet, Walk
from gaitbench.submissions.shared.distributed import PKSampler, share, triplet_loss
from gaitbench.submissions.shared.settings import load_settings
from gaitbench.submissions.shared.training_loop import linear_decay, run_training

# Each joint's parent in the skeleton. None means the point between the hips.
PARENTS: dict[str, str | None] = {"nose": None} | {
    f"{side}_{joint}": parent and f"{side}_{parent}"
    for side in ("left", "right")
    for joint, parent in (
        *(("shoulder", None), ("elbow", "shoulder"), ("wrist", "elbow")),
        *(("hip", None), ("knee", "hip"), ("ankle", "knee")),
    )
}
JOINTS = list(PARENTS)
# A left bone and its right bone have the same type.
BONE_TYPES = np.array([0, *range(1, 7), *range(1, 7)])


@dataclass(frozen=True)
class Settings:
    steps: NonNegativeInt = 1200
    rate: PositiveFloat = 3e-3
    channels: PositiveInt = 96
    identities: Annotated[int, Field(ge=2)] = 12
    walks: Annotated[int, Field(ge=2)] = 6
    frames: PositiveInt = 24
    reshape: NonNegativeFloat = 0.04
    """Augmentation: how much each subject's bone lengths vary between batches.

    This turns a few training subjects into many body shapes.
    """


PRESETS = {"quick": Settings()}


def bones(walk: Walk) -> np.ndarray:
    """Return the vector from each joint's parent to the joint, as `[frames, joints, (x, y)]`.

    Lengths are divided by the walker's height.
    """
    if missing := [name for name in JOINTS if name not in walk.joints]:
        raise GaitbenchError(
            f"pose-net needs the joint {missing[0]}, and these {walk.joint_layout} poses don't "
            f"have it. Add the poses again with --joints, and include: {', '.join(JOINTS)}."
        )
    pose, times = walk.pose[:, [walk.joints.index(name) for name in JOINTS]], walk.frame_numbers
    places, found = pose[..., :2], pose[..., 2] > 0
    for joint in np.flatnonzero(found.any(axis=0) & ~found.all(axis=0)):
        seen = found[:, joint]  # Interpolate a missing joint from the frames that have it.
        for axis in range(2):
            places[:, joint, axis] = np.interp(times, times[seen], places[seen, joint, axis])
    known = found.sum(axis=0) > 0
    if not known.any():
        return np.zeros_like(places)
    hips = places[:, [JOINTS.index("left_hip"), JOINTS.index("right_hip")]].mean(axis=1)
    parents = [places[:, JOINTS.index(name)] if name else hips for name in PARENTS.values()]
    heights = np.ptp(places[:, known, 1], axis=1)
    # Fit a straight line to the height. It follows a walker who comes nearer to the camera, but
    # ignores the rise and fall of each step.
    trend = np.polyval(np.polyfit(times, heights, min(len(times) - 1, 1)), times)
    scale = np.maximum(trend, max(heights.mean() / 4, 1e-6))[:, None, None]
    return ((places - np.stack(parents, axis=1)) * known[:, None] / scale).astype(np.float32)


class Network(nn.Module):
    """Maps bones, `[walks, frames, joints, 2]`, to unit vectors, `[walks, channels]`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.BatchNorm1d(3 * len(JOINTS))]
        for inputs, dilation in ((3 * len(JOINTS), 1), (channels, 2), (channels, 3)):
            along_time = nn.Conv1d(inputs, channels, 3, 1, dilation, dilation, bias=False)
            layers += [along_time, nn.BatchNorm1d(channels), nn.ReLU()]
        self.features = nn.Sequential(*layers)
        self.project = nn.Linear(2 * channels, channels)

    def forward(self, walks: Tensor) -> Tensor:
        with_lengths = torch.cat([walks, walks.norm(dim=3, keepdim=True)], dim=3)
        features = self.features(with_lengths.flatten(2).mT)
        variance, mean = torch.var_mean(features, dim=2, correction=0)
        pooled = torch.cat([mean, (variance + 1e-5).sqrt()], dim=1)
        return nn.functional.normalize(self.project(pooled))


class PoseNet(Recognizer):
    name = "pose-net"
    inputs = ("pose",)
    test_parameters = ["metric"]

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        self.settings = load_settings(PRESETS, preset, changes)
        self.network = Network(self.settings.channels).to(self.device)

    def fit(self, train: TrainingSet) -> None:
        settings = self.settings
        steps = min(settings.steps, len(train))  # A small training set needs fewer steps.
        walks = [bones(walk.part(walk.train_frames)) for walk in train]
        sampler = PKSampler(train.targets, settings.identities, settings.walks)

        def batch(step: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
            chosen = sampler.draw(rng)
            clips = np.stack(
                [random_window(walks[index], settings.frames, rng) for index in chosen]
            )
            people = np.unique(train.targets[chosen], return_inverse=True)[1]
            builds = rng.normal(1, settings.reshape, (people.max() + 1, BONE_TYPES.max() + 1))
            clips *= builds[people][:, None, BONE_TYPES, None]
            return torch.from_numpy(share(clips)), torch.from_numpy(share(people))

        run_training(
            train,
            self.network,
            torch.optim.AdamW(self.network.parameters(), settings.rate, weight_decay=0.05),
            steps=steps,
            batch=batch,
            losses=lambda pair: {"triplet": triplet_loss(self.network(pair[0]), pair[1])},
            rate=lambda step: linear_decay(step, steps),
            mixed=False,
            distributed=True,
        )

    def embed(self, walk: Walk) -> Tensor:
        return self.network(torch.from_numpy(bones(walk))[None].to(self.device))[0]


def random_window(walk: np.ndarray, frames: int, rng: np.random.Generator) -> np.ndarray:
    """Return `frames` consecutive frames from a random start. A short walk is repeated."""
    start = rng.integers(max(len(walk) - frames, 0) + 1)
    return walk.take(start + np.arange(frames), axis=0, mode="wrap")
