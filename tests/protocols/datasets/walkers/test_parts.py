import numpy as np

from gaitbench.harness.data.modalities.body_parts import Part, Side
from gaitbench.harness.data.modalities.packed_masks import patch_of
from gaitbench.protocols.datasets.walkers import Walkers


def codes(condition, view="090"):
    spec, key = Walkers(height=240, frames=6), ("001", condition, "01", view)
    frames = spec.render(key) > 0
    painted = np.zeros(frames.shape, np.uint8)
    patches = spec.paint_parts(key, [patch_of(frame) for frame in frames])
    for frame, patch in zip(painted, patches, strict=True):
        frame[patch.window] = patch.pixels
    assert np.array_equal(painted > 0, frames)
    return painted


def test_parts_lie_in_order_from_crown_to_sole():
    parts = codes("nm") % Side.FAR
    order = [Part.HAIR, Part.TOP, Part.TROUSERS, Part.SHOES]
    levels = [np.nonzero(parts == part)[1].mean() for part in order]
    assert levels == sorted(levels)


def test_only_a_walk_with_a_bag_shows_one():
    assert (codes("bg") % Side.FAR == Part.BAG).any()
    assert not (codes("nm") % Side.FAR == Part.BAG).any()


def test_from_the_side_the_near_leg_shows_more_than_the_far_one():
    near, far = ((codes("nm") == Part.TROUSERS + side).sum() for side in (Side.NEAR, Side.FAR))
    assert near > far > 0
