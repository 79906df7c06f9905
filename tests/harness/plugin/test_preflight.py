import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.plugin import preflight
from tests.driving import submit

pytestmark = pytest.mark.usefixtures("walkers")

PADDED = """
    class Padded(Recognizer):
        def embed_batch(self, walks):
            batch = np.zeros((len(walks), max(map(len, walks)), 64, 44), np.float32)
            for row, walk in zip(batch, walks):
                row[: len(walk)] = walk.silhouettes
            return (batch.sum(axis=1) / DIVISOR).reshape(len(walks), -1)
    """


def check(file):
    return gaitbench.check(file, workers=0)


def one_liner(expression, init="pass"):
    return f"""
    class Tried(Recognizer):
        def __init__(self):
            {init}
        def embed(self, walk):
            return ({expression}).ravel()
    """


def test_padding_that_leaks_is_refused_and_masked_padding_passes(model):
    with pytest.raises(GaitbenchError, match=r"(?s)other walks in its batch.*padding"):
        check(model(PADDED.replace("DIVISOR", "batch.shape[1]")))
    lengths = "np.array([len(walk) for walk in walks])[:, None, None]"
    assert len(check(model(PADDED.replace("DIVISOR", lengths)))) == 1


def test_chance_is_refused_unless_it_comes_from_the_walk(model):
    with pytest.raises(GaitbenchError, match=r"(?s)computed again.*walk\.rng"):
        check(model(one_liner("walk.silhouettes[np.random.randint(len(walk))]")))
    assert len(check(model(one_liner("walk.silhouettes[walk.rng.integers(len(walk))]")))) == 1


def test_weights_drawn_by_chance_are_refused_unless_they_are_seeded(model):
    with pytest.raises(GaitbenchError, match="another instance"):
        check(model(one_liner("walk.gei * self.w", "self.w = np.random.default_rng().random(44)")))
    assert len(check(model(one_liner("walk.gei * self.w", "self.w = np.random.rand(44)")))) == 1


RUNNING_MEAN = """
    class Adapting(Recognizer):
        def __init__(self):
            self.seen = []
        def embed(self, walk):
            self.seen.append(walk.gei.ravel())
            return self.seen[-1] - (np.mean(self.seen, axis=0) if len(self.seen) > CALLS else 0)
    """


@pytest.mark.parametrize(("calls", "workers"), [(64, 0), (180, 0), (64, 2)])
def test_statistics_that_start_late_are_refused_each_time(model, calls, workers):
    file = model(RUNNING_MEAN.replace("CALLS", str(calls)))
    for each in (workers, 0):
        with pytest.raises(GaitbenchError, match=r"(?s)called more often.*running statistics"):
            gaitbench.submit(file, "walkers/per-view", workers=each)
    assert gaitbench.results().empty


def test_statistics_that_start_late_are_not_hidden_by_resuming(model, monkeypatch):
    monkeypatch.setattr("gaitbench.harness.execution.inference_task.MAX_WALKS_PER_CALL", 10)
    body = RUNNING_MEAN.replace("CALLS", "100").replace(
        "            return", "            assert len(self.seen) < 130\n            return"
    )
    for _ in range(2):
        with pytest.raises(GaitbenchError, match="AssertionError"):
            submit(model(body))


def test_a_little_chance_is_refused_in_float32(model):
    with pytest.raises(GaitbenchError, match="computed again"):
        check(model(one_liner("walk.gei + 0.003 * np.random.randn(64, 44)")))


def test_bfloat16_passes_and_is_really_used(model):
    file = model("""
        import torch
        class Half(Recognizer):
            precision = "bfloat16"
            def __init__(self):
                self.layer = torch.nn.Linear(2816, 64).to(self.device)
            def embed_batch(self, walks):
                images = torch.tensor(np.stack([walk.gei.ravel() for walk in walks]))
                out = self.layer(images.to(self.device))
                assert out.dtype == torch.bfloat16
                return out
        """)
    assert check(file)["precision"].tolist() == ["bfloat16"]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("share", "passes"), [(0.02, True), (0.15, False)])
def test_a_change_is_judged_against_the_distance_between_walks(metric, share, passes):
    rng = np.random.default_rng(0)
    outputs = 10 + rng.normal(size=(8, 4, 256))
    moved = outputs + share * np.sqrt(2) * rng.normal(size=outputs.shape)
    judged = preflight.change(outputs, moved, metric) / preflight.spacing(outputs, metric)
    assert judged == pytest.approx(share, rel=0.2)
    assert (judged <= preflight.TOLERATED) == passes
