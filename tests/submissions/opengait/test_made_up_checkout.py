"""The adapter's own logic, on a tiny checkout that has OpenGait's file names and nothing else."""

import random

import numpy as np
import pytest
import torch
import yaml

import gaitbench
from gaitbench import GaitbenchError, Recognizer, Walk
from gaitbench.harness.data.modalities.skeletons.joints import LAYOUTS
from gaitbench.submissions.opengait import OpenGait, OpenGaitClassifier
from tests.driving import MEAN, submit

CHECKOUT = {
    "configs/default.yaml": """
evaluator_cfg: {metric: euc, restore_ckpt_strict: true, sampler: {}}
""",
    "opengait/utils/__init__.py": "from .msg_manager import get_msg_mgr",
    "opengait/data/transform.py": "def get_transform(settings): return settings",
    "opengait/data/collate_fn.py": "def CollateFn(*settings): return lambda batch: batch[0]",
    "opengait/modeling/base_model.py": """
import torch
class BaseModel(torch.nn.Module):
    def __init__(self, settings, training): raise RuntimeError("This needs a process group.")
    def inputs_pretreament(self, batch): return batch
""",
    "opengait/modeling/models/toys.py": """
import random, numpy, torch
from ..base_model import BaseModel

class Toy(BaseModel):
    def build_network(self, settings):
        self.layer, self.given = torch.nn.Conv2d(settings["channels"], 9, 1, bias=False), None
    def forward(self, batch):
        self.given, _ = batch
        draws = [random.random(), numpy.random.random(), torch.rand(()).item()]
        return {"inference_feat": {"embeddings": torch.tensor([draws]).cuda(-1)}}

class SMPLGait(Toy): ...
class SkeletonGaitPP(Toy): ...

class Brightness(Toy):
    def forward(self, batch):
        (frames,), (_, kind, _) = batch
        assert kind == "negative" and frames.shape[1:] == (64, 64)
        scores = -(torch.tensor([10.0, 20.0, 30.0]) - frames[0, 32].sum() / 255).abs()
        # Only the mean of the two parts is right.
        noise = torch.tensor([0.0, 99.0, 0.0])
        parts = torch.stack([scores + noise, scores - noise], 1)
        return {"inference_feat": {"embeddings": parts[None]}}

class Sets(Toy):
    calls = 0
    def inputs_pretreament(self, batch):
        (frames,), (_, kind, view) = batch
        frames = torch.from_numpy(frames).float()[None] + random.random()
        return [frames], torch.zeros(1), [kind], [view], torch.tensor([[frames.shape[1]]])
    def features(self, frames): return frames
    def lengths(self, given): return given
    def forward(self, batch):
        self.calls += 1
        (frames,), *_, lengths = batch
        sets = self.features(frames[0]).split(self.lengths(lengths[0].tolist()))
        return {"inference_feat": {"embeddings": torch.stack([s.mean(0) for s in sets])}}

class InPlace(Sets):
    def features(self, frames): return frames.mul_(2)
class LooksBack(Sets):
    def features(self, x): return x + 1e-9 * torch.cat([x[:1], x[:-1]])
class LooksAhead(Sets):
    def features(self, x): return x + 1e-9 * torch.cat([x[1:], x[-1:]])
class HidesNaN(Sets):
    def features(self, x): return x + torch.cat([x[:1], x[:-1]]).nan_to_num()
class Positions(Sets):
    def features(self, x): return x + torch.arange(len(x))[:, None, None]
class Chance(Sets):
    def features(self, x): return x * torch.rand(())
class IgnoresLengths(Sets):
    def lengths(self, given): return [sum(given)]
class RefusesPacks(Sets):
    def lengths(self, given): return [torch.tensor(given).item()]
class MixesLongPacks(Sets):
    def features(self, x): return x - x.mean() if len(x) > 8 else x
""",
}
SIL, CUT, RGB, NOTHING = (
    {"type": name}
    for name in ("BaseSilTransform", "BaseSilCuttingTransform", "BaseRgbTransform", "NoOperation")
)
PARSING = {"type": "BaseParsingCuttingTransform"}


def sustech1k(place):
    return {"dataset_name": "SUSTech1K", "data_in_use": [each == place for each in range(16)]}


