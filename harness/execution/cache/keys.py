"""The cache keys of fits and outputs. Every key is made here.

A key covers what is known before the model runs. What the model reads while it runs is its trace,
and `lookup` uses the work under a key only if that trace still holds.
"""

import platform
from collections.abc import Collection, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from ...arrays import Ints
from ...hashing import fingerprint
from ...identity import code_digest
from ...identity.parameters import canonical
from ...plugin.source import Source
from ...plugin.training import FrameExamples, Instances
from ...plugin.traits import Description
from ..messages import ClipInput, Training, Transform, Walks

CACHE_VERSION = 2
"""Part of every key. Raise it when a walk, a transform or a stored output changes its meaning."""


class ModelKeys:
    """Makes the keys of one submission's folders in the cache.

    Every key covers the submission's code and parameters, the role, the seed and Python's version.
    `weights` always maps each fitted role to the hash of its saved state. A `redo` has keys of its
    own, so that it never replaces the work that it checks.
    """

    def __init__(self, source: Source, description: Description, *, redo: bool = False) -> None:
        self._file, self._description = source.path.name, description
        self._code, self._redo = code_digest(source.code), ["redo"] if redo else []
        self._parameters = {n: canonical(source.parameters[n]) for n in description.changed}

    def fit(self, role: str, seed: int, training: str, weights: Mapping[str, str]) -> str:
        """Return a fit's key, which has no test parameter. `training` is its data's key."""
        used = {name: weights[name] for name in self._description.needed(role) if name in weights}
        return self._key(role, seed, self._description.after_training(role), training, used)

    def outputs(
        self, role: str, seed: int, weights: Mapping[str, str], input_type: str, device: str
    ) -> str:
        """Return the key of a model's outputs. Under it, each output has its input's key."""
        return self._key(role, seed, (), dict(weights), input_type, device, version("gaitbench"))

    def _key(self, role: str, seed: int, unseen: Collection[str], *more: object) -> str:
        traits = self._description.roles[role]
        parameters = {name: form for name, form in self._parameters.items() if name not in unseen}
        precision = None if "precision" in unseen else traits.precision
        return fingerprint(
            [CACHE_VERSION, platform.python_version_tuple()[:2], self._file, self._code],
            [parameters, role, seed, traits.size, precision, *more, *self._redo],
        )


def training_walks_key(training: Training, walks: Walks) -> str:
    """Return the key of a training set of walks, which are rows of `walks`."""
    return fingerprint(
        walks.digests(training.rows),
        np.asarray(training.targets).tolist(),
        list(training.classes),
        training.frames and [each.tolist() for each in training.frames],
        training.validation and training.validation.digest,
    )


def training_frames_key(training: FrameExamples) -> str:
    """Return the key of a training set of annotated frames."""
    frames = [(clip.digest, _instances_key(truth)) for clip, truth in training.frames]
    return fingerprint(frames, list(training.classes))


def walk_key(digest: str, transform: Transform | None, frames: Ints | None) -> str:
    """Return the key of a walk as an input, from the hash of its content."""
    if transform is None and frames is None:
        return digest
    return fingerprint(digest, transform, None if frames is None else frames.tolist())


def clip_key(item: ClipInput) -> str:
    """Return the key of a clip as an input."""
    return fingerprint(
        item.clip.digest,
        item.length,
        item.frames and list(item.frames),
        item.crops and [_instances_key(truth) for truth in item.crops],
    )


def _instances_key(truth: Instances) -> str:
    arrays: list[Any] = [truth.boxes, truth.labels, truth.ids]
    return fingerprint(truth.frame, truth.masks, [array.tolist() for array in arrays])
