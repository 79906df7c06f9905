import shutil

import numpy as np

from gaitbench.harness.data.preview.contact_sheet import contact_sheet
from gaitbench.harness.data.summary import counts, gaps
from gaitbench.protocols.datasets import add
from gaitbench.protocols.datasets.walkers import MARKER
from tests.harness.data.trees import figure, small_set, walk_files, write


def test_gaps_and_counts_show_a_missing_walk(tmp_path):
    source = write(tmp_path / "set", small_set())
    assert gaps(add(source).walks).empty
    shutil.rmtree(source / "002/bg-01")
    walks = add(source).walks
    assert gaps(walks).to_numpy().tolist() == [["002", "bg", "01", "090"]]
    assert counts(walks).to_numpy().tolist() == [["bg", 1, 1, 1, 1, 3], ["nm", 2, 1, 1, 2, 6]]


def test_a_contact_sheet_shows_a_walk_and_its_title_tells_a_synthetic_set(tmp_path):
    source = write(tmp_path / "set", walk_files("001/fn00", [figure(1)]))
    dataset = add(source)
    real, synthetic = contact_sheet(dataset), contact_sheet(add(write(source, {MARKER: b""})))
    frame = dataset.packed([0])[0].unpack(48)[0]
    windows = np.lib.stride_tricks.sliding_window_view(real, frame.shape)
    assert (windows == frame).all(axis=(2, 3)).any()
    assert 0 < np.flatnonzero((real != synthetic).any(axis=1)).max() < 26