@pytest.fixture
def parameters(tmp_path):
    """Writes the checkout, with a configuration and its checkpoint."""

    def write(*transforms, model="Toy", channels=1, data=None, task="recognition", **testing):
        settings = {
            "data_cfg": data,
            "model_cfg": {"model": model, "channels": channels},
            "evaluator_cfg": {"transform": list(transforms), "eval_func": task, **testing},
        }
        folder = tmp_path / "checkout"
        for name, text in (CHECKOUT | {"toy.yaml": yaml.dump(settings)}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        torch.save({"layer.weight": torch.ones(9, channels, 1, 1)}, folder / "toy.pt")
        return {"checkout": str(folder), "config": "toy.yaml", "checkpoint": "toy.pt"}

    return write


def walk_with(seed=0, **inputs):
    walk = Walk(np.zeros((2, 64, 64), np.uint8), seed)
    vars(walk).update(inputs)
    return walk


def given(settings, **inputs):
    """Return the pickles that the checkout's model gets for a walk."""
    model = OpenGait(**settings)
    model.embed(walk_with(**inputs))
    return model.network.given


@pytest.mark.parametrize(
    ("transforms", "settings", "inputs"),
    [
        ([CUT], {}, ["silhouettes"]),
        ([CUT], {"channels": 2}, ["skeleton_maps"]),
        ([CUT], {"model": "SkeletonGaitPP"}, ["skeleton_maps", "silhouettes"]),
        ([PARSING, NOTHING], {"model": "SMPLGait"}, ["parsing", "smpl"]),
        ([RGB, NOTHING], {}, ["rgb"]),
        ([{"type": "Compose", "trf_cfg": [NOTHING, {"type": "GaitGraph1Input"}]}], {}, ["pose"]),
        ([{"type": "PointCloudsTransform"}], {}, ["points"]),
        ([SIL], {"channels": 3, "data": sustech1k(1)}, ["depth"]),
        ([SIL], {"channels": 3, "data": sustech1k(13)}, ["rgb"]),
        ([CUT], {"data": {"dataset_name": "CCGR", "data_in_use": [0]}}, ["parsing"]),
    ],
)
def test_the_inputs_follow_the_configuration(parameters, transforms, settings, inputs):
    assert OpenGait(**parameters(*transforms, **settings)).inputs == inputs


@pytest.mark.parametrize(
    ("transforms", "settings", "message"),
    [
        ([SIL], {"channels": 3}, "doesn't say what its pickle number 1 holds"),
        ([CUT], {"data": sustech1k(2)}, "pickle number 1"),  # Silhouettes of LiDAR points
        ([CUT, CUT], {}, "pickle number 2"),
        ([NOTHING], {}, "goes through NoOperation.*--set inputs="),
        ([CUT], {"model": "MultiGaitpp"}, "stacked in one pickle"),
        ([RGB], {"task": "evaluate_segmentation"}, "gives masks"),
        ([CUT], {"task": "evaluate_scoliosis"}, "Use OpenGaitClassifier"),
    ],
)
def test_an_input_or_task_is_never_guessed(parameters, transforms, settings, message):
    with pytest.raises(GaitbenchError, match=message):
        OpenGait(**parameters(*transforms, **settings))


def test_the_user_can_name_the_inputs(parameters):
    flow = np.ones((2, 3, 8, 8))
    settings = parameters(NOTHING, SIL) | {"inputs": "flow, silhouettes"}
    assert OpenGait(**settings).size == (64, 44)
    assert given(settings, flow=flow)[0] is flow


def test_a_size_that_would_be_ignored_is_refused(parameters):
    assert OpenGait(**parameters(CUT), size=(128, 128)).size == (128, 128)
    with pytest.raises(GaitbenchError, match="size applies only to silhouettes"):
        OpenGait(**parameters(CUT, channels=2), size=(128, 128))


def test_joints_are_put_in_the_models_order_and_never_made_up(parameters):
    def poses(layout):
        names = LAYOUTS[layout]
        pose = np.array([[LAYOUTS["body-25"].index(name) for name in names]])
        return {"pose": pose, "joints": names, "joint_layout": layout}

    for joint_format, layout in {"coco": "coco-17", "alphapose": "openpose-18"}.items():
        settings = parameters({"type": "GaitTRMultiInput", "joint_format": joint_format})
        assert given(settings, **poses("body-25"))[0].tolist() == poses(layout)["pose"].tolist()
    with pytest.raises(GaitbenchError, match=r"reads 18 joints.*\(coco-17\) have no neck"):
        given(settings, **poses("coco-17"))


def test_parsing_maps_get_the_margins_that_the_transform_cuts(parameters):
    (maps,) = given(parameters(PARSING), parsing=np.ones((2, 64, 44), np.uint8))
    assert maps[0, 0].tolist() == [0] * 10 + [1] * 44 + [0] * 10


def test_colour_has_the_axes_and_ratios_that_the_transforms_expect(parameters):
    pickled = {"raw_rgb": np.zeros((2, 8, 8, 3)), "aspect_ratios": np.array([0.25, 0.4])}
    pictures, ratios = given(parameters(RGB, NOTHING), **pickled)
    assert (pictures.shape, ratios.tolist()) == ((2, 3, 8, 8), [0.25, 0.4])
    turned = {"type": "Compose", "trf_cfg": [{"type": "Rearrange", "source": "T H W C"}, RGB]}
    pictures, sides = given(parameters(turned, {"type": "RatioHW"}), **pickled)
    assert (pictures.shape, sides.tolist()) == ((2, 8, 8, 3), [[1, 0.25], [1, 0.4]])
    crops = np.broadcast_to(np.arange(88)[:, None], (2, 128, 88, 3))
    pictures, ratios = given(parameters(RGB, NOTHING), rgb=crops)
    assert (pictures[0, 0, 0].tolist(), ratios.tolist()) == (list(range(12, 76)), [0.5, 0.5])


def test_every_random_draw_comes_from_the_walk(parameters):
    model = OpenGait(**parameters(CUT))
    first, other = model.embed(walk_with(1)), model.embed(walk_with(2))
    random.random()
    assert torch.equal(model.embed(walk_with(1)), first)
    assert (first != other).all()


def noise(*lengths):
    rng = np.random.default_rng(0)
    return [Walk(rng.integers(256, size=(n, 64, 64), dtype=np.uint8), n) for n in lengths]


@pytest.mark.parametrize(
    ("name", "packs"),
    [
        *((name, True) for name in ("Sets", "InPlace")),
        *((name, False) for name in ("LooksBack", "LooksAhead", "HidesNaN", "Positions", "Chance")),
        *((name, False) for name in ("IgnoresLengths", "RefusesPacks", "MixesLongPacks", "Toy")),
    ],
)
def test_walks_share_a_call_only_if_each_gets_its_own_output(parameters, name, packs):
    model = OpenGait(**parameters(CUT, model=name), batch_size=4)
    together = model.embed_batch(noise(2, 3, 1, 4))
    assert model.packs == packs
    assert all(map(torch.equal, together, map(model.embed, noise(2, 3, 1, 4))))


@pytest.mark.parametrize(("batch_size", "calls"), [(None, 3), (4, 1)])
def test_a_cpu_packs_only_if_it_is_asked_to(parameters, batch_size, calls):
    model = OpenGait(**parameters(CUT, model="Sets"), batch_size=batch_size)
    model.embed_batch(noise(1, 2))
    model.network.calls = 0
    model.embed_batch(noise(2, 3, 1))
    assert model.network.calls == calls


def test_a_subclasss_own_embed_is_never_skipped(parameters):
    class Negated(OpenGait):
        def embed(self, walk):
            return -super().embed(walk)

    model = Negated(**parameters(CUT, model="Sets"), batch_size=4)
    assert all((embedding < 0).all() for embedding in model.embed_batch(noise(2, 3)))


def test_a_classifiers_pack_gives_each_walks_scores(parameters):
    settings = parameters(CUT, model="Sets", task="evaluate_scoliosis")
    model = OpenGaitClassifier(**settings, batch_size=4)
    together = torch.stack(model.classify_batch(noise(2, 3, 1)))
    assert model.packs
    assert torch.allclose(together, torch.stack(list(map(model.classify, noise(2, 3, 1)))))


@pytest.mark.parametrize(
    ("device", "enabled", "chosen", "expected"),
    [
        ("cuda", True, None, ("float16", 16)),
        ("cuda", False, None, ("float32", 16)),
        ("cuda", True, "float32", ("float32", 16)),
        ("cpu", True, None, ("float32", 1)),
    ],
)
def test_a_gpu_has_the_configurations_precision(
    parameters, monkeypatch, device, enabled, chosen, expected
):
    monkeypatch.setattr(Recognizer, "device", device)
    monkeypatch.setattr(torch.nn.Module, "to", lambda network, device: network)
    model = OpenGait(**parameters(CUT, enable_float16=enabled), precision=chosen)
    assert (model.precision, model.batch_size) == expected


def test_a_classifier_is_scored_by_its_own_outputs(parameters, tmp_path, capsys):
    rows = ["path,subject,condition,split"]
    for subject in range(12):
        # The last test subject is as wide as a negative one, and so is classified wrongly.
        width = 10 if subject == 11 else 10 * (1 + subject % 3)
        frames = np.zeros((3, 64, 64), np.uint8)
        frames[:, :, 32 - width // 2 : 32 + width // 2] = 255
        frames[:, 2 + subject, 30:34] = 0
        np.save(tmp_path / f"{subject}.npy", frames)
        condition = ("negative", "neutral", "positive")[subject % 3]
        rows.append(f"{subject}.npy,{subject},{condition},{'train' if subject < 6 else 'test'}")
    (tmp_path / "walks.csv").write_text("\n".join(rows))
    gaitbench.add_data(tmp_path / "walks.csv", name="spines", quiet=True)
    for label in ("condition", "subject"):
        (tmp_path / f"{label}.toml").write_text(
            f'dataset = "spines"\n[protocols.{label}]\nkind = "classification"\nlabel = "{label}"\n'
            'train = { split = "train" }\ntest = { split = "test" }\n'
        )
    settings = parameters(CUT, model="Brightness", task="evaluate_scoliosis")
    scores = submit("opengait", str(tmp_path / "condition.toml"), parameters=settings)
    assert scores.loc["accuracy", "value"] == pytest.approx(5 / 6)
    assert "reads silhouettes of 64x64" in capsys.readouterr().err
    with pytest.raises(GaitbenchError, match="its classes are negative, neutral, positive"):
        OpenGaitClassifier(**settings).fit(gaitbench.training_walks(str(tmp_path / "subject.toml")))


def test_a_file_in_which_no_class_takes_part_is_refused(model, walkers):
    file = model(MEAN + "    takes_part = classmethod(lambda cls, parameters: False)")
    with pytest.raises(GaitbenchError, match="False for every class in my_model"):
        submit(file)
