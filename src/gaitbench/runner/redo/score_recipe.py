"""Writing the recipe of a result that `score` stores."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from ...harness.data.readers.saved_arrays import given_arrays
from ...harness.execution.cache.size_limit import trim
from ...harness.results.redo.recipe import ScoreRecipe, StoredRecipe
from ...protocols.protocol import Protocol
from ..scoring.request import ARRAYS, ScoreRequest
from .collector import FileCollector, never_failing
from .data_recipe import protocol_recipe


@never_failing
def score_recipe(request: ScoreRequest, digest: str, unused: Collection[str] = ()) -> StoredRecipe:
    """Return the recipe, with no protocol, of a file or of all the arrays but the `unused` ones."""
    collector = FileCollector()
    if isinstance(request.file, Path):
        file = collector.add_data("outputs", request.file, digest)
    else:
        arrays: dict[str, Any] = given_arrays(
            ARRAYS, request.file, lambda names: [name for name in names if name not in unused]
        )
        file = collector.add_arrays(ARRAYS, lambda path: np.savez(path, **arrays))
        trim()
    run = ScoreRecipe(
        file=file,
        arrays=not isinstance(request.file, Path),
        metric=request.metric,
        parts_last=request.parts_last,
        trained_on=list(request.trained_on),
        trained_on_gallery=request.trained_on_gallery,
        split=collector.add_data("split", request.split) if request.split else None,
        truth=collector.add_data("truth", request.truth) if request.truth else None,
    )
    return collector.stored(run, request.extra_metrics, None, is_copy=bool(request.redo))


def on_protocol(recipe: StoredRecipe | None, protocol: Protocol) -> StoredRecipe | None:
    """Return a recipe for one of the protocols that were asked for."""
    return recipe and recipe.model_copy(update={"protocol": protocol_recipe(protocol)})
