"""`gaitbench score` on the files, names and labels that other tools produce."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
from safetensors.torch import save_file

import gaitbench
from gaitbench import GaitbenchError, metrics
from gaitbench.harness.data.readers.embedding_files import read_embeddings
from tests.protocols.test_scoring_files import embed, notes, table

pytestmark = pytest.mark.usefixtures("no_mlflow")


def reid(gallery=(1, 2, 2, 3), probes=(1, 2), **changes):
    """Arrays as re-ID code names them. By hand, rank-1 is 1/2, and mAP is (1 + 7/12) / 2."""
    return {
        "gallery_f": np.float32([[0, 1], [9, 1], [12, 1], [10, 1]]),
        "gallery_label": np.array(gallery),
        "gallery_cam": np.array([2, 2, 2, 2]),
        "query_f": np.float32([[1, 1], [10, 1]]),
        "query_label": np.array(probes),
        "query_cam": np.array([1, 1]),
    } | changes


def tensors(arrays, dtype=torch.float32):
    return {k: torch.tensor(v, dtype=dtype if k[-1] == "f" else None) for k, v in arrays.items()}


def scored(*arguments, **options):
    scores = gaitbench.score(*arguments, **options).set_index("metric")["value"]
    return pytest.approx(scores[["rank1", "map"]].tolist())


def read(source):
    return read_embeddings(source, parts_last=False)


SAVERS = {
    "npz": lambda file, arrays: np.savez(file.open("wb"), **arrays),
    "mat": lambda file, arrays: scipy.io.savemat(file, arrays, appendmat=False),
    "pt": lambda file, arrays: torch.save(tensors(arrays), file),
    "bfloat16 pt": lambda file, arrays: torch.save(tensors(arrays, torch.bfloat16), file),
    "safetensors": lambda file, arrays: save_file(tensors(arrays, torch.bfloat16), file),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_each_format_is_known_by_its_contents_and_a_cut_one_is_refused(tmp_path, saver):
    SAVERS[saver](file := tmp_path / "result.bin", reid())
    assert scored(file) == [0.5, 19 / 24]
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(GaitbenchError, match=r"result\.bin is not a whole"):
        read(file)


def test_text_labels_come_in_lists_cells_and_character_matrices(tmp_path):
    names, values = ["007", "7", "ann"], np.arange(6.0).reshape(3, 2)
    torch.save({"feats": list(torch.tensor(values)), "pids": names}, tmp_path / "list")
    scipy.io.savemat(
        tmp_path / "chars", {"feats": values, "pids": names}, False, do_compression=True
    )
    scipy.io.savemat(tmp_path / "cells", {"feats": values, "pids": np.array(names, object)}, False)
    for saved in map(read, [tmp_path / name for name in ("list", "chars", "cells")]):
        assert saved.walks["subject"].tolist() == names
        assert saved.values[:, 0].tolist() == values.tolist()


def test_a_mat_file_that_crashes_scipy_is_refused(tmp_path):
    scipy.io.savemat(file := tmp_path / "a.mat", {"feats": np.eye(2), "pids": [1, 2]})
    doubles = b"\x09\0\0\0\x20\0\0\0"  # the type and size of the first array's values
    file.write_bytes(file.read_bytes().replace(doubles, b"\xee" + doubles[1:]))
    with pytest.raises(GaitbenchError, match=r"a\.mat is not a whole \.mat file"):
        read(file)


class Planted:
    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


def test_a_torch_file_runs_no_code_and_cannot_expand_without_limit(tmp_path):
    row, file = [0.0] * 10**4, tmp_path / "a.pt"
    for embeddings, message in [
        (Planted(tmp_path / "ran"), "mkdir, which is not loaded"),
        (np.eye(2), "NumPy arrays with np.savez"),
        (torch.ones(1).expand(10**6, 10**6), "expands to over"),
        ([[row] * 10**4] * 10**4, "expands to over"),
        ([torch.ones(2, 2), torch.ones(1, 2)], "Join batches"),
    ]:
        torch.save({"embeddings": embeddings, "subject": [1, 2]}, file)
        with pytest.raises(GaitbenchError, match=message):
            read(file)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"MATLAB 7.3 MAT-file".ljust(126) + b"IM", "a MATLAB 7.3 file.*'-v7'"),
        (pickle.dumps({"embeddings": [[1]]}), "a pickle"),
        (b"\x93NUMPY\x01\x00", "one array, with no labels"),
        (b"subject,f1\n1,0.5\n", "no .npz, .mat, .pt or safetensors"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, content, message):
    (tmp_path / "a.mat").write_bytes(content)
    with pytest.raises(GaitbenchError, match=rf"a\.mat is {message}"):
        read(tmp_path / "a.mat")


def test_torchreids_names_are_read_and_other_arrays_are_listed():
    names = ["gf", "g_pids", "g_camids", "qf", "q_pids", "q_camids", "mquery_f"]
    saved = read(dict(zip(names, [*reid().values(), None], strict=True)))
    assert saved.walks.equals(read(reid()).walks)
    assert saved.unused == ["mquery_f"]
    ours = read({"embeddings": np.eye(2), "subject": [1, 2], "labels": [0, 0], "logits": 1})
    assert (ours.walks["subject"].tolist(), ours.unused) == (["1", "2"], ["labels", "logits"])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (reid(query_pids=[1, 2]), "both `query_label` and `query_pids`"),
        (reid(features=np.eye(6)), "both `features` and `gallery_f`"),
        ({"feats": np.eye(2), "logits": np.eye(2), "labels": [1, 2]}, "both `feats` and `logits`"),
        ({k: v for k, v in reid().items() if k != "query_cam"}, "no `probe_camera`"),
        ({k: v for k, v in reid().items() if k[0] == "q"}, "no `gallery_embeddings`"),
        ({"feats": np.eye(2), "ids": [1, 2]}, "no `subject` array. It has: 'feats', 'ids'"),
        (reid(query_f=np.eye(2, 3)), "embeddings of one size"),
        (reid(gallery_f=np.ones((2, 4))), "put the walks on the embeddings' first axis"),
        (np.eye(2), "needs its labels"),
    ],
)
def test_nothing_is_guessed(arrays, message):
    with pytest.raises(GaitbenchError, match=message):
        gaitbench.score(arrays)


def test_arrays_in_python_are_identified_by_their_content():
    saved = read(reid())
    labels, values = saved.walks[["role", "camera", "subject"]], saved.values[:, 0]
    assert scored(reid()) == scored(values, labels=labels).expected
    gaitbench.score(torch.tensor(values, requires_grad=True), labels=labels.to_dict("list"))
    gaitbench.score(pd.DataFrame(values), labels=labels)
    gaitbench.score(labels.assign(embeddings=list(values)))
    assert len(gaitbench.list_entries()) == 1
    gaitbench.score(values * 2, labels=labels)
    assert len(gaitbench.list_entries()) == 2


def test_opengaits_types_are_converted_as_the_data_sets_folders_are():
    walks = table(range(75, 78))
    ours, types = embed(walks), (walks["condition"] + "-" + walks["run"]).tolist()
    theirs = {"embeddings": ours.swapaxes(1, 2), "labels": walks["subject"], "views": walks["view"]}
    pd.testing.assert_frame_equal(
        gaitbench.score(theirs | {"types": types}, "casia-b/lt", parts_last=True)[
            ["board", "value"]
        ],
        gaitbench.score(ours, "casia-b/lt", labels=walks)[["board", "value"]],
    )
    with pytest.raises(GaitbenchError, match=r"'075/nm-01/000'.*can't convert for OU-MVLP"):
        gaitbench.score(theirs | {"types": types}, "ou-mvlp/per-view", parts_last=True)


def test_skipped_probes_are_counted_and_the_camera_filter_is_named():
    assert scored(reid(query_cam=[1, 2])) == [1, 1]
    assert "1 of the 2 probes have no gallery walk of the same subject from another cam" in notes()
    with pytest.raises(GaitbenchError, match=r"None of its 2 probes .* from another camera\. Its"):
        gaitbench.score(reid(query_cam=[2, 2]))


def test_junk_is_left_out_and_counted_under_market_1501s_rules():
    arrays = reid(gallery=(1, 2, 2, -1))
    assert scored(arrays) == [1, 1]
    assert "leave out 1 of the 4 gallery walks. Their subject is -1" in notes()
    subjects = arrays["query_label"], arrays["gallery_label"][::-1]
    cameras = {"probe_cameras": [1, 1], "gallery_cameras": [2] * 4}
    sides = arrays["query_f"], arrays["gallery_f"][::-1]
    for distances in (metrics.EmbeddingDistances(*sides), abs(sides[0][:, :1] - sides[1][:, 0])):
        with pytest.warns(UserWarning, match="leave out 1 of the 4 gallery walks"):
            trials = metrics.ranking_trials(distances, *subjects, **cameras)
        assert (trials.average_precision.tolist(), trials.nearest.tolist()) == ([1, 1], [3, 2])


def test_a_real_subject_named_minus_one_is_not_junk():
    assert scored(reid(gallery=(1, -1, -1, 3), probes=(1, -1))) == [0.5, 19 / 24]
    assert "scored as a person, and not left out as junk, since it has probes" in notes()
    no_cameras = {k: v for k, v in reid(gallery=(1, 2, 2, -1)).items() if "cam" not in k}
    assert scored(no_cameras) == [0.5, 19 / 24]
    assert "junk only if the outputs have cameras" in notes()


def test_ap_is_the_mean_precision_at_the_matches_and_not_a_trapezoid():
    labels = {"subject": ["a", "b", "a"], "role": ["probe", "gallery", "gallery"]}
    assert scored([[0], [1], [2]], labels=labels) == [0, 0.5]
