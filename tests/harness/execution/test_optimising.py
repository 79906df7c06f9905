"""The harness runs a model in the optimiser, checks it, and records and replays its steps."""

import shutil
import sys

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.optimiser.steps import FALLBACKS, STEPS
from gaitbench.harness.plugin import preflight, torch_support
from gaitbench.harness.results.entries import load_entries
from gaitbench.harness.results.report.formatting import cost_columns
from tests.driving import submit

pytestmark = pytest.mark.usefixtures("walkers")

TEST_WALKS = 180
SPY = """
import sys
class Spy(Recognizer):
    def embed(self, walk):
        return walk.gei.ravel() * (1 + sys.spy.call(walk))
"""
NETWORK = """
import torch
from torch import nn
class Network(Recognizer):
    def __init__(self):
        self.layers = nn.Sequential(
            nn.Conv2d(1, 32, 3, 1, 1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(4),
            nn.Conv2d(32, 8, 3, 1, 1), nn.BatchNorm2d(8), nn.ReLU(),
        )
    def embed(self, walk):
        return self.layers(torch.from_numpy(walk.silhouettes)[:, None]).mean((0, 3)).T
"""


class Spy:
    """Stands in for the optimiser. `effect` is how much its steps change a walk's output."""

    def __init__(self):
        self.taken, self.pays, self.active, self.calls = set(STEPS), True, (), []
        self.effect = lambda steps, walk: 0

    def __call__(self, steps):
        self.steps = steps
        return self

    def __enter__(self):
        self.active = self.steps

    def __exit__(self, *error):
        self.active = ()

    def call(self, walk):
        self.calls.append(self.active)
        return self.effect(self.active, walk) if self.active else 0


@pytest.fixture
def spy(monkeypatch):
    monkeypatch.setattr(sys, "spy", Spy(), raising=False)
    monkeypatch.setattr("gaitbench.harness.optimiser.mode.Optimiser", sys.spy)
    return sys.spy


def recorded():
    return load_entries()[0].first.cost.get("optimised", {}).get("recognizer", [])


def test_a_network_keeps_its_id_its_flops_and_its_embeddings(model, home, tmp_path, monkeypatch):
    file, runs = model(NETWORK), []
    for optimise in (True, False):
        own = shutil.copytree(home, tmp_path / f"home-{optimise}")
        monkeypatch.setenv("GAITBENCH_HOME", str(own))
        submit(file, optimise=optimise)
        runs += load_entries()
    fast, plain = runs
    assert "fused-layers" in cost_columns(fast.first.cost)["optimised"]
    assert "optimised" not in plain.first.cost
    assert "--no-optimise" in plain.first.command
    assert fast.id == plain.id
    assert fast.first.cost["flops_a_walk"] == plain.first.cost["flops_a_walk"]
    assert fast.first.output_summary == pytest.approx(plain.first.output_summary, rel=1e-5)


def test_the_checks_add_few_calls_and_plain_ones_are_rarer_still(model, spy):
    submit(model(SPY))
    assert spy.calls.count(()) <= 4
    assert TEST_WALKS < spy.calls.count(STEPS) <= TEST_WALKS + 18
    assert recorded() == list(STEPS)


@pytest.mark.parametrize(("seen", "pays"), [((), True), (STEPS[:1], True), (STEPS, False)])
def test_only_steps_that_the_preflight_saw_and_that_pay_are_used(model, spy, seen, pays):
    spy.taken, spy.pays, taken = set(seen), pays, seen if pays else ()
    submit(model(SPY))
    assert set(spy.calls[3:]) == {taken, ()}
    assert recorded() == list(taken)


def fail(steps, walk):
    raise RuntimeError


@pytest.mark.parametrize(
    ("effect", "steps", "line"),
    [
        (lambda steps, walk: 1e-6, STEPS, ""),
        (lambda steps, walk: 1e-3 * (steps == STEPS), FALLBACKS[1], "runs with fewer steps"),
        (lambda steps, walk: 1e-3, (), "changed from the plain model's"),
        (lambda steps, walk: np.nan, (), "returned NaN"),
        (fail, (), "raised RuntimeError"),
    ],
)
def test_it_falls_back_and_says_so_once(model, spy, capsys, effect, steps, line):
    spy.effect = effect
    submit(model(SPY))
    said = " ".join(capsys.readouterr().err.split())
    assert (said.count("When it was optimised"), line in said) == (bool(line), True)
    assert set(spy.calls[-TEST_WALKS:]) == {steps}
    assert recorded() == list(steps)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("(1 + ", "(np.random.rand() + ", "computed again"),
        ("(1 + ", "(vars(self).setdefault('w', np.random.default_rng().random()) + ", "instance"),
    ],
)
def test_a_model_that_is_wrong_itself_is_refused_with_its_own_cause(model, spy, old, new, cause):
    with pytest.raises(GaitbenchError, match=cause):
        gaitbench.check(model(SPY.replace(old, new)), workers=0)


