import json
import pickle
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest

from gaitbench.harness.errors import GaitbenchError
from gaitbench.protocols.datasets.walkers import Walkers

KEY = ("002", "bg", "01", "054")


def test_the_built_in_set_has_casia_b_runs_and_views():
    keys = Walkers().keys()
    assert len(set(keys)) == len(keys) == 50 * 110
    assert keys[0] == ("001", "nm", "01", "000")
    assert keys[-1] == ("050", "cl", "02", "180")
    assert {key[1:3] for key in keys} == {
        *(("nm", f"0{run}") for run in range(1, 7)),
        *((condition, run) for condition in ("bg", "cl") for run in ("01", "02")),
    }


def test_a_spec_survives_json_and_pickle():
    spec = Walkers(seed=3, subjects=4, views=(0, 90), runs=(2, 0, 1), frames=9, height=96)
    assert {Walkers(**json.loads(json.dumps(asdict(spec)))), pickle.loads(pickle.dumps(spec))} == {
        spec
    }


@pytest.mark.parametrize(("height", "width"), [(48, 64), (120, 160), (480, 640)])
def test_frames_are_two_valued_at_the_size_asked_for(height, width):
    frames = Walkers(frames=3, height=height).render(KEY)
    assert frames.shape == (3, height, width)
    assert frames.dtype == np.uint8
    assert set(np.unique(frames)) == {0, 255}


def test_another_process_renders_the_same_walk():
    code = (
        "import sys; from gaitbench.protocols.datasets.walkers import Walkers;"
        f"sys.stdout.buffer.write(Walkers().render({KEY}).tobytes())"
    )
    elsewhere = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert elsewhere.stdout == Walkers().render(KEY).tobytes()


def test_a_walk_does_not_depend_on_the_rest_of_the_set():
    alone = Walkers(subjects=2, views=(54,), runs=(0, 1, 0)).render(KEY)
    large = Walkers(subjects=500)
    for key in large.keys()[:110:11]:
        large.render(key)
    assert np.array_equal(large.render(KEY), alone)


def test_the_seed_and_every_label_change_the_walk():
    spec = Walkers(frames=2)
    keys = [
        KEY,
        *((*KEY[:i], label, *KEY[i + 1 :]) for i, label in enumerate(["003", "nm", "02", "072"])),
    ]
    walks = [*map(spec.render, keys), Walkers(seed=1, frames=2).render(KEY)]
    assert len({walk.tobytes() for walk in walks}) == 6


@pytest.mark.parametrize(
    "wrong",
    [
        {"seed": -1},
        {"subjects": 0},
        {"subjects": 2.5},
        {"frames": 0},
        {"height": 10},
        {"views": ()},
        {"views": 90},
        {"views": (90, 90)},
        {"views": (360,)},
        {"runs": (6, 2)},
        {"runs": (0, 0, 0)},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(wrong):
    with pytest.raises(GaitbenchError, match=rf"{next(iter(wrong))}\. Give"):
        Walkers(**wrong)


@pytest.mark.parametrize("key", [("001", "xx", "01", "090"), (1, "nm", 1, 90), ("001", "nm")])
def test_a_malformed_key_is_refused(key):
    with pytest.raises(GaitbenchError, match="one from keys"):
        Walkers().render(key)
