"""Cached outputs are checked against the model, for changes that no trace can see."""

import sys

import pytest

import gaitbench
from gaitbench import GaitbenchError
from tests.driving import submit

pytestmark = pytest.mark.usefixtures("walkers")

TEST_WALKS = 180
MODEL = """
import sys
class Hidden(Recognizer):
    precision = "PRECISION"
    def embed_batch(self, walks):
        sys.calls += len(walks)
        images = np.stack([walk.gei.ravel() ** sys.power(len(walk)) for walk in walks])
        return images + ROUNDING * (len(walks) > 1)
"""


@pytest.fixture
def hidden(model, monkeypatch):
    """Submits a model that takes a setting from the interpreter. Returns scores and calls."""

    def run(power, protocol="walkers/per-view", *, sixteen_bits=False, more="", **options):
        precision, rounding = ("bfloat16", "1e-3") if sixteen_bits else ("float32", "0")
        file = model(MODEL.replace("PRECISION", precision).replace("ROUNDING", rounding) + more)
        monkeypatch.setattr(sys, "calls", 0, raising=False)
        monkeypatch.setattr(sys, "power", power if callable(power) else lambda _: power, False)
        return submit(file, protocol, **options)["value"], sys.calls

    return run


@pytest.mark.parametrize("sixteen_bits", [False, True])
def test_a_small_change_is_noticed_and_a_batchs_rounding_is_not(hidden, sixteen_bits):
    calls = [hidden(power, sixteen_bits=sixteen_bits)[1] for power in (1, 1, 1.001, 1.001)]
    assert [count > TEST_WALKS for count in calls] == [True, False, True, False]


def test_a_change_to_short_walks_alone_is_noticed(hidden):
    def power(frames):
        return 30 if frames < 6 else 1

    before, _ = hidden(1, "walkers/robustness")
    after, _ = hidden(power, "walkers/robustness")
    assert not after.equals(before)
    assert after.equals(hidden(power, "walkers/robustness", fresh=True)[0])


def test_a_fit_is_not_used_once_the_model_is_seen_to_have_changed(hidden):
    fit = "    def fit(self, train): pass\n"
    first, _ = hidden(1, more=fit)
    with pytest.raises(GaitbenchError, match=r"cached fit may be out of date.*--fresh"):
        hidden(30, more=fit)
    assert len(gaitbench.results()) == len(first)
    assert not hidden(30, more=fit, fresh=True)[0].equals(first)
