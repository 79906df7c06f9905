from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file
from torch import nn

from benchmarks.cuda import built
from benchmarks.opengait_models import CONFIGS, twin
from gaitbench import GaitbenchError, TrainingSet, Walk
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.optimiser.mode import Optimiser
from gaitbench.harness.plugin.torch_support import inference
from gaitbench.harness.plugin.training import Examples
from gaitbench.submissions import gaitbase, gaitset
from gaitbench.submissions.deepgaitv2 import DeepGaitV2
from gaitbench.submissions.gaitbase import GaitBase
from gaitbench.submissions.gaitset import GaitSet
from gaitbench.submissions.shared import training_loop
from gaitbench.submissions.shared.set_augmentation import Augmentation
from gaitbench.submissions.shared.strips import pool_strips
from tests.driving import submit
from tests.submissions.fake_training import count

SMALL_BATCH = {"identities": 2, "walks": 2, "frames": 1}
cuda = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


@pytest.fixture
def train(walkers, tmp_path):
    """Makes a training set of two walks from each of two people."""

    def make(name="fit", listen=lambda step: None, frames=None):
        (tmp_path / name).mkdir(exist_ok=True)
        walks = open_dataset("walkers").packed([0, 1, 30, 31])
        examples = Examples(walks, np.array([0, 0, 1, 1]), ["a", "b"], frames)
        return TrainingSet(examples, 44, tmp_path / name, listen)

    return make


def noise(*lengths):
    rng = np.random.default_rng(0)
    return [Walk(rng.integers(256, size=(length, 64, 44), dtype=np.uint8)) for length in lengths]


def embed(model, walks):
    model.network.eval()
    with torch.no_grad():
        return model.embed_batch(walks)


def augmented_frames(walk, settings, rng):
    return Augmentation.draw(walk.train_frames.sum(), (64, 44), settings, rng).apply(walk)


def build(cls, *arguments, device="cpu", **changes):
    return built(cls, device, *arguments, **changes)


@pytest.mark.parametrize("device", ["cpu", cuda])
@pytest.mark.parametrize(
    ("cls", "shape", "losses"),
    [
        (GaitSet, (62, 256), {"triplet"}),
        (GaitBase, (16, 256), {"triplet", "cross-entropy"}),
        (DeepGaitV2, (16, 256), {"triplet", "cross-entropy"}),
    ],
)
def test_the_papers_networks_take_a_step(train, cls, shape, losses, device):
    model, reports = build(cls, "paper", device=device, steps=1, margin=1e3, **SMALL_BATCH), []
    before = [weight.clone() for weight in model.network.parameters()]
    model.fit(train(listen=reports.append))
    assert not any(map(torch.equal, before, model.network.parameters()))
    assert [report.values.keys() for report in reports] == [losses]
    assert embed(model, noise(2)).shape == (1, *shape)


@pytest.mark.parametrize(
    ("cls", "changes"),
    [
        (GaitBase, {}),
        (GaitSet, {}),
        (GaitSet, {"pooling": "mean", "global_pipeline": False}),
        (GaitSet, {"pooling": "median", "scales": 1}),
    ],
)
def test_a_walk_is_a_set(cls, changes):
    model, (walk, other) = build(cls, **changes), noise(5, 5)
    first, shuffled, second = embed(model, [walk, Walk(walk.pixels[[3, 1, 4, 0, 2]]), other])
    assert (first - shuffled).abs().max() < 1e-4 * (first - second).abs().max()


@pytest.mark.parametrize("cls", [GaitSet, GaitBase])
def test_with_the_same_weights_opengait_gives_the_same_embedding(opengait, cls):
    model, (walk,) = build(cls, "paper"), noise(2)
    theirs = twin(opengait, cls.name, model.network)
    with torch.no_grad():
        expected = theirs.embed(Walk(np.pad(walk.pixels, [(0, 0), (0, 0), (10, 10)])))
    assert (embed(model, [walk])[0] - expected).norm() < 1e-5 * expected.norm()


