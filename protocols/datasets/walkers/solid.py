"""The one shape that bodies, clothes and bags are made of: the hull of two ellipsoids."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ....harness.arrays import Floats, Ints
from ....harness.data.modalities.body_parts import PART_NAMES
from .bones import Bone, Vector


class Material(IntEnum):
    """What a part is made of. Where two overlap in the picture, the later one shows."""

    SHADOW = 0
    SKIN = 1
    TROUSERS = 2
    SHOES = 3
    TOP = 4
    HAIR = 5
    BAG = 6


class Blob(NamedTuple):
    """An ellipsoid that is fixed to a bone."""

    bone: Bone
    offset: Vector
    radii: Vector


class Tube(NamedTuple):
    """A surface that joins each ellipsoid to the next."""

    material: Material
    blobs: Sequence[Blob]
    label: str = "background"  # What a parser calls it.


@dataclass(frozen=True)
class Solid:
    """A moving figure, in metres."""

    centres: Floats  # [frames, blobs, 3]
    radii: Floats  # [frames, blobs, 3, 3], the semi-axes as columns
    links: Ints  # [parts, 2], the blobs at the ends of each part
    materials: Ints  # [parts]
    labels: Ints  # [parts], in parsing maps


def assemble(tubes: Sequence[Tube], stature: float) -> Solid:
    """Join tubes, measured in statures, into one solid."""
    blobs: list[Blob] = []
    links: list[tuple[int, int]] = []
    materials: list[Material] = []
    labels: list[int] = []
    for tube in sorted(tubes, key=lambda tube: tube.material):
        links += pairwise(range(len(blobs), len(blobs) + len(tube.blobs)))
        materials += [tube.material] * (len(tube.blobs) - 1)
        labels += [PART_NAMES.index(tube.label)] * (len(tube.blobs) - 1)
        blobs += tube.blobs
    centres = np.stack([blob.bone.point(blob.offset) for blob in blobs], axis=1)
    radii = np.stack([blob.bone.axes * blob.radii for blob in blobs], axis=1)
    return Solid(centres * stature, radii * stature, *map(np.array, (links, materials, labels)))