def test_a_later_input_that_fails_runs_plainly(model, spy, capsys):
    spy.effect = lambda steps, walk: 1 // (len(spy.calls) != 50) - 1
    scores = submit(file := model(SPY))
    assert spy.calls[48:52] == [STEPS, STEPS, (), STEPS]
    assert "run plainly" in " ".join(capsys.readouterr().err.split())
    assert scores["value"].equals(submit(file, optimise=False)["value"])


def test_a_resumed_run_and_a_redo_replay_the_steps(model, spy, monkeypatch):
    def effect(steps, walk):
        if len(spy.calls) == 150:
            raise KeyboardInterrupt
        return 1e-3 if steps == STEPS else 5e-5

    spy.effect = effect
    monkeypatch.setattr("gaitbench.harness.execution.inference_task.MAX_WALKS_PER_CALL", 10)
    with pytest.raises(KeyboardInterrupt):
        submit(model(SPY))
    # From now on every step would pass and none would pay, as might be so on another machine.
    spy.effect, spy.pays, spy.calls = lambda steps, walk: 5e-5, False, []
    submit(model(SPY))
    assert len(spy.calls) < TEST_WALKS
    assert set(spy.calls[-20:]) == {FALLBACKS[1]}
    spy.calls = []
    assert gaitbench.redo(load_entries()[0].id, workers=0)["same_score"].all()
    assert spy.calls.count(FALLBACKS[1]) > TEST_WALKS
    assert set(spy.calls) == {FALLBACKS[1], ()}


def test_a_plain_run_uses_no_optimised_output_and_leaves_them_cached(model, spy):
    counts = []
    for optimise in (True, False, True):
        spy.calls = []
        submit(model(SPY), optimise=optimise)
        counts.append((len(spy.calls) > TEST_WALKS, any(spy.calls)))
    assert counts == [(True, True), (True, False), (False, True)]


@pytest.mark.parametrize("optimise", [True, False])
def test_check_evaluate_embed_and_suites_take_the_option(model, spy, optimise):
    class Live(gaitbench.Recognizer):
        def embed(self, walk):
            return walk.gei.ravel() + spy.call(walk)

    file = model(SPY)
    (suite := file.with_suffix(".toml")).write_text(
        f'optimise = {str(optimise).lower()}\n[[runs]]\nsubmission = "{file.name}"\n'
        'protocols = "walkers/per-view"'
    )
    for call in (
        lambda: gaitbench.check(file, workers=0, optimise=optimise),
        lambda: gaitbench.evaluate(Live(), "walkers/per-view", optimise=optimise),
        lambda: gaitbench.embed(
            file, "walkers", file.with_suffix(".npz"), workers=0, optimise=optimise, fresh=True
        ),
        lambda: gaitbench.run(suite, workers=0, fresh=True),
    ):
        spy.calls = []
        call()
        assert any(spy.calls) == optimise


@pytest.mark.parametrize(("shift", "optimised"), [(0.01, True), (5, False)])
def test_a_segmenter_is_optimised_if_its_detections_stay(model, spy, capsys, shift, optimised):
    spy.effect = lambda steps, image: shift
    body = "return Detections(boxes=[[0, 0, 20 + sys.spy.call(image), 9]])"
    file = model(f"\nimport sys\nclass A(Segmenter):\n def segment(self, image):\n  {body}")
    gaitbench.check(file, workers=0)
    assert ("Optimised:" in capsys.readouterr().err) == optimised


def test_rounding_is_allowed_unless_it_could_reorder_outputs_that_are_nearly_alike():
    def allowed(spread, precision="float32"):
        outputs = 1 + spread * np.random.default_rng(0).normal(size=(8, 1, 256))
        change = preflight.change(outputs, outputs * (1 + 5e-6), "euclidean")
        return change <= preflight.optimiser_tolerance(outputs, "euclidean", precision)

    assert [allowed(spread) for spread in (1, 2e-3, 2e-4)] == [True, True, False]
    assert allowed(2e-4, "bfloat16")


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_flops_are_counted_as_torch_counts_them(mode):
    attention = torch.nn.TransformerEncoderLayer(16, 2, 32)
    network = torch.nn.Sequential(torch.nn.Conv2d(1, 4, 3), torch.nn.Flatten(2), attention)

    def run():
        with mode():
            network(torch.ones(2, 1, 6, 6))

    with FlopCounterMode(display=False) as counter:
        run()
    assert torch_support.count_flops(network, run) == counter.get_total_flops() > 0


def test_every_ray_worker_takes_the_same_steps(model, tmp_path):
    log = tmp_path / "calls"
    body = f"""
        with open({str(log)!r}, "a") as file:
            print(os.getpid(), torch._C._len_torch_function_stack(), file=file)
        time.sleep(0.03)
        return"""
    gaitbench.submit(
        model(NETWORK.replace("\n        return", body)), "walkers/per-view", workers=2
    )
    calls = [line.split() for line in log.read_text().splitlines()]
    assert "fused-layers" in recorded()
    assert sum(optimised == "0" for _, optimised in calls) <= 4
    assert len(calls) <= TEST_WALKS + 40
