import os
import signal
import subprocess
import sys
from functools import partial

import loky
import psutil
import pytest

from gaitbench.harness.data import packing
from gaitbench.harness.data.store.dataset import dataset_names
from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.files import tree
from gaitbench.harness.process_pool import ProcessPool
from gaitbench.protocols.datasets import add
from tests.harness.data.trees import content, small_set, tarred, write

pytestmark = pytest.mark.skipif(loky.cpu_count() < 2, reason="one core starts no workers")

# It has no __main__ guard, and it pauses with its workers up and a draft half-written.
SCRIPT = """
import sys
from gaitbench.harness.data import packing
from gaitbench.protocols.datasets import add

def progress(label, done, total):
    if label == "Packing walks" and done == total:
        print("packed", flush=True)
        sys.stdin.readline()

packing.PARALLEL_FRAMES = 0
try:
    add(sys.argv[1], progress=progress)
except KeyboardInterrupt:
    sys.exit(130)
"""


def test_workers_give_the_same_walks_and_name_a_bad_file(tmp_path, monkeypatch):
    files = small_set()
    alone = content(add(write(tmp_path / "plain", files), name="plain"))
    monkeypatch.setattr(packing, "PARALLEL_FRAMES", 0)
    monkeypatch.setattr(packing, "_BATCH_FRAMES", 1)
    monkeypatch.setattr(tree, "_PARALLEL_BYTES", 0)
    archives = {f"{n}.tgz": tarred({name: files[name]}) for n, name in enumerate(files)}
    assert content(add(write(tmp_path / "set", archives))) == alone
    with pytest.raises(GaitbenchError, match=r"003/nm-01/000/1\.png"):
        add(write(tmp_path / "set", {"003/nm-01/000/1.png": b""}))


def test_every_worker_starts_with_ctrl_c_held_and_the_caller_does_not_keep_it():
    with ProcessPool() as pool:
        held = partial(signal.pthread_sigmask, signal.SIG_BLOCK)
        assert all(signal.SIGINT in mask for mask in pool.map(held, [[]] * 50, parallel=True))
    assert signal.SIGINT not in held([])


def test_a_worker_that_dies_gives_a_message():
    with pytest.raises(GaitbenchError, match="died"), ProcessPool() as pool:
        list(pool.map(os._exit, [1], parallel=True))


@pytest.mark.parametrize("ending", ["finish", "Ctrl-C", "kill"])
def test_however_a_script_ends_it_leaves_no_process_or_half_written_set(tmp_path, home, ending):
    source = write(tmp_path / "set", small_set())
    script = write(tmp_path, {"script.py": SCRIPT.encode()}) / "script.py"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, script, source], start_new_session=True, **pipes) as run:
        assert run.stdout.readline() == b"packed\n"
        children = psutil.Process(run.pid).children(recursive=True)
        if ending == "Ctrl-C":
            os.killpg(run.pid, signal.SIGINT)
        elif ending == "kill":
            run.kill()
        # The children hold these pipes too, so they close only when the last of them has ended.
        _, errors = run.communicate(timeout=60)
    assert len(children) >= 2
    assert run.returncode == {"finish": 0, "Ctrl-C": 130, "kill": -signal.SIGKILL}[ending]
    assert ending == "kill" or errors == b""
    assert dataset_names() == (["casia-b"] if ending == "finish" else [])
    add(source)
    assert not list((home / "data/.drafts").iterdir())
