"""The command, through real Ray workers."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gaitbench
from gaitbench.runner.results.stored import stored_entries
from tests.driving import COMMAND, MEAN, run, strays, submit, wait_until

pytestmark = pytest.mark.usefixtures("walkers")


def test_ray_gives_the_outcomes_of_one_process_and_json_is_all_that_stdout_holds(model, tmp_path):
    file = model("""
        print("importing"); os.write(1, b"raw")
        class Noisy(Recognizer):
            def fit(self, train):
                print("niceness", os.nice(0), file=__import__("sys").stderr)
                self.weights = np.random.rand(2816)
                for step in range(3):
                    train.report(loss=1 / (1 + step), total=3)
            def embed(self, walk):
                os.system("echo child") if len(walk) == 18 else print("python")
                return walk.gei.ravel() * self.weights
        """)
    documents, outcomes = [], []
    for options in ([], ["--workers", 0, "--fresh"]):
        done = run("submit", file, "--json", *options, cwd=tmp_path / "project")
        assert done.returncode == 0, done.stderr
        assert "importing" in done.stderr
        assert f"niceness {os.nice(0)}\n" in done.stderr
        documents.append(json.loads(done.stdout))
        (entry,) = stored_entries()
        outcomes.append(entry.outcomes()["gallery_credit"].tolist())
    assert documents[0] == documents[1]
    assert outcomes[0] == outcomes[1]
    assert documents[0]["submission"] == "Noisy"
    assert documents[0]["results"][0]["metrics"]["rank1/nm"].keys() == {"value", "low", "high"}
    assert entry.details[0].curves == {"loss": [[1, 1], [2, 0.5], [3, 1 / 3]]}
    assert list(file.parent.iterdir()) == [file]
    assert not strays()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("__import__('ctypes').string_at(0)", "my_model.py: the worker's process died for "),
        ("raise ValueError('no')", "my_model.py:6: embed() raised ValueError for a walk of "),
    ],
)
def test_a_fault_in_one_protocol_keeps_the_others_and_leaves_no_process(model, fault, message):
    # Only the robustness protocol has walks this short.
    file = model(f"""
        class Faulty(Recognizer):
            def embed(self, walk):
                assert len(walk)
                if len(walk) < 4:
                    {fault}
                return walk.gei.ravel()
        """)
    done = run("submit", file, "-p", "walkers/robustness", "-p", "walkers/per-view")
    assert done.returncode == 1
    assert message in done.stderr
    assert "--workers 0" in done.stderr
    assert "Traceback" not in done.stderr
    assert set(gaitbench.results()["protocol"]) == {"walkers/per-view"}
    assert not strays()


@pytest.mark.parametrize("workers", [2, 0])
def test_ctrl_c_keeps_finished_walks_and_leaves_nothing_else(model, tmp_path, workers):
    log = tmp_path / "calls"
    pause = "0.04 * ('pytest' not in __import__('sys').modules)"  # Only the first run is slow.
    slow = f"open('{log}', 'a').write('x'); time.sleep({pause}); return"
    file = model(MEAN.replace("return", slow))
    with subprocess.Popen(
        [*COMMAND, "submit", file, "--workers", str(workers)],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        wait_until(lambda: log.exists() and log.stat().st_size > 130)
        helpers = {Path(word).name for words in strays() for word in words}
        assert ("raylet" in helpers) == bool(workers)
        assert not helpers & {"agent.py", "main.py", "log_monitor.py"}  # Ray's, which we don't use.
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "Interrupted" in said
    assert "Traceback" not in said
    assert not strays()
    assert gaitbench.results().empty
    log.unlink()
    assert submit(file)["value"].equals(submit("gei")["value"])
    assert log.stat().st_size < 170  # From nothing it is over 200.


def test_each_worker_gets_a_gpu_of_its_own(model, monkeypatch, tmp_path):
    """Ray's GPUs are logical, so this needs no real ones."""
    monkeypatch.setattr("gaitbench.harness.execution.backends.count_gpus", lambda: 2)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    seen = f"pathlib.Path('{tmp_path}', self.device + os.environ['CUDA_VISIBLE_DEVICES']).touch()"
    gaitbench.submit(model(MEAN.replace("return", f"{seen}; time.sleep(0.03); return")))
    assert sorted(path.name for path in tmp_path.glob("cuda*")) == ["cuda0", "cuda1"]
    assert "RAY_AUTH_TOKEN" not in os.environ


def test_the_guards_against_metadata_requests_are_in_place_only_while_ray_runs(monkeypatch):
    from gaitbench.harness.execution.ray import cluster

    def state():
        guarded = cluster.Node.start_api_server, cluster.ray_constants.ENABLE_RAY_CLUSTER
        return *guarded, dict(os.environ)

    started = []
    monkeypatch.setenv("RAY_ADDRESS", "inherited")
    monkeypatch.setattr(cluster.ray, "init", lambda **options: started.append((options, state())))
    before = state()
    with cluster.private_ray(1, 0):
        ((options, (start_api_server, on_every_interface, environment)),) = started
    assert start_api_server is cluster._do_nothing
    assert not on_every_interface
    assert options["resources"] == {"TPU": 0}
    assert "RAY_ADDRESS" not in environment
    assert state() == before


def test_ray_never_starts_if_the_guard_against_metadata_requests_has_moved(monkeypatch):
    from gaitbench.harness.execution.ray import cluster

    monkeypatch.delattr(cluster.Node, "start_api_server")
    monkeypatch.setattr(cluster.ray, "init", lambda **_: pytest.fail("Ray was started."))
    with pytest.raises(AttributeError), cluster.private_ray(1, 0):
        pass


FREEING = """
import threading, time, ray
from gaitbench.harness.execution.ray.cluster import private_ray

def make_garbage():
    while references:
        cycle = [references.pop()]
        cycle += [cycle, [[] for _ in range(800)]]
        time.sleep(0.0002)

with private_ray(1, 0):
    references = [ray.put(number) for number in range(3000)]
    threading.Thread(target=make_garbage, daemon=True).start()
"""


def test_a_garbage_collection_while_ray_shuts_down_does_not_end_the_process():
    done = subprocess.run([sys.executable, "-c", FREEING], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
