"""A fitted model's attributes as files: what `Model.save` writes and `Model.load` reads.

| File | Holds |
|---|---|
| `tensors.safetensors`, `arrays.safetensors` | Torch's tensors and NumPy's arrays, by name |
| `state.json` | Plain values, and which attributes `__init__` can build again |
| `state.pickle` | Every attribute, without its tensors and arrays |

The cache always loads the pickle, which is exact whatever `__init__` does. Exported weights rely on
`__init__` wherever `fit` changed only numbers, so most networks need no pickle there.
"""

from .attributes import (
    CARD,
    Untrained,
    exported,
    is_one_pickle,
    load_attributes,
    save_attributes,
    trained_from,
)
from .initial_weights import InitialWeights
from .pickling import _load_storage as _load_storage  # Earlier fits' pickles name it here.
from .pickling import located

__all__ = [
    "CARD",
    "InitialWeights",
    "Untrained",
    "exported",
    "is_one_pickle",
    "load_attributes",
    "located",
    "save_attributes",
    "trained_from",
]
