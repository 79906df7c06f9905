"""What a bundle, an archive and the site give away, and what is done with those of others."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from tests.harness.data.trees import zipped
from tests.runner.redo.conftest import PRIVATE, assert_same, redo

TOKEN = "hf_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL3o"
CARELESS = """
HF_TOKEN = "{token}"
HERE = Path(__file__).parent

class Careless(gaitbench.Recognizer):
    trained_on = []

    def __init__(self, folder, table):
        np.load(table)
        for name in ("token.txt", ".env", "people.csv", "pose.json"):
            (HERE / name).read_text()
        self.rows = json.loads((HERE / "config.json").read_text())["rows"]
        self.weights = np.load("{project}/../store/weights.npy") * np.load(folder + "/a/mean.npy")

    def embed(self, walk):
        return walk.gei.reshape(self.rows, -1).sum(axis=1) * self.weights
"""
MARKING = """
from helper import ROWS
Path(os.environ.get("TMPDIR", "/tmp"), "mark").touch()

class Marking(gaitbench.Recognizer):
    def embed(self, walk):
        return walk.gei.reshape(ROWS, -1).sum(axis=1)
"""


def members(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_nothing_private_leaves_and_the_score_can_still_be_redone(lab):
    (store := lab.project.parent / "store" / "a").mkdir(parents=True)
    np.save(store.parent / "weights.npy", np.arange(4))
    np.save(store / "mean.npy", np.arange(4) + 2)
    np.save(table := lab.write("next-paper/table.npy", ""), np.arange(3))
    private = {"token.txt": "opensesame", ".env": "USER=annlee", "people.csv": "Jane Doe,1"}
    private["pose.json"] = json.dumps([*range(7000, 7300)])
    for name, text in private.items():
        lab.write(name, text)
    lab.write("config.json", json.dumps({"rows": 4, "note": "unpublished", "password": "s3cr3t!x"}))
    file = lab.write("careless.py", CARELESS.format(token=TOKEN, project=lab.project))
    scores = lab.submit(file, parameters={"folder": str(store.parent), "table": table})
    lab.leave("empty")
    assert_same(redo("careless"), scores)  # The files with secrets are read where they are.

    bundle = lab.bundle(scores)
    gaitbench.export_results(lab.root / "results.zip")
    gaitbench.export(lab.root / "site", site=True)
    sent = b"".join([*members(bundle).values(), *map(str.encode, members(bundle))])
    published = [lab.root / "results.zip", *(lab.root / "site").glob("*.zip")]
    assert len(published) == 3
    shown = b"".join(b"".join(members(file).values()) for file in published)
    for text in (TOKEN, PRIVATE, lab.root.name, "s3cr3t!x", "NUMPY", *private.values()):
        assert text.encode() not in sent + shown
    for text in (b"unpublished", b"next-paper"):
        assert text in sent
        assert text not in shown

    (lab.root / PRIVATE).rename(lab.root / "received")
    lab.leave("abroad", home=True)
    (lab.root / "received/work/careless.py").unlink()
    again = redo(bundle, trust=True, files=lab.root / "received")
    assert again["same_score"].all()
    assert "careless.py changed" in again.attrs["verdicts"][0]


@pytest.fixture
def marking(lab):
    """A result whose code leaves a mark whenever it runs, and the path of that mark."""
    lab.write("helper.py", "ROWS = 4")
    lab.write("marking.py", MARKING)
    lab.patch.setenv("TMPDIR", str(lab.root))
    scores = lab.submit("marking.py")
    (mark := lab.root / "mark").unlink()
    return scores, mark


def test_the_code_of_others_runs_in_a_sandbox_or_with_trust(lab, marking):
    (scores, mark), key = marking, marking[0]["id"][0]
    bundle = lab.bundle(scores)
    gaitbench.export_results(archive := lab.root / "results.zip")
    lab.leave("abroad", home=True)
    gaitbench.import_results(archive)
    gaitbench.bundle(key, lab.root / "passed-on.zip")
    assert_same(redo(key), scores)
    lab.patch.setenv("PATH", str(lab.root))  # Now there is no bubblewrap.
    for entry in (key, bundle):
        with pytest.raises(GaitbenchError, match=r"(?s)author's code.*no sandbox.*--trust"):
            redo(entry)
        with pytest.raises(GaitbenchError, match="Nothing was run"):
            redo(entry, trust=lambda: False)
    with pytest.raises(GaitbenchError, match="no bundle"):
        redo(archive, trust=True)
    assert not mark.exists()
    assert_same(redo(key, trust=lambda: True), scores)
    assert mark.exists()


def test_code_that_would_run_outside_the_sandbox_needs_trust(lab, marking):
    good, key = members(lab.bundle(marking[0])), '"parameters": {}'
    named = json.dumps({"a": {"type": "name", "value": "helper:ROWS"}})
    recipe = good["recipe.json"].decode().replace(key, f'"parameters": {named}', 1)
    Path("named.zip").write_bytes(zipped(good | {"recipe.json": recipe}))
    for sandbox in (False, True):
        with pytest.raises(GaitbenchError, match=r"(?s)names a library.*Nothing was run"):
            redo("named.zip", sandbox=sandbox)


def test_a_hostile_bundle_is_refused(lab, marking):
    good = members(lab.bundle(marking[0]))
    text = good["recipe.json"].decode()
    script = json.dumps(next(name for name in good if name.endswith("marking.py")))
    edits = [
        (script, '"../../../../escaped.py"'),
        (script, json.dumps(str(lab.root / "escaped.py"))),
        ('"working": "working"', '"working": "/"'),
        ('"file": "own.toml"', '"file": "../escaped.toml"'),
        ('"name": "few"', '"name": "../few"'),
        ('"name": "Marking"', '"name": "\\u001b[2J"'),
        ('"submission": "marking.py"', '"submission": "/etc/other.py"'),
        ('"0": {', '"1000000000": {'),
        ('"subjects": 6', '"subjects": 1000000000'),
        ('"variables": {}', '"variables": {"GAITBENCH_HOME": {"value": "/"}}'),
        ('"format": 1', '"format": 1000'),
        (text, "[" * 100_000),
    ]
    assert all(old in text for old, _ in edits)
    contents = [zipped(good | {"recipe.json": text.replace(old, new)}) for old, new in edits]
    for content in [*contents, contents[0][:-30], b""]:
        Path("bad.zip").write_bytes(content)
        with pytest.raises(GaitbenchError, match=r"Can't redo bad.zip|newer gaitbench"):
            redo("bad.zip", trust=True)
    lab.patch.setattr("gaitbench.harness.results.redo.bundle.MOST_BYTES", 1000)
    with pytest.raises(GaitbenchError, match="would unpack to"):
        redo(lab.root / "bundle.zip", trust=True)
    assert not marking[1].exists()
    assert not list(lab.root.rglob("escaped.*"))
