"""A model gets the same scores in a sandbox as outside."""

import json
import zipfile

import numpy as np
import pytest

import gaitbench
from gaitbench.harness.sandbox.errors import failure_kind
from tests.driving import MEAN, run
from tests.harness.sandbox.conftest import failure

COLUMNS = ["id", "board", "metric", "value", "low", "high"]
PROJECT = """
import json
from parts import pooling
HERE = pathlib.Path(__file__).parent

class Project(Recognizer):
    trained_on = []

    def __init__(self, mask=None):
        self.rows = np.load(HERE / json.loads((HERE / "config.json").read_text())["weights"])
        self.mask = np.load(mask) if mask else 1

    def fit(self, train):
        (train.folder / "checkpoint").write_text("It may write here")
        self.mean = np.mean([walk.gei for walk in train], axis=0)

    def embed(self, walk):
        return pooling.strips((walk.gei - self.mean) * self.rows[:64, None] * self.mask)

    def distances(self, probes, gallery):
        return np.abs(probes[:, None] - gallery[None]).sum(axis=(2, 3))
"""
NETWORK = """
import torch

class Network(Recognizer):
    def __init__(self):
        self.net = torch.nn.Linear(64 * 44, 16)

    def fit(self, train):
        optimiser = torch.optim.SGD(self.net.parameters(), 0.01)
        pairs = [(walk.gei.ravel(), walk.target % 16) for walk in train]
        for images, targets in torch.utils.data.DataLoader(pairs, 4, num_workers=1):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(self.net(images), targets).backward()
            optimiser.step()

    def embed(self, walk):
        return self.net(torch.from_numpy(walk.gei).ravel())
"""
SCENES = """
class Finder(Segmenter):
    def fit(self, train):
        self.level = 30 + train[0].image.mean() / 20

    def segment(self, image):
        odd = np.abs(image - np.median(image, axis=1, keepdims=True)).max(axis=2) > self.level
        left = np.arange(image.shape[1]) < image.shape[1] // 2
        return Detections(masks=np.stack([odd & left, odd & ~left]), scores=[0.9, odd.mean()])

CROPS = []

class Follower(Tracker):
    def track(self, clip):
        assert not CROPS or os.environ.get("USER") != "model", "It remembers the true boxes"
        for found in self.segmenter.find(clip):
            yield Detections(found.boxes, found.masks, found.scores, ids=np.arange(2))

    def describe(self, crop):
        CROPS.append(crop.rgb.shape)
        return crop.rgb.mean(axis=(0, 1)) - 128
"""


def same_inside(file, protocols, **options):
    """Score a file in a sandbox and then outside, and return the scores, which must be equal."""
    inside = gaitbench.submit(file, protocols, sandbox=True, quiet=True, **options)
    outside = gaitbench.submit(file, protocols, workers=0, quiet=True, **options)
    assert inside[COLUMNS].equals(outside[COLUMNS])
    return inside


@pytest.fixture
def project(model):
    folder = (file := model(PROJECT)).parent
    (folder / "parts").mkdir()
    (folder / "parts/__init__.py").touch()
    (folder / "parts/pooling.py").write_text("def strips(gei): return gei.reshape(16, -1).sum(1)")
    (folder / "config.json").write_text(json.dumps({"weights": "large.npy"}))
    np.save(folder / "large.npy", np.random.default_rng(0).random(200_000))
    np.save(folder / "mask.npy", np.arange(44) % 3)
    return file


def test_a_fit_with_modules_weights_and_own_distances(project, protocol):
    scores = same_inside(project, protocol, parameters={"mask": project.with_name("mask.npy")})
    again = gaitbench.redo(scores["id"][0], sandbox=True, quiet=True)
    assert again["same_score"].all()
    assert again["same_id"].all()


def test_a_folder_of_weights(project, protocol, tmp_path):
    trained = gaitbench.submit(project, protocol, workers=0, quiet=True)
    folder = gaitbench.weights(trained["id"][0], tmp_path / "weights")
    assert same_inside(project, protocol, weights=folder)["value"].equals(trained["value"])


