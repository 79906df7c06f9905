import os
import pickle

import numpy as np
import pytest

from benchmarks.opengait_pretreatment import pretreat
from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.files.folders import file_at
from gaitbench.harness.files.safe_pickle import load_array
from gaitbench.protocols.datasets import add, load
from tests.harness.data.trees import figure, frames_of, slow_align, write

ALIGNED = np.stack([slow_align(figure(seed)) for seed in range(3)])
WALK = "001/nm-01/090"


@pytest.fixture
def added(tmp_path):
    def added(arrays):
        files = {name: pickle.dumps(array) for name, array in arrays.items()}
        return add(write(tmp_path / "d", files))

    return added


@pytest.fixture
def loaded(tmp_path):
    return lambda data: load_array(file_at(write(tmp_path, {"a.pkl": data}) / "a.pkl"))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize(
    "array",
    [
        ALIGNED,
        ALIGNED[:0],
        ALIGNED[..., 10:54],
        ALIGNED > 0,
        ALIGNED.astype(">f4"),
        np.asfortranarray(ALIGNED),
        ALIGNED.transpose(1, 0, 2),
    ],
)
def test_an_array_loads_as_it_was_saved(loaded, array, protocol):
    np.testing.assert_array_equal(loaded(pickle.dumps(array, protocol)), array)


def test_a_pickle_from_numpy_1_loads(loaded):
    old = pickle.dumps(ALIGNED, 3).replace(b"numpy._core.", b"numpy.core.")
    np.testing.assert_array_equal(loaded(old), ALIGNED)


@pytest.mark.parametrize("wrap", [lambda item: item, lambda item: np.array([item], object)])
def test_a_pickle_that_would_run_code_is_refused(added, tmp_path, wrap):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(GaitbenchError, match=r"090\.pkl holds '\w+\.mkdir'.*None of it was run"):
        added({f"{WALK}/090.pkl": wrap(MakesFolder())})
    assert not (tmp_path / "ran").exists()
    pickle.loads((tmp_path / f"d/{WALK}/090.pkl").read_bytes())
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pickle.dumps({"frames": ALIGNED}), "holds a dict"),
        (pickle.dumps(np.array([1, None])), "holds an array of object"),
        (pickle.dumps(ALIGNED)[:-50], "cut short"),
        (b"", "cut short"),
    ],
    ids=["dict", "objects", "truncated", "empty"],
)
def test_other_pickles_are_named_with_the_cause(loaded, data, cause):
    with pytest.raises(GaitbenchError, match=rf"a\.pkl .*{cause}"):
        loaded(data)


@pytest.mark.parametrize("scale", [np.uint8(1), np.float32(1 / 255)])
def test_pickles_that_are_64x44_are_not_cut_or_aligned_again(added, scale):
    off_centre = np.roll(ALIGNED[..., 10:54], (5, 9), axis=(1, 2))
    off_centre[:, :5] = off_centre[1] = 0
    dataset = added({f"{WALK}/090.pkl": off_centre * scale})
    np.testing.assert_array_equal(dataset.packed([0])[0].unpack(44), off_centre)


def test_pickles_128_high_are_scaled_to_64_and_given_as_they_are_at_128(added):
    tall = ALIGNED.repeat(2, axis=1).repeat(2, axis=2)
    assert np.abs(frames_of(added({f"{WALK}/090.pkl": tall})) - ALIGNED.astype(int)).mean() < 2
    np.testing.assert_array_equal(frames_of(load("casia-b", height=128)), tall)


@pytest.mark.parametrize(
    ("folder", "chosen", "others"),
    [
        ("006/U0_D0/07_0", "07_0-aligned-sils", ["07_0-sils", "07_0-rgbs", "07_0-ratios"]),
        ("0002/camid1_videoid1/seq0", "sils-seq0", ["smpls-seq0"]),
        (WALK, "1_sil", ["0_heatmap"]),
        (
            "0000/01-bg-cr/000-far",
            "06-000-far-Camera-Sils_aligned",
            ["07-000-far-Camera-Sils_raw", "14-sync-000-far-Camera-Sils_aligned"],
        ),
    ],
)
def test_of_several_pickles_the_aligned_silhouettes_are_read(added, folder, chosen, others):
    arrays = {f"{folder}/{name}.pkl": ALIGNED[:1] for name in others}
    dataset = added(arrays | {f"{folder}/{chosen}.pkl": ALIGNED})
    np.testing.assert_array_equal(frames_of(dataset), ALIGNED)


def test_sustech1k_is_labelled_and_a_walk_with_no_frames_is_counted(added):
    name = "06-090-near-Camera-Sils_aligned.pkl"
    dataset = added(
        {f"0007/01-bg-cr/090-near/{name}": ALIGNED, f"0007/00-nm/090-near/{name}": np.array([])}
    )
    assert (dataset.name, dataset.info.empty_walks) == ("sustech1k", 1)
    assert dataset.walks.iloc[0, :4].tolist() == ["0007", "bg-cr", "01", "090-near"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({f"{WALK}/a.pkl": ALIGNED, f"{WALK}/b.pkl": ALIGNED}, r"which pickle.*a\.pkl, b\.pkl"),
        ({"006/U0_D0/07_0/07_0-sils.pkl": ALIGNED}, "which pickle"),
        ({f"{WALK}/090.pkl": np.zeros((5, 17, 4))}, r"shape \[5, 17, 4\]"),
        ({f"{WALK}/090.pkl": np.zeros((5, 3, 64, 64))}, "Nor is it another input"),
        ({f"{WALK}/090.pkl": 255 - ALIGNED}, "inverted"),
        ({f"{WALK}/090.pkl": ALIGNED // 3 + 60}, "photographs"),
        ({f"{WALK}/090.pkl": ALIGNED * np.nan}, "NaN"),
        ({f"a/{WALK}/090.pkl": ALIGNED, f"b/{WALK}/090.pkl": ALIGNED[1:]}, "both the same walk"),
    ],
)
def test_pickles_that_are_not_one_walks_silhouettes_are_refused(added, arrays, cause):
    with pytest.raises(GaitbenchError, match=cause):
        added(arrays)


def test_opengaits_pickles_of_real_walks_measure_as_their_frames_do(casia_c, opengait, tmp_path):
    pretreat(opengait, casia_c / "040", tmp_path / "pickles", workers=1)  # It has the split walk.
    frames, pickles = add(casia_c / "040", name="frames"), add(tmp_path / "pickles")
    assert pickles.name == "casia-c"
    same = ["subject", "condition", "run", "view", "frames", "intensity"]
    assert pickles.walks[same].equals(frames.walks[same])
