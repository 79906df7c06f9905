"""The cache keys of fits and outputs. Every key is made here.

A key covers what is known before the model runs. What the model reads while it runs is its trace,
and `lookup` uses the work under a key only if that trace still holds.
"""

import platform
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from ...arrays import Ints
from ...hashing import fingerprint
from ...identity import code_digest
from ...identity.parameters import canonical
from ...optimiser.steps import Steps
from ...plugin.source import Source
from ...plugin.training import FrameExamples, Instances
from ...plugin.traits import Description
from ..messages import AnyTraining, ClipInput, Training, Transform, Walks

CACHE_VERSION = 2
"""Part of every key. Raise it when a walk, a transform or a stored output changes its meaning."""


class ModelKeys:
    """Makes the keys of one submission's folders in the cache.

    Every key covers the submission's code and parameters, the role, the seed and Python's version.
    `weights` always maps each fitted role to the hash of its saved state. A `redo` has keys of its
    own, so that it never replaces the work that it checks. `loaded` is the hash of any weights that
    gaitbench loads into the models. A fit's key also covers its number of workers.
    """

    def __init__(
        self,
        source: Source,
        description: Description,
        *,
        redo: bool = False,
        loaded: str = "",
        fit_workers: int = 1,
    ) -> None:
        self._loaded = [loaded] if loaded else []
        self._fit_workers = [fit_workers] if fit_workers > 1 else []
        self._file, self._description = source.path.name, description
        self._code, self._redo = code_digest(source.code), ["redo"] if redo else []
        self._parameters = {n: canonical(source.parameters[n]) for n in description.changed}

    def fit(self, role: str, seed: int, training: str, weights: Mapping[str, str]) -> str:
        """Return a fit's key, which has no test parameter. `training` is its data's key."""
        used = {name: weights[name] for name in self._description.needed(role) if name in weights}
        unseen = self._description.after_training(role)
        return self._key(role, seed, unseen, training, used, *self._fit_workers)

    def outputs(
        self,
        role: str,
        seed: int,
        weights: Mapping[str, str],
        input_type: str,
        steps: Steps,
        device: str,
    ) -> str:
        """Return the key of a model's outputs. Under it, each output has its input's key.

        `steps` are those that the optimiser may take.
        """
        made = input_type, steps, device, version("gaitbench")
        return self._key(role, seed, (), dict(weights), *made)

    def _key(self, role: str, seed: int, unseen: Collection[str], *more: object) -> str:
        traits = self._description.roles[role]
        parameters = {name: form for name, form in self._parameters.items() if name not in unseen}
        precision = None if "precision" in unseen else traits.precision
        return fingerprint(
            [CACHE_VERSION, platform.python_version_tuple()[:2], self._file, self._code],
            [parameters, role, seed, traits.size, precision, *more, *self._redo, *self._loaded],
        )


def data_key(training: AnyTraining, walks: Callable[[str], Walks]) -> str:
    """Return the key of some training data. `walks` opens a data set as the model reads it."""
    if isinstance(training, FrameExamples):
        frames = [(clip.digest, _instances_key(truth)) for clip, truth in training.frames]
        return fingerprint(frames, list(training.classes))
    source = walks(training.dataset) if isinstance(training.dataset, str) else training.dataset
    return fingerprint(
        source.digests(training.rows),
        np.asarray(training.targets).tolist(),
        list(training.classes),
        training.frames and [each.tolist() for each in training.frames],
        training.validation and training.validation.digest,
    )


def examples_key(training: AnyTraining, walks: Callable[[str], Walks]) -> str:
    """Return a hash of some examples and their labels, whatever is held out for validation."""
    if isinstance(training, Training):
        training = replace(training, validation=None)
    return data_key(training, walks)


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
