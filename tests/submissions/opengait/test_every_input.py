"""One model for each input, against OpenGait's own test phase on the same pickles and weights."""

import pickle
import random
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import gaitbench
from benchmarks.opengait_configs import write_random_dinov2
from gaitbench.submissions.opengait import OpenGait, OpenGaitClassifier
from gaitbench.submissions.opengait import opengait as adapter

# For each configuration, the pickles of a walk, in the order that it loads them.
MODELS = {
    "parsinggait/parsinggait_gait3d_parsing": ["pars"],
    "skeletongait/skeletongait++_Gait3D": ["0_heatmap", "1_sil"],
    "smplgait/smplgait": ["sils", "smpls"],
    "lidargait/lidargait_sustech1k": ["depths"],
    "lidargaitv2/lidargaitv2_freegait": ["points"],
    "gaitgraph2/gaitgraph2": ["pose"],
    "gaittr/gaittr_OUMVLP": ["pose18"],
    "biggait/BigGait_CCPG": ["000-aligned-rgbs", "000-ratios"],
    "gaitedge/phase2_gaitedge": ["000-ratios", "000-rgbs", "000-sils"],
    "sconet/sconet_scoliosis1k": ["sils"],
}
CONDITIONS = ("negative", "neutral", "positive")
SUBJECTS = ("001", "002")
IDENTIFICATION = """
kind = "identification"
gallery = { condition = "negative" }
probe = { condition = "neutral" }
"""
CLASSIFICATION = """
kind = "classification"
label = "condition"
train = { subject = "001" }
test = { subject = "002" }
"""


def made_up(name, frames, rng):
    """Return what a pickle of this name holds, in the form that OpenGait's scripts save."""

    def noise(*shape):
        return rng.integers(256, size=(frames, *shape), dtype=np.uint8)

    def body(height, width):
        rows, columns = np.ogrid[-1 : 1 : height * 1j, -width : width : width * 1j]
        widths = rng.uniform(0.2, 0.6, (frames, height, 1)) * height * (1.2 - rows**2) / 1.2
        return (np.abs(columns) < widths).astype(np.uint8)

    def poses(joints):
        return rng.uniform(0.1, 1, (frames, joints, 3)) * [60, 150, 1]

    hues = np.eye(3, dtype=np.uint8)[rng.integers(3, size=(frames, 64, 64))].transpose(0, 3, 1, 2)
    return {
        "sils": lambda: body(64, 64) * 255,
        "1_sil": lambda: body(64, 44) * 255,
        "000-sils": lambda: body(128, 128) * 255,
        "pars": lambda: body(64, 64) * (np.arange(64, dtype=np.uint8)[:, None] // 6 + 1),
        "0_heatmap": lambda: noise(2, 64, 64) * body(64, 64)[:, None],
        "smpls": lambda: rng.normal(size=(frames, 85)),
        "depths": lambda: hues * noise(1, 64, 64) * body(64, 64)[:, None],
        "points": lambda: [rng.random((200 + frame, 3), np.float32) for frame in range(frames)],
        "pose": lambda: poses(17),
        "pose18": lambda: poses(18),
        "000-aligned-rgbs": lambda: noise(3, 256, 128),
        "000-rgbs": lambda: noise(3, 128, 128),
        "000-ratios": lambda: rng.uniform(0.3, 0.6, frames),
    }[name]()


@pytest.fixture(scope="module")
def theirs(opengait, tmp_path_factory):
    """A folder with each model's configuration, pickles, checkpoint and embeddings."""
    folder, rng = tmp_path_factory.mktemp("every-input"), np.random.default_rng(0)
    write_random_dinov2(opengait, folder)
    for name, pickles in MODELS.items():
        stem = Path(name).name
        settings = yaml.safe_load((opengait / "configs" / f"{name}.yaml").read_bytes())
        if weights := settings["model_cfg"].get("pretrained_dinov2"):
            # Smaller pictures inside the network, to save time.
            settings["model_cfg"] |= {"pretrained_dinov2": str(folder / weights), "image_size": 28}
        (folder / f"{stem}.yaml").write_text(yaml.dump(settings))
        conditions = CONDITIONS if stem.startswith("sconet") else CONDITIONS[:2]
        # Each walk has its own length, by which its output is found later.
        for number, (subject, condition) in enumerate(product(SUBJECTS, conditions)):
            (walk := folder / stem / subject / condition / "000").mkdir(parents=True)
            for file in pickles:
                (walk / f"{file}.pkl").write_bytes(pickle.dumps(made_up(file, 1 + number, rng)))
    script = Path(__file__).with_name("opengait_reference.py")
    configs = sorted(folder.glob("*.yaml"))
    subprocess.run([sys.executable, "-B", script, opengait, folder, *configs], check=True)
    return folder


@pytest.mark.parametrize("stem", [Path(name).name for name in MODELS])
def test_outputs_are_opengaits_own(opengait, theirs, stem, tmp_path, monkeypatch):
    def seed_as_the_reference(_):
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(0)

    def record(walk):
        ours[len(walk)] = method(walk)
        return ours[len(walk)]

    monkeypatch.setattr(adapter, "seed_global_generators", seed_as_the_reference)
    gaitbench.add_data(theirs / stem, layout="opengait", name="pickles", quiet=True)
    expected = np.load(theirs / f"{stem}.npy").transpose(0, 2, 1)
    cls, name, protocol, tested = OpenGait, "embed", IDENTIFICATION, range(4)
    if stem.startswith("sconet"):
        cls, name, protocol, tested = OpenGaitClassifier, "classify", CLASSIFICATION, range(3, 6)
        expected = expected.mean(axis=1)
    model = cls(opengait, theirs / f"{stem}.yaml", theirs / "checkpoints" / f"{stem}-00001.pt")
    ours, method = {}, getattr(model, name)
    monkeypatch.setattr(model, name, record)
    (tmp_path / "own.toml").write_text(f'dataset = "pickles"\n[protocols.own]\n{protocol}')
    gaitbench.evaluate(model, str(tmp_path / "own.toml"))
    error = max(np.abs(ours[1 + row].numpy() - expected[row]).max() for row in tested)
    assert error < 1e-4 * np.abs(expected[0] - expected[1]).max()