@pytest.mark.parametrize("mode", ["2d", "3d", "p3d"])
def test_deepgaitv2_has_the_size_and_the_embedding_of_opengaits(opengait, tmp_path, mode):
    model, (walk,) = build(DeepGaitV2, "paper-gait3d", mode=mode), noise(4)
    for norm in model.network.modules():
        if isinstance(norm, nn.BatchNorm3d):
            for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                values.data += torch.rand_like(values) - 0.5
    config = yaml.safe_load((opengait / CONFIGS["deepgaitv2"]).read_text())
    config["model_cfg"]["Backbone"] |= {"mode": mode, "layers": [1, 4, 4, 1]}
    (file := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    theirs = twin(opengait, "deepgaitv2", model.network, str(file))
    with torch.no_grad():
        expected = theirs.embed(Walk(np.pad(walk.pixels, [(0, 0), (0, 0), (10, 10)])))
    assert count(model.network) == count(theirs.network) - count(theirs.network.BNNecks)
    print(
        mode,
        count(model.network),
        count(model.network.backbone),
        (embed(model, [walk])[0] - expected).norm() / expected.norm(),
    )
    assert (embed(model, [walk])[0] - expected).norm() < 1e-5 * expected.norm()


@pytest.mark.parametrize(("mode", "sees_order"), [("2d", False), ("3d", True), ("p3d", True)])
def test_only_deepgaitv2s_2d_blocks_ignore_the_order_of_frames(mode, sees_order):
    model, (walk, other) = build(DeepGaitV2, mode=mode), noise(5, 5)
    first, shuffled, second = embed(model, [walk, Walk(walk.pixels[[3, 1, 4, 0, 2]]), other])
    assert ((first - shuffled).norm() > 1e-2 * (first - second).norm()) == sees_order


def test_an_ordered_clip_skips_four_frames_at_most_and_repeats_only_a_short_walk():
    settings, rng = replace(gaitset.PRESETS["paper"], ordered=True), np.random.default_rng(0)
    clips = [Augmentation.draw(40, (64, 44), settings, rng).frames for _ in range(50)]
    assert all(len(c) == 30 and (np.diff(c) > 0).all() and np.ptp(c) < 34 for c in clips)
    assert set(np.concatenate(clips)) == set(range(40))
    short = Augmentation.draw(9, (64, 44), settings, rng).frames
    assert len(short) == 30
    assert 29 <= (np.diff(short) % 9).sum() <= 33


def test_transfer_cannot_tell_a_walk_from_its_mirror_image():
    (walk,) = noise(3)
    walks = [walk, Walk(walk.pixels[:, :, ::-1].copy())]
    assert torch.allclose(*embed(build(GaitBase, "transfer"), walks), atol=1e-5)
    assert not torch.allclose(*embed(build(GaitBase, "transfer", mirror=False), walks), atol=1e-5)


def test_strips_add_their_mean_and_maximum():
    maps = torch.tensor([[0.0, 2], [4, 10]])[None, None]
    assert pool_strips(maps, [1, 2]).flatten().tolist() == [4 + 10, 1 + 2, 7 + 10]


def test_energy_images_give_the_same_embeddings_together_and_alone():
    model, walks = build(GaitBase, "transfer"), noise(3, 1, 2)
    alone = torch.cat([embed(model, [walk]) for walk in walks])
    assert (embed(model, walks) - alone).norm() < 1e-4 * (alone[0] - alone[1]).norm()


def test_walks_that_a_gpu_takes_end_to_end_get_their_own_embeddings():
    model, sets = build(GaitBase), [torch.rand(length, 32, 22) for length in (3, 1, 2)]
    with inference(model):
        alone, model.device = model.embed_sets(sets), "cuda"
        with Optimiser():
            together = model.embed_sets(sets)
    assert (together - alone).norm() < 1e-3 * (alone[0] - alone[1]).norm()


def test_saved_weights_keep_their_names_and_load_into_another_model(train, tmp_path):
    model, other, walks = build(GaitBase, steps=2, **SMALL_BATCH), build(GaitBase), noise(2)
    model.fit(train())
    model.save(tmp_path)
    assert not torch.equal(embed(other, walks), embed(model, walks))
    other.load(tmp_path)
    assert torch.equal(embed(other, walks), embed(model, walks))
    layers = [f"{block}.{name}" for block in range(2, 6) for name in ("first", "second")]
    layers += ["0", "3.shortcut", "4.shortcut", "5.shortcut"]
    names = {f"backbone.{layer}.{part}" for layer in layers for part in (0, 1)} | {"projection"}
    saved = load_file(tmp_path / "network.safetensors")  # Users' folders of weights have these.
    assert {name.rpartition(".")[0] for name in saved} == names


def test_an_interrupted_fit_ends_with_the_same_weights(train, monkeypatch):
    def interrupt(report):
        if report.step == 3:
            raise KeyboardInterrupt

    def fitted(examples):
        model = build(GaitBase, "transfer", steps=4, **SMALL_BATCH)
        model.fit(examples)
        return model.network.state_dict().values()

    monkeypatch.setattr(training_loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fitted(train("broken", interrupt))
    assert all(map(torch.equal, fitted(train("broken")), fitted(train("whole"))))


@pytest.mark.parametrize("energy", [False, True])
def test_only_the_training_frames_are_drawn(train, energy):
    walk = train(frames=[np.array([2])] * 4)[0]
    settings = replace(gaitset.PRESETS["paper"], energy=energy)
    frames = augmented_frames(walk, settings, np.random.default_rng(0))
    assert len(frames) == (1 if energy else 30)
    assert np.allclose(frames, walk.silhouettes[2])


@pytest.mark.parametrize("change", ["flip", "rotate", "perspective", "erase", "jitter", "girth"])
def test_an_augmentation_changes_every_frame_alike(train, change):
    walk = train(frames=[np.array([2])] * 4)[0]
    settings = replace(gaitset.PRESETS["paper"], frames=2, **{change: 1.0})
    first, second = augmented_frames(walk, settings, np.random.default_rng(3))
    assert np.array_equal(first, second)
    assert 0 < np.abs(first - walk.silhouettes[2]).mean() < walk.silhouettes[2].mean()


def test_the_rate_follows_its_schedule():
    paper, quick = gaitbase.PRESETS["paper"], gaitbase.PRESETS["quick"]
    shares = [paper.rate_share(step, 60_000) for step in (0, 19_999, 20_000, 59_999)]
    assert shares == pytest.approx([1, 1, 0.1, 0.001])
    assert [quick.rate_share(step, 200) for step in (0, 100)] == pytest.approx([0.1, 0.5])
    assert (paper.steps_for(10), quick.steps_for(10)) == (60_000, 20)


@pytest.mark.parametrize(
    ("cls", "changes", "message"),
    [
        (GaitBase, {"strips": 3}, "8 rows, which don't divide into 3 strips"),
        (GaitSet, {"scales": 5}, "--set scales="),
        (GaitBase, {"channels": [8, 8]}, "channels can't be"),
        (GaitSet, {"walks": 1}, "walks can't be 1"),
        (GaitSet, {"pooling": "sum"}, "pooling can't be"),
    ],
)
def test_bad_settings_are_explained(cls, changes, message):
    with pytest.raises(GaitbenchError, match=message):
        cls(**changes)


@pytest.mark.parametrize("name", ["gaitset", "gaitbase"])
def test_training_helps_across_views(walkers, name):
    small = {"energy": True, "frames": 20, "identities": 4}
    untrained, trained = (
        submit(name, parameters=small | {"steps": steps}).loc["rank1/mean", "value"]
        for steps in (0, 150)
    )
    assert trained > max(untrained, 1 / 6) + 0.15
