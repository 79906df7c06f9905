"""`person-tracker` on drawn scenes, with a segmenter that is told the answers."""

import tracemalloc

import cv2
import numpy as np
import pytest

from gaitbench import Clip, Detections, GaitbenchError, Segmenter
from gaitbench.submissions.person_tracker import PersonTracker
from gaitbench.submissions.person_tracker.motion import BoxFilter, CameraMotion

HEIGHT, WIDTH = 120, 200
RED, BLUE = (200, 30, 30), (30, 30, 200)
WALL = cv2.resize(np.random.default_rng(0).integers(60, 190, (20, 100, 3), np.uint8), (600, HEIGHT))


class Scene(Segmenter):
    """A clip and its segmenter. `people(frame)` lists each one's left edge, colour and score."""

    def __init__(self, frames, people, pan=lambda frame: 0, masks=True):
        self.frames, self.people, self.pan, self.masks = frames, people, pan, masks
        self.height, self.width = HEIGHT, WIDTH

    def draw(self, frame):
        shift = self.pan(frame)
        image, boxes, scores = WALL[:, shift : shift + WIDTH].copy(), [], []
        owner = np.full((HEIGHT, WIDTH), -1)
        for x, colour, score in self.people(frame):
            left, right = np.clip([x - shift, x - shift + 20], 0, WIDTH)
            if right > left:
                image[30:90, left:right], owner[30:90, left:right] = colour, len(boxes)
                boxes.append([left, 30, right, 90])
                scores.append(score)
        masks = owner == np.arange(len(boxes))[:, None, None]
        found = Detections(np.array(boxes), masks if self.masks else None, np.array(scores))
        return image, found

    def decode(self, frames):
        return (self.draw(frame)[0] for frame in frames)

    def segment_clip(self, clip, frames):
        return (self.draw(frame)[1] for frame in frames)

    def tracked(self, **parameters):
        tracker = PersonTracker(**parameters)
        tracker.segmenter = self
        return tracker.track(Clip(self))

    def paths(self, **parameters):
        """Return each id's left edge in each of its frames."""
        frames, paths = list(self.tracked(**parameters)), {}
        assert len(frames) == self.frames
        for frame, found in enumerate(frames):
            for number, box in zip(found.ids.tolist(), found.boxes, strict=True):
                paths.setdefault(number, {})[frame] = round(box[0])
        return paths


@pytest.mark.parametrize("colour", [RED, BLUE])
def test_people_who_cross_keep_their_ids_and_the_hidden_one_has_no_pixels(colour):
    def people(frame):
        behind = [] if 17 <= frame <= 23 else [(150 - 3 * frame, colour, 0.9)]
        return [*behind, (30 + 3 * frame, RED, 0.9)]

    scene = Scene(40, people)
    assert scene.paths() == {
        1: {frame: 150 - 3 * frame for frame in range(40)},
        2: {frame: 30 + 3 * frame for frame in range(40)},
    }
    for frame, found in enumerate(scene.tracked()):
        seen = found[np.argsort(found.ids)]
        seen = seen[seen.scores > 0]
        np.testing.assert_array_equal(seen.masks, scene.draw(frame)[1].masks)
        assert found.masks.sum() == seen.masks.sum()


def test_colour_tells_apart_people_who_meet_and_turn_back():
    def people(frame):
        gap = 2 * abs(frame - 20)
        return [(90 - gap, RED, 0.9), (94 + gap, BLUE, 0.9)]

    paths = Scene(40, people).paths()
    assert {number: path[39] for number, path in paths.items()} == {1: 52, 2: 132}


def test_boxes_lose_their_jitter_but_stay_at_the_edge_that_cuts_them():
    (path,) = Scene(30, lambda n: [(3 * n - 12 + 2 * (-1) ** n, RED, 0.9)]).paths().values()
    assert [path[frame] for frame in range(4)] == [0] * 4
    assert [path[frame] for frame in range(10, 24)] == [3 * frame - 12 for frame in range(10, 24)]


def test_someone_who_enters_where_another_left_gets_a_new_id():
    paths = Scene(50, lambda frame: [(215 - 3 * abs(frame - 25), RED, 0.9)]).paths()
    assert [list(path) for path in paths.values()] == [list(range(20)), list(range(31, 50))]


def test_a_track_waits_only_as_long_as_its_memory():
    scene = Scene(30, lambda frame: [] if 10 <= frame < 15 else [(50, RED, 0.9)])
    assert list(scene.paths(memory=5)) == [1]
    assert list(scene.paths(memory=4)) == [1, 2]


def test_weak_detections_continue_a_track_but_neither_they_nor_a_flicker_start_one():
    def people(frame):
        flicker = [(100, RED, 0.99)] if frame % 4 < 2 else []
        return [(10 + frame, RED, 0.9 if frame < 5 else 0.3), (160, BLUE, 0.3), *flicker]

    assert Scene(20, people).paths() == {1: {frame: 10 + frame for frame in range(20)}}


def test_a_jerking_camera_does_not_swap_people_who_look_alike(monkeypatch):
    scene = Scene(18, lambda _: [(110, RED, 0.9), (134, RED, 0.9)], lambda frame: frame // 5 * 22)
    expected = {
        number: {frame: x - scene.pan(frame) for frame in range(18)}
        for number, x in ((1, 110), (2, 134))
    }
    assert scene.paths() == expected
    monkeypatch.setattr(CameraMotion, "since_last", lambda *_: np.eye(2, 3))
    assert scene.paths() != expected


def test_the_camera_s_zoom_and_turn_are_measured_in_the_pixels_of_a_large_image():
    image, camera, nobody = cv2.resize(WALL, (1200, 600)), CameraMotion(), np.zeros((0, 4))
    true = cv2.getRotationMatrix2D((500, 200), 1.5, 1.03)
    camera.since_last(image, nobody)
    motion = BoxFilter(np.array([880.0, 300, 920, 400]))
    motion.predict(camera.since_last(cv2.warpAffine(image, true, (1200, 600)), nobody))
    np.testing.assert_allclose(motion.mean[:4], [*true @ [900, 350, 1], 41.2, 103], atol=0.7)


def test_a_walker_in_front_of_a_blank_wall_is_not_taken_for_the_camera():
    camera = CameraMotion()
    for left in (50, 54):
        image = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
        image[10:110, left : left + 80] = WALL[:100, :80]
        moved = camera.since_last(image, np.array([[left, 10, left + 80, 110]]))
    np.testing.assert_array_equal(moved, np.eye(2, 3))


def test_boxes_alone_and_short_or_empty_clips():
    (found,) = Scene(1, lambda _: [(50, RED, 0.9)], masks=False).tracked()
    assert found.masks is None
    assert found.ids.tolist() == [1]
    assert Scene(4, lambda _: []).paths() == {}
    with pytest.raises(GaitbenchError, match="memory is -1"):
        PersonTracker(memory=-1)


def test_memory_does_not_grow_with_the_clip():
    def peak(frames):
        tracemalloc.start()
        for _ in Scene(frames, lambda frame: [(frame % 20 * 4, RED, 0.9)]).tracked(memory=5):
            pass
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(200) < 1.2 * peak(20)