def test_a_package_with_relative_imports_and_a_relative_path(protocol, tmp_path, monkeypatch):
    (folder := tmp_path / "zoo" / "models").mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    (folder.parent / "base.py").write_text(f"from gaitbench import Recognizer{MEAN}")
    (folder / "rows.txt").write_text("32")
    (folder / "top.py").write_text(
        "from ..base import MeanSilhouette\n"
        "class Top(MeanSilhouette):\n"
        "    def __init__(self, rows): self.rows = int(open(rows).read())\n"
        "    def embed(self, walk): return super().embed(walk)[: 44 * self.rows]\n"
    )
    monkeypatch.chdir(tmp_path)
    same_inside("zoo/models/top.py", protocol, parameters={"rows": "zoo/models/rows.txt"})


def test_a_torch_model_with_a_loader(model, protocol):
    same_inside(model(NETWORK), protocol)


def test_real_walks(project, casia_a, walkers):
    gaitbench.add_data(casia_a, quiet=True)
    same_inside("gei", "casia-a/per-view")
    same_inside(project, "casia-a/per-view", train_on="walkers/per-view")


def test_a_segmenter_and_a_tracker(model, protocol, tmp_path):
    kinds = ("segmentation", "reid", "tracking")
    split = 'train = { subject = "first 2", view = "090", run = "01" }\n'
    split += 'test = { subject = "not first 2", view = "090", run = "01" }'
    tables = "".join(f'[protocols.own-{kind}]\nkind = "{kind}"\n{split}\n' for kind in kinds)
    (file := tmp_path / "scenes.toml").write_text(f'dataset = "few"\n{tables}')
    assert same_inside(model(SCENES), str(file))["board"].nunique() == len(kinds)


def test_the_commands(model, protocol):
    done = run("submit", "gei", "-p", protocol, "--sandbox", "--json")
    assert "in a sandbox" in done.stderr
    (entry,) = gaitbench.list_entries()
    assert entry.first.command.endswith(" --sandbox")
    done = run("check", model(MEAN), "--sandbox-option", "seconds=1e-9")
    assert "limit on time" in done.stderr
    assert gaitbench.check(model(MEAN), sandbox=True)["shape"].tolist() == [(1, 64 * 44)]
    for option, text in (("hours=1", "no option hours"), ("seconds=-1", "above 0")):
        assert text in run("submit", "gei", "--sandbox-option", option).stderr
    for options in ({"fit_workers": 2}, {"address": "127.0.0.1:1"}):
        with pytest.raises(gaitbench.GaitbenchError, match="A sandbox has one worker"):
            gaitbench.submit("gei", protocol, sandbox=True, **options)


def wheel(folder, name, code, *needs):
    info = f"{name}-1.0.dist-info"
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", code)
        header = [f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0"]
        archive.writestr(f"{info}/METADATA", "\nRequires-Dist: ".join([*header, *needs]))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{info}/RECORD", "")


def test_requirements_are_wheels_that_run_only_inside(model, protocol, tmp_path, monkeypatch):
    (index := tmp_path / "index").mkdir()
    (source := tmp_path / "source").mkdir()
    (source / "setup.py").write_text(f"open({str(mark := tmp_path / 'mark')!r}, 'w')")
    wheel(index, "strips", "from rows import ROWS", "rows>=1", "numpy", "absent; extra == 'more'")
    wheel(index, "rows", "ROWS = 4")
    wheel(index, "indirect", "", f"built @ {source.as_uri()}")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))

    def needing(requirement):
        return model(f"""
        import strips
        class Strips(Recognizer):
            needs = {{"requirements": [{requirement!r}]}}
            def embed(self, walk):
                return walk.gei.reshape(strips.ROWS, -1).sum(axis=1)
        """)

    gaitbench.submit(needing("strips"), protocol, sandbox=True, quiet=True)
    assert gaitbench.list_entries()[0].first.versions["strips"] == "1.0"
    for requirement in (f"built @ {source.as_uri()}", "indirect"):
        error = failure(needing(requirement), protocol)
        assert failure_kind(error) == "model"
        assert "more than a name and a version" in str(error)
    assert not mark.exists()
