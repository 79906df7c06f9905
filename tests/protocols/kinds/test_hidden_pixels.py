"""`walk.hidden`: where other people's masks are, aligned as the silhouettes are."""

import numpy as np
import pandas as pd
import pytest

from gaitbench import GaitbenchError, Walk
from gaitbench.harness.data.modalities.packed_masks import patch_of
from gaitbench.harness.scenes.composition.tracks import aligned_walk
from gaitbench.harness.scenes.masks import encode
from tests.driving import MEAN, submit
from tests.protocols.kinds.test_end_to_end import few  # noqa: F401 (a fixture)
from tests.protocols.kinds.test_scene_kinds import ORACLE

SEEN = """
class Seen(Recognizer):
    inputs = ["silhouettes", "hidden"]
    def embed(self, walk):
        assert not walk.hidden[walk.pixels > 127].any()
        return (walk.gei + 9 * walk.hidden.mean(axis=0)).ravel()
"""

REAR_ONLY = """
class RearOnly(Tracker):
    def track(self, clip):
        return (found[-1:] for found in true_masks(clip))
"""


def taken(own, other):
    track = pd.DataFrame({"frame": [0], "mask": [encode(own)]})
    return aligned_walk(track, *own.shape, 64, {0: patch_of(own | other)})


def test_the_others_are_moved_and_scaled_as_the_visible_part_is():
    own, other = np.zeros((2, 200, 300), bool)
    own[20:148, 100:122] = True  # At half the size, its middle column is 55.
    other[84:190, 122:140] = True
    packed = taken(own, other)
    walk = Walk(packed.unpack(44), 0, packed.inputs.values())
    expected = np.zeros((1, 64, 44), bool)
    expected[0, 32:, 28:37] = True
    np.testing.assert_array_equal(walk.hidden, expected)
    np.testing.assert_array_equal(walk.part([0, 0]).hidden, expected[[0, 0]])
    assert np.flatnonzero(walk.pixels[0, 40] > 127).tolist() == list(range(17, 28))

    alone, moved = taken(own, own), taken(own, np.roll(other, 4, axis=1))
    assert alone.data == packed.data == moved.data
    assert len({alone.digest, packed.digest, moved.digest}) == 3
    assert not Walk(alone.unpack(44), 0, alone.inputs.values()).hidden.any()


@pytest.mark.usefixtures("walkers", "no_mlflow")
class TestProtocols:
    def test_it_shares_boards_and_an_exact_tracker_gives_the_true_pixels(self, model, few):  # noqa: F811
        gei, seen = submit("gei", few), submit(model(SEEN), few)
        assert gei["board"].iloc[0] == seen["board"].iloc[0]
        assert gei.loc["rank1-whole", "value"] == seen.loc["rank1-whole", "value"]
        assert gei.loc["rank1", "value"] != seen.loc["rank1", "value"]
        assert submit(model(ORACLE + SEEN), few).loc["rank1", "value"] == seen.loc["rank1", "value"]

    def test_from_end_to_end_it_shows_only_the_trackers_masks(self, model, few):  # noqa: F811
        tracker = ORACLE.partition("class Finder")[0] + REAR_ONLY
        # With one mask a frame nothing is hidden, so the model is the same as a plain mean.
        seen, plain = (submit(model(tracker + main), few)["value"] for main in (SEEN, MEAN))
        assert seen["rank1-segmented"] == plain["rank1-segmented"] > 0
        assert seen["rank1-visible"] != plain["rank1-visible"]

    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            (', "hidden"]', "]", 'List "hidden" in'),
            ("mean(axis=0)", "mean(axis=0) * np.random.rand()", "computed again"),
        ],
    )
    def test_a_wrong_use_is_refused(self, model, few, old, new, message):  # noqa: F811
        with pytest.raises(GaitbenchError, match=message):
            submit(model(SEEN.replace(old, new)), few)
