"""Workers that die or hang, a driver that is killed, and a disk that fills."""

import os
import subprocess
import sys
import zipfile

import psutil
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.runner.results.stored import stored_entries
from tests.driving import COMMAND, MEAN, run, strays, submit, wait_until

pytestmark = pytest.mark.usefixtures("walkers")


def gei_scores():
    return submit("gei")["value"].tolist()


def test_each_bad_submission_has_its_reason_and_stops_no_other(model, tmp_path):
    from gaitbench.harness.data.store.dataset import open_dataset

    walks = open_dataset("walkers")
    row = walks.walks.query("subject == '012' and condition == 'bg' and view == '054'").index[0]
    marked = f"int(walk.pixels.sum()) == {int(walks.packed([row])[0].unpack(44).sum())}"
    once = f"not os.path.exists('{tmp_path}/died') and not open('{tmp_path}/died', 'w').close()"
    limit = "    needs = {'time_limit': 2}\n"
    bodies = {
        "deadly": MEAN.replace("return", f"{marked} and __import__('ctypes').string_at(0); return"),
        "unlucky": MEAN.replace("return", f"{marked} and {once} and os._exit(1); return"),
        "spinning": MEAN.replace("return", f"while {marked}: pass\n        return") + limit,
        "asleep": MEAN + limit + "    def fit(self, train): time.sleep(600)",
        "greedy": MEAN + "    needs = {'memory': 100000}",
        "broken": "\nclass",
    }
    for name, body in bodies.items():
        model(body.replace("MeanSilhouette", name), f"{name}.py")
    suite = tmp_path / "project" / "suite.toml"
    suite.write_text(f"[[runs]]\nsubmission = {[f'{name}.py' for name in bodies]}")
    done = run("run", suite)
    assert done.returncode == 1
    assert "5 of 6 submissions did not finish" in done.stderr
    assert "Traceback" not in done.stderr
    assert not strays()
    runs = gaitbench.status().set_index("name")
    reasons = runs["failed"].map(lambda failed: " ".join(failed.values()))
    named = "frames (walkers 012/bg-01/054)."
    assert "deadly.py: the worker's process died for a walk of " in reasons["deadly"]
    assert named in reasons["deadly"]
    assert 'deadly.py", line 4 in embed' in gaitbench.logs("deadly")
    assert "gave no answer in 2 s" in reasons["spinning"]
    assert named in reasons["spinning"]
    assert "stood idle in fit() for 2 s" in reasons["asleep"]
    assert "This machine has" in reasons["greedy"]
    assert "broken.py:2: syntax error" in reasons["broken"]
    assert runs["state"].to_dict() == dict.fromkeys(bodies, "failed") | {"unlucky": "done"}
    assert (tmp_path / "died").exists()
    assert gaitbench.results()["value"].tolist() == gei_scores()


def test_after_the_driver_is_killed_the_same_command_goes_on_from_the_checkpoint(model, home):
    file = model(
        MEAN
        + """
    def fit(self, train):
        saved = train.folder / "step"
        for step in range(int(saved.read_text()) if saved.exists() else 0, 4):
            print("step", step)
            train.report(step=step, loss=step)
            time.sleep(1)
            saved.write_text(str(step + 1))
            time.sleep(600 * (step == 1))
    """
    )
    with psutil.Popen([*COMMAND, "submit", file, "--workers", "1"]) as driver:
        wait_until(lambda: [p.read_text() for p in home.glob("cache/fits/*/*/step")] == ["2"])
        driver.kill()
    wait_until(lambda: not strays())
    done = run("submit", file, "--workers", 0)
    assert [line for line in done.stdout.splitlines() if "step" in line] == ["step 2", "step 3"]
    (entry,) = stored_entries()
    assert entry.details[0].curves == {"loss": [[step, step] for step in range(4)]}


def test_a_full_disk_is_named_and_loses_no_finished_walk(model, home):
    (home / "cache").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1500k", "none", home / "cache"]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        file = model(MEAN.replace("return", "time.sleep(0.03); return"))
        full = run("submit", file, "--workers", 0)
        subprocess.run(["mount", "-o", "remount,size=20m", home / "cache"], check=True)
        roomy = run("submit", file, "--workers", 0)
    finally:
        subprocess.run(["umount", home / "cache"], check=True)
    assert full.returncode == 1
    assert "No space left on device. Fix that" in full.stderr
    assert 40 < int(roomy.stderr.partition(" of 180 walks are in the cache")[0].split()[-1]) < 140
    assert gaitbench.results()["value"].tolist() == gei_scores()


def test_a_gpu_that_runs_out_of_memory_gets_smaller_batches(model, capfd):
    body = """
        import torch
        class Hungry(Recognizer):
            def embed_batch(self, walks):
                if len(walks) > 3:
                    raise torch.OutOfMemoryError("CUDA out of memory.")
                return [walk.silhouettes.mean(axis=0).ravel() for walk in walks]
        """
    assert submit(model(body))["value"].tolist() == gei_scores()
    assert "Out of memory, so batches are now of 2." in capfd.readouterr().err
    with pytest.raises(GaitbenchError, match="raised OutOfMemoryError for a walk of"):
        submit(model(body.replace("> 3", "> 0")))


def test_requirements_are_installed_for_the_model_alone(model, tmp_path):
    wheel = tmp_path / "stride_length-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("stride_length.py", "__version__ = '1.0'")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: stride-length\nVersion: 1.0\n"
            "Requires-Dist: numpy",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
            "RECORD": "",
        }.items():
            archive.writestr(f"stride_length-1.0.dist-info/{name}", text)
    needs = f"    needs = {{'requirements': ['stride-length @ {wheel.as_uri()}']}}"
    offline = os.environ | {"PIP_NO_INDEX": "1"}
    done = run(
        "submit", model("\nimport stride_length" + MEAN + needs), "--workers", 0, env=offline
    )
    assert done.returncode == 0, done.stderr
    assert stored_entries()[0].first.versions["stride_length"] == "1.0"
    assert subprocess.run([sys.executable, "-c", "import stride_length"], stderr=-3).returncode
    missing = model(MEAN + "    needs = {'requirements': ['stride-length>=2']}")
    done = run("submit", missing, "--workers", 0, env=offline)
    assert "pip could not install stride-length>=2" in done.stderr
