"""The commands, on a real head and two nodes that can't see the driver's files."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import gaitbench
from gaitbench.runner.results.stored import stored_entries
from tests.cluster.lab import ADDRESS, laboratory
from tests.driving import COMMAND, MEAN, run, submit, wait_until
from tests.protocols.datasets.test_videos import DARK_PIXELS, RIGHT, video, walking

pytestmark = pytest.mark.usefixtures("walkers")
THERE = ["--address", ADDRESS]
SLOW = MEAN.replace("return", "time.sleep(0.02); return")


@pytest.fixture(scope="module", autouse=True)
def lab(tmp_path_factory):
    with laboratory(tmp_path_factory.getbasetemp()) as lab:
        lab.start_node("first", gpus=1, cores=2)
        lab.start_node("second", gpus=1, cores=2)
        yield lab


def outcomes():
    return {
        (entry.id, entry.board.id): {k: v.tolist() for k, v in entry.outcomes().items()}
        for entry in stored_entries()
    }


def received(lab):
    files = (lab.home(node).glob("cache/received*/*/*") for node in ("first", "second"))
    return [{path.name: path.stat().st_ino for path in paths} for paths in files]


def test_doctor_lists_the_nodes():
    # In a new process, since threads that Ray started earlier in this one are outside the network.
    code = "import sys; from gaitbench.runner.doctor import connections as c; "
    code += "print(*c.ray(sys.argv[1]), sep='\\n')"
    printed = subprocess.check_output([sys.executable, "-c", code, ADDRESS], text=True, timeout=300)
    nodes = printed.splitlines()
    assert len(nodes) == 2
    assert all("cores: 2; GPUs: 1" in node for node in nodes)


def test_files_and_data_reach_the_nodes_and_give_the_outcomes_of_one_process(
    model, tmp_path, home, lab
):
    far = tmp_path / "elsewhere"
    far.mkdir()
    for seed, name in enumerate(["named.npy", "spelled.npy"]):
        np.save(far / name, np.random.default_rng(seed).random(2816))
    file = model(f"""
        import json
        from helpers.shapes import flat
        class Travelling(Recognizer):
            needs = {{"gpus": 0}}
            def __init__(self, weights, more="{far}/spelled.npy"):
                self.weights = np.load(weights) * np.load(more)
                for path in pathlib.Path(__file__).parent.glob("settings/*"):
                    self.power = json.loads(path.read_text())
                print("sees the home:", os.path.exists("{home}"))
            def fit(self, train):
                self.mean = np.mean([flat(walk) for walk in train], axis=0)
                (train.folder / "kept").write_text("by the driver")
            def embed(self, walk):
                time.sleep(0.02)
                return (flat(walk) - self.mean) * self.weights**self.power
        """)
    beside = {"helpers/shapes.py": "def flat(w): return w.gei.ravel()", "settings/power": "3"}
    for name, text in (beside | {"diary.txt": "nobody opens this"}).items():
        (file.parent / name).parent.mkdir(exist_ok=True)
        (file.parent / name).write_text(text)
    options = ["--set", f"weights={far}/named.npy", "-p", "walkers/per-view"]
    done = run("submit", file, *options, *THERE)
    assert done.returncode == 0, done.stderr
    assert "sees the home: False" in done.stderr
    assert "sees the home: True" not in done.stderr
    assert all(received(lab))
    kept = [path.read_bytes() for path in lab.home("first").parent.glob("*/cache/received*/*/*")]
    assert b"3" in kept
    assert b"nobody opens this" not in kept
    assert [path.read_text() for path in home.glob("cache/fits/*/checkpoints/*")] == [
        "by the driver"
    ]
    there = outcomes()
    (home / "results.db").rename(home / "there.db")
    submit(file, parameters={"weights": f"{far}/named.npy"}, fresh=True)
    assert outcomes() == there
    wait_until(lambda: not lab.workers())


def test_a_file_that_only_the_driver_has_at_a_path_in_the_code_is_never_passed_over(
    model, tmp_path
):
    (weights := tmp_path / "weights.txt").write_text("2")
    file = model(MEAN + f"    trained = os.path.exists('{weights}')")
    done = run("submit", file, "-p", "walkers/per-view", "--workers", 1, *THERE)
    assert done.returncode == 1
    assert f"names {weights}, but a node of the cluster has no such file" in done.stderr


def test_a_node_notices_a_changed_config_and_gives_the_id_of_one_process(model, tmp_path):
    file = model("""
        HERE = pathlib.Path(__file__).parent
        class Configured(Recognizer):
            needs = {"gpus": 0}
            def __init__(self):
                self.power = HERE / "power"
            def fit(self, train):
                print("Training now.")
                self.rows = int((HERE.parent / "configs" / "rows.yaml").read_text())
            def embed(self, walk):
                return walk.gei[: self.rows].ravel() ** int(self.power.read_text())
        """)
    file.with_name("power").write_text("2")
    (tmp_path / "configs").mkdir()
    results, trained = [], []
    for rows in ("64", "4", "64"):
        (tmp_path / "configs/rows.yaml").write_text(rows)
        done = run("submit", file, "-p", "walkers/per-view", "--json", "--workers", 1, *THERE)
        assert done.returncode == 0, done.stderr
        results += json.loads(done.stdout)["results"]
        trained.append("Training now." in done.stderr)
    assert trained == [True, True, False]
    assert results[0]["metrics"] == results[2]["metrics"] != results[1]["metrics"]
    assert set(submit(file, fresh=True)["id"]) == {results[0]["id"]} != {results[1]["id"]}


def test_a_spawned_child_on_a_node_never_reads_a_placeholder_for_a_file(model):
    code = """
    needs = {"gpus": 0}
    def fit(self, train):
        import multiprocessing
        (path,) = pathlib.Path(__file__).parent.glob("*.yaml")
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print("read:", pool.apply(pathlib.Path.read_text, [path]))
    """
    file = model(MEAN + code)
    file.with_name("settings.yaml").write_text("rows")
    options = ["-p", "walkers/per-view", "--workers", 1, *THERE]
    assert "A subprocess can't fetch" in run("submit", file, *options).stderr
    file.write_text(file.read_text().replace("needs =", "files = ['settings.yaml']; needs ="))
    assert "read: rows" in run("submit", file, *options).stderr


def test_a_node_is_never_sent_the_same_frames_again(model, lab):
    for node in ("first", "second"):
        shutil.rmtree(lab.home(node) / "cache", ignore_errors=True)
    assert run("submit", model(SLOW), "--workers", 4, *THERE).returncode == 0
    before = received(lab)
    assert len(before[0] | before[1]) == 180
    assert run("submit", model(SLOW + "    name = 'second'"), *THERE).returncode == 0
    # An idle node may take over other walks, which depends on timing. None gets a walk twice.
    for earlier, now in zip(before, received(lab), strict=True):
        assert earlier.items() <= now.items()


def test_scenes_and_built_ins_run_on_nodes(home):
    arguments = ["submit", "background", "-p", "walkers/segmentation", "--json"]
    there = run(*arguments, "--workers", 1, *THERE)
    assert there.returncode == 0, there.stderr
    assert json.loads(run(*arguments, "--workers", 0, "--fresh").stdout) == json.loads(there.stdout)


def test_a_node_extracts_a_video_that_it_can_t_see(model, tmp_path):
    path, out = video(tmp_path / "a.avi", walking(RIGHT)), tmp_path / "out"
    done = run("extract", path, out, "--segmenter", model(DARK_PIXELS), "--workers", 1, *THERE)
    assert done.returncode == 0, done.stderr
    mask = cv2.imread(out / "a" / "001" / "00010.png", cv2.IMREAD_GRAYSCALE)
    np.testing.assert_array_equal(mask, walking(RIGHT)[10])


def test_shares_of_gpus_are_placed_side_by_side(model):
    file = model(
        SLOW.replace("0.02", "0.1")
        + """
    needs = {"gpus": 0.5}
    def __init__(self):
        print("on", self.device, os.environ["CUDA_VISIBLE_DEVICES"], os.environ["GAITBENCH_HOME"],
              os.readlink("/proc/self/ns/net"), os.getpid())
    """
    )
    done = run("submit", file, *THERE)
    assert done.returncode == 0, done.stderr
    places = {line for line in done.stderr.splitlines() if line.startswith("on ")}
    assert sorted((*line.split()[1:3], Path(line.split()[3]).name) for line in places) == [
        *[("cuda", "0", "first")] * 2,
        *[("cuda", "0", "second")] * 2,
    ]


def test_a_request_that_no_node_can_meet_fails_at_once(model):
    done = run("submit", model(MEAN + "    needs = {'gpus': 2}"), *THERE)
    assert done.returncode == 1
    assert "asks for 1 core, 2 GPUs for each worker. The nodes have: 2 cores, 1 GPU" in done.stderr


def test_the_cluster_refuses_a_wrong_token(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "0" * 64)
    done = run("submit", "gei", *THERE)
    assert done.returncode == 1
    assert f"Can't join Ray at {ADDRESS}" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_node_that_joins_takes_over_a_fit_from_its_checkpoint(model, lab, home):
    file = model(
        MEAN
        + """
    needs = {"cores": 3}
    def fit(self, train):
        saved = train.folder / "step"
        print("resuming" if saved.exists() else "starting")
        if not saved.exists():
            train.report(step=1, loss=2)
            saved.write_text("1")
            time.sleep(600)
        train.report(step=2, loss=1)
    """
    )
    lab.start_node("doomed", cores=3)
    with subprocess.Popen([*COMMAND, "submit", file, *THERE], stderr=subprocess.PIPE) as driver:
        wait_until(lambda: any(home.glob("cache/fits/*/checkpoints/step")))
        lab.kill_node("doomed")
        lab.start_node("late", cores=3)
        said = driver.communicate(timeout=200)[1].decode()
    lab.kill_node("late")
    assert driver.returncode == 0, said
    assert "has joined" in said
    assert [line for line in said.splitlines() if line.endswith("ing")] == ["starting", "resuming"]
    assert stored_entries()[0].details[0].curves == {"loss": [[1, 2], [2, 1]]}


def test_a_fit_on_two_nodes_survives_the_death_of_either(model, lab, home):
    code = """
    needs = {"cores": 2, "gpus": 0}
    def fit(self, train):
        import torch.distributed as dist
        saved = train.folder / "step"
        done = int(saved.read_text()) if saved.exists() else 0
        nodes = [None, None]
        dist.all_gather_object(nodes, os.readlink("/proc/self/ns/net"))
        print("rank", train.rank, "of", len(set(nodes)), "nodes, from step", done)
        if train.rank == 1:
            pathlib.Path(__file__).with_name("read by " + "rank 1").read_text()
        train.report(step=done + 1, loss=train.rank - done)
        saved.write_text(str(done + 1 + 10 * train.rank))
        if done < 2 and train.rank == done:
            pathlib.Path(os.environ["GAITBENCH_HOME"], f"doomed-{done}").touch()
            time.sleep(600)
        dist.barrier()
    """
    file = model(MEAN + code)
    file.with_name("read by rank 1").write_text("text")
    command = [*COMMAND, "submit", file, "-p", "walkers/per-view", "--fit-workers", "2", *THERE]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        try:
            for rank in (0, 1):
                node = node_to_kill(lab, home, rank)
                lab.kill_node(node)
                lab.start_node(node, gpus=1, cores=2)
            said = driver.communicate(timeout=300)[1]
        finally:
            driver.kill()
    assert driver.returncode == 0, said
    assert {line for line in said.splitlines() if line.startswith("rank")} == {
        f"rank {rank} of 2 nodes, from step {step}" for rank in (0, 1) for step in (0, 1, 2)
    }
    (entry,) = stored_entries()
    assert entry.details[0].curves == {"loss": [[1, 0], [2, -1], [3, -2]]}
    assert "read by rank 1" in entry.submission.files
    wait_until(lambda: not lab.workers())


def node_to_kill(lab, home, rank):
    """Wait until that fit's checkpoint has reached the driver, and return the node of a rank."""

    def nodes():
        return [name for name in lab.nodes if (lab.home(name) / f"doomed-{rank}").exists()]

    def saved():
        return [path.read_text() for path in home.glob("cache/fits/*/checkpoints/step")]

    wait_until(lambda: nodes() and saved() == [str(rank + 1)], 300)
    return nodes()[0]


def test_a_node_with_another_gaitbench_is_named_at_once(lab):
    other = lab.home("other-version")
    shutil.copytree(Path(gaitbench.__file__).parent, other / "gaitbench")
    with (other / "gaitbench" / "harness" / "home.py").open("a") as file:
        file.write("# An edit.\n")
    address = lab.start_node("stale", PYTHONPATH=str(other))
    done = run("submit", "gei", *THERE)
    lab.kill_node("stale")
    assert done.returncode == 1
    assert f"The node {address} has gaitbench" in done.stderr
    assert gaitbench.results().empty
