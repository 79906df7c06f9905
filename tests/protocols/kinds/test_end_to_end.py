"""How people are enrolled when a submission has a tracker."""

from textwrap import dedent

import pytest

from gaitbench.harness.results.db.tables import Board
from gaitbench.harness.results.marks import mark_labels
from gaitbench.runner.results.stored import stored_entries
from tests.driving import MEAN, submit
from tests.protocols.kinds.test_classification import NEIGHBOUR
from tests.protocols.kinds.test_scene_kinds import ORACLE

pytestmark = pytest.mark.usefixtures("walkers", "no_mlflow")

# It is right in every scene of several people. `alone` says what it does to a gallery clip.
TRACKER = (
    ORACLE.partition("class Finder")[0]
    + """
class Faulty(Tracker):
    def __init__(self, alone="nothing"):
        self.alone = alone
    def track(self, clip):
        fault = self.alone if len(clip._packed.placed_walkers) == 1 else "nothing"
        for frame, found in enumerate(true_masks(clip)):
            masks, ids = found.masks, found.ids
            if fault == "miss" and int(clip._packed.look, 16) % 2:
                masks, ids = masks[:0], ids[:0]
            if fault in ("speck", "wall"):
                extra = np.zeros_like(masks)
                extra[:, : 9 if fault == "speck" else None, 1:] = True
                extra[:, :, 9:] &= fault == "wall"
                masks, ids = np.concatenate([extra, masks]), [-1, frame]
            yield Detections(masks=masks, ids=ids)
"""
)


@pytest.fixture
def few(tmp_path):
    path = tmp_path / "few.toml"
    path.write_text("""
        dataset = "walkers"
        [protocols.few]
        kind = "single-to-multi"
        test = { subject = "010..013", view = "090" }
        gallery = { condition = "nm", run = "1..2" }
        probe = { condition = "nm", run = "3..4" }
        """)
    return str(path)


@pytest.mark.parametrize("main", [MEAN, dedent(NEIGHBOUR)], ids=["recognizer", "classifier"])
def test_the_gallery_is_the_largest_mask_that_the_tracker_finds(model, few, main):
    file = model(TRACKER + main)
    speck, wall = (submit(file, few, parameters={"alone": a})["value"] for a in ("speck", "wall"))
    assert speck["rank1"] == speck["rank1-visible"] == wall["rank1-visible"] > 0.5
    assert wall["rank1"] == wall["rank1-segmented"] < 0.5
    assert wall["missed-gallery"] == 0


def test_a_missed_gallery_walk_is_counted_and_gets_no_true_mask(model, few):
    file = model(TRACKER + dedent(NEIGHBOUR))
    scores = submit(file, few, parameters={"alone": "miss"})["value"]
    assert scores["missed"] == 0 < scores["missed-gallery"] < 1
    assert scores["rank1"] < scores["rank1-visible"]


def test_only_boards_with_a_tracker_have_a_new_version(model, few):
    submit("gei", few), submit(model(TRACKER + MEAN), few)
    boards = {entry.submission.name == "gei": entry.board for entry in stored_entries()}
    assert boards[False].definition == boards[True].definition | {"end_to_end": 2}
    old = Board(**boards[False].model_dump() | {"definition": {"end_to_end": True}})
    assert set(mark_labels(old)) - set(mark_labels(boards[False])) == {"old enrolment"}
