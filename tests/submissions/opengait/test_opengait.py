import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

import gaitbench
from benchmarks.opengait_pretreatment import pretreat
from gaitbench import GaitbenchError, Walk
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.execution.worker.worker import Worker, WorkerEnv
from gaitbench.harness.identity.places import Places
from gaitbench.harness.plugin.source import Source
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.submissions.opengait import OpenGait
from gaitbench.submissions.opengait import opengait as adapter
from gaitbench.submissions.opengait.config import Config
from gaitbench.submissions.opengait.inputs import frame_size
from tests.driving import submit

SHAPES = {
    "gaitset/gaitset": (62, 256),
    "gaitpart/gaitpart": (16, 128),
    "gaitgl/gaitgl": (64, 128),
    "gaitbase/gaitbase_da_casiab": (16, 256),
    "deepgaitv2/DeepGaitV2_casiab": (16, 256),
}
LENGTHS = (1, 7)
TINY = """
model_cfg:
  model: GaitSet
  in_channels: [1, 2, 2, 4]
  SeparateFCs: {in_channels: 4, out_channels: 8, parts_num: 6}
  bin_num: [2, 1]
evaluator_cfg:
  metric: cos
  sampler: {frames_all_limit: 3}
"""


@pytest.fixture(scope="module")
def theirs(opengait, tmp_path_factory):
    """A folder of frames, and what OpenGait makes of them."""
    folder = tmp_path_factory.mktemp("opengait")
    for subject, length in zip(("001", "002"), LENGTHS, strict=True):
        walk = folder / "frames" / subject / "nm-01" / "054"
        walk.mkdir(parents=True)
        for number, frame in enumerate(Walkers().render((subject, "nm", "01", "054"))[:length]):
            Image.fromarray(frame).save(walk / f"{subject}-nm-01-054-{number:03d}.png")
    pretreat(opengait, folder / "frames", folder / "pickles", workers=1)
    (folder / "tiny.yaml").write_text(TINY)
    configs = [f"configs/{name}.yaml" for name in SHAPES] + [folder / "tiny.yaml"]
    script = Path(__file__).with_name("opengait_reference.py")
    subprocess.run([sys.executable, "-B", script, opengait, folder, *configs], check=True)
    return folder


@pytest.fixture
def tiny(opengait, theirs):
    return {
        "checkout": str(opengait),
        "config": str(theirs / "tiny.yaml"),
        "checkpoint": str(theirs / "checkpoints" / "tiny-00001.pt"),
    }


@pytest.fixture
def copy(opengait, tmp_path):
    """A checkout that may be changed."""
    for part in ("opengait", "configs"):
        shutil.copytree(opengait / part, tmp_path / "copy" / part, copy_function=shutil.copyfile)
    return tmp_path / "copy"


@pytest.mark.parametrize("name", [*SHAPES, "tiny"])
def test_embeddings_are_opengaits_own(opengait, theirs, name):
    stem = Path(name).name
    config = f"configs/{name}.yaml" if name in SHAPES else theirs / "tiny.yaml"
    model = OpenGait(opengait, config, theirs / "checkpoints" / f"{stem}-00001.pt", batch_size=2)
    gaitbench.add_data(theirs / "frames", name="two", quiet=True)
    walks = [Walk(walk.unpack(model.size[1])) for walk in open_dataset("two").packed([0, 1])]
    with torch.no_grad():
        ours = torch.stack(model.embed_batch(walks)).numpy()
    # These two convolve over time. GaitPart does so only after it has split the walks.
    assert model.packs == (stem not in ("gaitgl", "DeepGaitV2_casiab"))
    expected = np.load(theirs / f"{stem}.npy").transpose(0, 2, 1)
    assert ours.shape[1:] == SHAPES.get(name, (6, 8))
    assert np.abs(ours - expected).max() < 1e-5 * np.abs(expected[0] - expected[1]).max()
    assert not torch.distributed.is_initialized()


def test_it_is_scored_and_a_declared_overlap_is_refused(tiny, walkers, capsys):
    scores = submit("opengait", parameters=tiny | {"trained_on": "casia-b/lt"})
    assert "rank1/nm" in scores.index
    assert "6 parts x 8 channels, cosine" in capsys.readouterr().err
    with pytest.raises(GaitbenchError, match="overlap the test subjects"):
        submit("opengait", parameters=tiny | {"trained_on": ["walkers"]})


def test_the_checkouts_code_counts_among_its_files_and_is_left_untouched(tiny, copy, home):
    (copy / "output").mkdir()
    (copy / "output" / "other.pt").write_bytes(b"another run's weights")
    before = set(copy.rglob("*"))
    source = Source.read(Path(adapter.__file__), tiny | {"checkout": str(copy)})
    worker = Worker(source, WorkerEnv("cpu", home, home / ".scratch", ()))
    try:
        described = worker.describe()
    finally:
        worker.close()
    places = Places(source.path.parent)
    files = {
        places.path(key.place)
        for key, seen in described.trace.read()
        if key.kind == "file" and seen.value and seen.identifies
    }
    assert {str(path) for path in copy.rglob("*.py")} <= files
    assert {tiny["config"], tiny["checkpoint"]} <= files
    assert str(copy / "output" / "other.pt") not in files
    assert described.roles["recognizer"].metric == "cosine"
    assert set(copy.rglob("*")) == before


