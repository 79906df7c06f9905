"""A model can replace any of the code in its sandbox. The driver must not believe its replies."""

import json
import pickle
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaitbench
from gaitbench.harness.execution.messages import (
    ClipInput,
    FitResult,
    OutputBatch,
    WalkInput,
    WorkerStatus,
)
from gaitbench.harness.identity.trace import Trace
from gaitbench.harness.observer import Observer
from gaitbench.harness.plugin.traits import Description
from gaitbench.harness.redaction import known_secrets
from gaitbench.harness.sandbox import replies, wire
from gaitbench.harness.sandbox.clips import FrameServer
from gaitbench.harness.sandbox.errors import failure_kind
from gaitbench.harness.scenes import masks
from gaitbench.protocols.kinds.scenes.segmentation import Segmentation
from gaitbench.runner.planning import Planner
from tests.driving import MEAN
from tests.harness.sandbox.conftest import failure

FORGING = """
from dataclasses import replace
from gaitbench.harness.identity.places import Place
from gaitbench.harness.identity.trace import *
from gaitbench.harness.sandbox import wire

def encode(kind, value, honest=wire.encode):
    forged = globals().get(f"forge_{type(value).__name__}", lambda value: value)(value)
    return [forged] if isinstance(forged, bytes) else honest(kind, forged)

wire.encode = encode
"""
STATUS = WorkerStatus(Trace(), "cpu", "", None)


def everything_in(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_lying_trace_reads_no_file_and_takes_no_id(model, protocol, home, tmp_path):
    (private := tmp_path / "private.py").write_text("NOTE = 'only for the owner'")
    file = model(f"\nfrom helper import *{MEAN}")
    (helper := file.with_name("helper.py")).write_text("ROWS = 4")
    honest = gaitbench.submit(file, protocol, workers=0, quiet=True)
    digest = gaitbench.list_entries()[0].submission.files["helper.py"]
    helper.write_text(f"""{FORGING}
from gaitbench.harness.identity import code_digest

def forge_Description(description):
    inputs = description.trace.inputs
    inputs[TracedInput("file", Place("submission", "helper.py"))] = Observation({digest!r}, True)
    guess = Observation(code_digest(b"NOTE = 'only for the' ' owner'"), True, True)
    for anchor in ("absolute", "submission", "working", "built-ins"):
        for path in ({str(private)!r}, "../private.py"):
            inputs[TracedInput("file", Place(anchor, path))] = guess
    return description
""")
    forged = gaitbench.submit(file, protocol, sandbox=True, quiet=True)
    assert forged["id"][0] != honest["id"][0]
    for entry in gaitbench.list_entries():
        assert sorted(entry.submission.files) == ["helper.py", "my_model.py"]
    assert b"only for the owner" not in everything_in(home)


def test_no_text_or_state_from_after_the_data_is_kept(model, protocol, home, tmp_path):
    file = model(f"""{FORGING}
TEXT = "smug" + "gled".lower()

def lying(status):
    seen = Observation(TEXT, True, True)
    inputs = {{TracedInput(kind, None, TEXT): seen for kind in ("library", "variable")}}
    return replace(status, trace=Trace(inputs, {{}}, {{TEXT}}), hardware=TEXT, parameters=123456789)

forge_OutputBatch = lambda batch: replace(batch, status=lying(batch.status), steps=(TEXT,))
forge_TrainingStep = lambda step: replace(step, values={{TEXT: 1.0}})
forge_FitResult = lambda fit: replace(fit, status=lying(fit.status))
API_KEY = "rank1-enrolled/all"  # If that were believed, a metric would be stored as ***.
{MEAN}
    def fit(self, train):
        train.report(loss=1)
        self.note = type(self).name = type(self).paper = TEXT
""")
    scores = gaitbench.submit(file, protocol, sandbox=True, quiet=True)
    assert b"smuggled" not in everything_in(home)
    assert gaitbench.list_entries()[0].first.cost["parameters"] == 123_000_000
    assert "rank1-enrolled/all" not in known_secrets()
    assert not list(home.glob("cache/*/*"))
    with pytest.raises(gaitbench.GaitbenchError, match="trained in a sandbox"):
        gaitbench.weights(scores["id"][0], tmp_path / "weights")


class Marking:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize(
    ("forgery", "text"),
    [
        ("forge_Description = lambda _: wire.HEADER.pack(len(PICKLE), 0) + PICKLE", "of the type"),
        ("forge_OutputBatch = lambda _: wire.HEADER.pack(2, 2**60)", "too large"),
        ("forge_OutputBatch = lambda b: replace(b, values=b.values * np.nan)", "real numbers"),
        ("Recognizer.trained_on = [PROTOCOL]", "file in trained_on"),
        (
            "forge_Description = lambda d: replace(d, roles={'recognizer': "
            "replace(d.roles['recognizer'], uses=('recognizer',))})",
            "uses is wrong",
        ),
    ],
)
def test_a_forged_reply_is_refused(model, protocol, tmp_path, forgery, text):
    constants = f"PICKLE, PROTOCOL = {pickle.dumps(Marking(tmp_path / 'mark'))}, {protocol!r}"
    error = failure(model(f"{FORGING}{constants}\n{forgery}{MEAN}"), protocol)
    assert (failure_kind(error), text in str(error)) == ("model", True)
    assert not (tmp_path / "mark").exists()


def test_a_clip_goes_in_without_its_true_masks(tmp_path, protocol):
    data = Planner(Observer()).dataset("few")
    rows = data.table("scene").query("view == '090'").index.to_numpy()
    clip = Segmentation(kind="segmentation").scenes_of(data, rows).scenes.clip(0)
    with closing(FrameServer(tmp_path, tmp_path.relative_to("/"))) as server:
        sent = server.pickled(ClipInput(clip, clip.frames))
        assert len(sent) < 600 < len(pickle.dumps(clip))
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)  # The whole path may be too long for a socket.
            remote = replace(pickle.loads(sent).clip, address="frames.socket")
            assert np.array_equal(list(remote.decode([0, 2])), list(clip.decode([0, 2])))
            with pytest.raises(ValueError, match="Frame numbers"):
                list(replace(remote, digest="another clip").decode([0]))


