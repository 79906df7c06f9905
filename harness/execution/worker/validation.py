"""Scoring a model on held-out training subjects, from inside its own `fit`."""

import pickle
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats
from ...errors import GaitbenchError
from ...plugin import after_training, torch_support
from ...plugin.models import Model
from ...plugin.training import Examples
from ..messages import Outputs, Request, WalkInput
from .loaded_model import LoadedModel
from .walk_inference import WalkInference, own_distances


class Validation:
    """The subjects that `train.split()` holds out, on which a fit can score its model."""

    def __init__(self, loaded: LoadedModel, examples: Examples, classes: int) -> None:
        self._loaded, self._examples, self._classes = loaded, examples, classes

    def score(self, model: Model) -> dict[str, float]:
        """Return the validation protocol's scores. The metric that ranks comes first.

        The model is in evaluation mode during the call, and is then restored.
        """
        if not isinstance(model, type(self._loaded.model)):
            raise GaitbenchError("validation.score() takes the submission itself: pass `self`.")
        loaded = replace(self._loaded, model=model)
        with (
            after_training.defaults_usable(type(model)),
            torch_support.undisturbed(model),
            torch_support.inference(model),
        ):
            return self._protocol.score(loaded.role, lambda asked: self._answer(loaded, asked))

    @cached_property
    def _protocol(self) -> Any:
        assert self._examples.validation
        return pickle.loads(self._examples.validation.content)  # From this run's driver.

    def _answer(self, loaded: LoadedModel, request: Request) -> Outputs:
        frames: Any = request.frames or [None] * len(request.rows)
        inputs = [
            WalkInput(self._examples.walks[row], request.transform, chosen)
            for row, chosen in zip(request.rows, frames, strict=True)
        ]
        work = WalkInference(loaded, self._classes if loaded.role == "classifier" else None)
        size, outputs = loaded.traits.batch_size, list[Floats]()
        for first in range(0, len(inputs), size):
            outputs += work.answer(inputs[first : first + size], size)
        values = np.concatenate(outputs)
        distances = (lambda a, b: own_distances(loaded, a, b)) if loaded.traits.measures else None
        return Outputs(values, np.arange(len(values)), loaded.traits.metric, distances=distances)
