"""The built-in synthetic data set: articulated 3D bodies, rendered as silhouettes.

A walk is made in stages, and each uses only the one before it:

    person -> motion -> body and clothing -> camera -> raster -> noise
"""

from .gaps import casia_b_keys, ou_mvlp_keys
from .spec import CASIA_B, OU_MVLP, VERSION, Key, Walkers
from .trees import MARKER, write_casia_b_tree, write_ou_mvlp_tree

__all__ = [
    "CASIA_B",
    "MARKER",
    "OU_MVLP",
    "VERSION",
    "Key",
    "Walkers",
    "casia_b_keys",
    "ou_mvlp_keys",
    "write_casia_b_tree",
    "write_ou_mvlp_tree",
]