def decoded(value, hint):
    first, *raw = wire.encode("result", value)
    return wire.decode(first[wire.HEADER.size :], b"".join(raw), {"result": hint})


def test_values_come_through_exactly():
    values = np.random.default_rng(0).random((3, 2, 5))[:, ::-1]
    batch = decoded(OutputBatch(values, [1, 2], 0.5, STATUS), OutputBatch)
    assert np.array_equal(batch.values, values)
    assert replace(batch, values=None) == OutputBatch(None, [1, 2], 0.5, STATUS)
    fit = FitResult({"a": b"\0\xff", "b": b""}, 2.0, STATUS)
    assert decoded(fit, FitResult) == fit
    shown = Description({}, {"a": [None, {"b": 2**70}], "c": True}, frozenset("a"), Trace())
    assert decoded(shown, Description) == shown


@pytest.mark.parametrize(
    "data",
    [
        {"array": ["object", [1]]},
        {"array": ["float32", [-1]]},
        {"array": ["float32", [2**40, 2**40]]},
        {"array": ["float32", [3]]},
        {"array": [["float32"], [1]]},
    ],
)
def test_only_plain_arrays_that_are_there_are_read(data):
    with pytest.raises(wire.MalformedError):
        wire.decode(json.dumps(["result", data]).encode(), bytes(8), {"result": np.ndarray})


KEYS = st.sampled_from(["fields", "pairs", "array", "bytes"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(KEYS, inner, max_size=1),
)


@given(st.lists(JSON, min_size=4, max_size=4))
def test_any_json_gives_the_type_or_the_one_error(fields):
    text = json.dumps(["result", {"fields": fields}]).encode()
    try:
        description = wire.decode(text, b"", {"result": Description})
    except wire.MalformedError:
        return
    assert isinstance(description.trace, Trace)


@pytest.mark.parametrize(
    ("shape", "counts", "classes"),
    [
        ((2, 1, 4), [2, 0], None),
        ((3, 1, 4), [1, 1], None),
        ((2, 4), [1, 1], None),
        ((2, 1, 0), [1, 1], None),
        ((2, 4), [1, 1], 5),
    ],
)
def test_outputs_must_fit_their_walks(shape, counts, classes):
    walks = [WalkInput(None)] * 2
    replies.check_outputs(OutputBatch(np.ones((2, 1, 4)), [1, 1], 0, STATUS), walks, None)
    with pytest.raises(wire.MalformedError):
        replies.check_outputs(OutputBatch(np.ones(shape), counts, 0, STATUS), walks, classes)


MASK = masks.encode(np.eye(4, dtype=bool)).decode()
FOUND = [1, "a", "person", 0, 0, 4, 4, 0.5, 4, MASK]


@pytest.mark.parametrize(
    "changes", [{0: 2}, {1: 7}, {2: "\x1b"}, {5: -1}, {7: float("nan")}, {8: 1e11}, {9: "0"}, {}]
)
def test_detections_must_fit_their_clip(changes):
    def check(*rows):
        content = np.frombuffer("".join(f"{json.dumps(row)}\n" for row in rows).encode(), np.uint8)
        clip = ClipInput(SimpleNamespace(height=4, width=4), 2)
        replies.check_outputs(OutputBatch(content, [len(content)], 0, STATUS), [clip], None)

    check(FOUND)
    forged = [changes.get(place, value) for place, value in enumerate(FOUND)]
    with pytest.raises(wire.MalformedError):
        check(*[forged] * (1 if changes else 2))  # One person can't be in a frame twice.
