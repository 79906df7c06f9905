"""How a data set is described, recognised, added to the store and opened.

The built-in data sets themselves are in `protocols/catalog`.
"""

from .adding import add, add_inputs, with_split
from .loading import add_walkers, load, recordings_of

__all__ = ["add", "add_inputs", "add_walkers", "load", "recordings_of", "with_split"]
