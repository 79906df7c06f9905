import pytest

from gaitbench import GaitbenchError
from tests.driving import submit

pytestmark = pytest.mark.usefixtures("walkers")

STATURE = """
class Stature(Recognizer):
    inputs = ["masks"]

    def fit(self, train):
        assert len(train[0].masks) == len(train[0])

    def embed(self, walk):
        assert len(walk.masks) == len(walk) and walk.masks.shape[1] > 64
        rows = walk.part(slice(3, 4)).masks[0].any(axis=1).nonzero()[0]
        assert walk.boxes[3, [1, 3]].tolist() == [rows[0], rows[-1] + 1]
        return [np.mean(walk.boxes[:, 3] - walk.boxes[:, 1])]
"""


def test_unaligned_masks_keep_the_height_that_alignment_removes(model):
    scores = submit(model(STATURE))
    assert scores.loc["rank1-same-view/nm", "value"] > 2 / 6


def test_an_input_that_was_not_declared_is_named(model):
    with pytest.raises(GaitbenchError, match=r"has no masks\. List what it needs in"):
        submit(model(STATURE.replace('["masks"]', '["silhouettes"]')))


@pytest.mark.parametrize("protocol", ["robustness", "single-to-multi"])
def test_clean_masks_never_stand_beside_damaged_silhouettes(model, protocol):
    with pytest.raises(GaitbenchError, match="makes its own silhouettes"):
        submit(model(STATURE), f"walkers/{protocol}")


def test_a_classifier_is_told_which_frames_will_be_scored(model):
    picky = """
class Picky(Classifier):
    def fit(self, train):
        assert train[0].wanted.all()
        self.classes = len(train.classes)

    def classify(self, walk):
        assert not walk.wanted.all() and walk.part(walk.wanted).wanted.all()
        return np.where(walk.wanted[:, None], 0, np.eye(self.classes)[0])
"""
    scores = submit(model(picky), "walkers/view-paper")
    assert scores["value"].iloc[0] == pytest.approx(1 / 3)