def test_only_the_chosen_model_is_imported_and_common_names_are_given_back(tiny, copy, monkeypatch):
    monkeypatch.setitem(sys.modules, "utils", os)
    models = copy / "opengait" / "modeling" / "models"
    (models / "baseline.py").write_text("import not_installed\nclass Baseline: ...")
    OpenGait(**tiny | {"checkout": copy})
    assert sys.modules["utils"] is os
    assert "modeling" not in sys.modules
    with pytest.raises(GaitbenchError, match="imports not_installed, which isn't installed"):
        OpenGait(copy, "configs/gaitbase/gaitbase_da_casiab.yaml", tiny["checkpoint"])


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("gaitgl/gaitgl", (64, 64)),
        ("gln/gln_phase2", (128, 128)),
        ("swingait/swingait3D_B1442C2_Gait3D", (64, 44)),
    ],
)
def test_the_size_follows_the_transform(opengait, name, size):
    config = Config(opengait / f"configs/{name}.yaml", opengait / "configs/default.yaml")
    assert (frame_size(config, 0), config.metric) == (size, "euclidean")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("multigaitpp/multigaitpp_gait3d", "stacked in one pickle"),
        ("denoisinggait/denoisinggait_ccpg", "features of a diffusion model"),
        ("gaitedge/phase1_seg", "gives masks"),
    ],
)
def test_models_of_other_inputs_are_refused(tiny, name, message):
    with pytest.raises(GaitbenchError, match=message):
        OpenGait(**tiny | {"config": f"configs/{name}.yaml"})


def test_a_failure_in_the_model_says_what_it_was_given(tiny):
    with pytest.raises(RuntimeError, match=r"GaitSet was given 2 frames .*\[\[2, 2\]\]"):
        OpenGait(**tiny).embed(Walk(np.zeros((2, 2, 2), np.uint8)))


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    with pytest.raises(GaitbenchError, match=r"not a checkout of OpenGait: it has no opengait/"):
        OpenGait(tmp_path, "model.yaml", "model.pt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "There is no file .*--set config="),
        ("a: [", "Can't read .*model.yaml: while parsing"),
        ("!!python/object/apply:os.getcwd []", "Can't read .*could not determine a constructor"),
        ("words", "holds no settings"),
        ("data_cfg: {}", "it needs model_cfg.model"),
        (TINY.replace("GaitSet", "GaitNet"), "no file in .*models defines GaitNet"),
        (TINY.replace("bin_num", "bins"), "building GaitSet raised KeyError: 'bin_num'"),
        (TINY.replace("cos", "manhattan"), "Make it euc or cos"),
        (TINY.replace("out_channels: 8", "out_channels: 9"), r"1 of another shape \(Head"),
    ],
)
def test_a_wrong_configuration_is_explained(tiny, tmp_path, text, message):
    if text:
        (tmp_path / "model.yaml").write_text(text)
    with pytest.raises(GaitbenchError, match=message):
        OpenGait(**tiny | {"config": tmp_path / "model.yaml"})


def test_a_checkpoint_runs_no_code(tiny, tmp_path):
    class Folder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"model": Folder()}, tmp_path / "code.pt")
    torch.save([1], tmp_path / "list.pt")
    (tmp_path / "cut.pt").write_bytes(Path(tiny["checkpoint"]).read_bytes()[:500])
    for name in ("code.pt", "list.pt", "cut.pt"):
        with pytest.raises(GaitbenchError, match=f"Can't read .*{name} as weights alone"):
            OpenGait(**tiny | {"checkpoint": tmp_path / name})
    assert not (tmp_path / "made").exists()


def test_weights_may_be_left_over_if_the_configuration_allows_but_never_missing(tiny, tmp_path):
    lax = yaml.safe_load(TINY)
    lax["evaluator_cfg"]["restore_ckpt_strict"] = False
    (tmp_path / "lax.yaml").write_text(yaml.dump(lax))
    weights = torch.load(tiny["checkpoint"])["model"] | {"extra": torch.ones(1)}
    torch.save(weights, tmp_path / "more.pt")
    with pytest.raises(GaitbenchError, match=r"1 left over \(extra\)"):
        OpenGait(**tiny | {"checkpoint": tmp_path / "more.pt"})
    model = OpenGait(tiny["checkout"], tmp_path / "lax.yaml", tmp_path / "more.pt")
    assert torch.equal(model.network.Head.fc_bin, weights.pop("Head.fc_bin"))
    torch.save(weights, tmp_path / "less.pt")
    with pytest.raises(GaitbenchError, match=r"1 missing \(Head"):
        OpenGait(tiny["checkout"], tmp_path / "lax.yaml", tmp_path / "less.pt")
