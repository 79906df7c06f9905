"""What a kill or a changing file could leave behind."""

import pytest

from gaitbench.harness.execution.ray.driver_files import DriverFiles
from gaitbench.harness.execution.ray.transfer import NodeCache, cached_digests
from gaitbench.harness.hashing import file_digest
from tests.driving import MEAN, run, submit

KILLED = """
class Killed(Recognizer):
    def embed(self, walk):
        os.kill(os.getpid(), 9)
"""


def test_the_next_run_clears_the_scratch_folder_of_one_that_was_killed(walkers, model, home):
    done = run("submit", model(KILLED, "killed.py"), "-p", "walkers/per-view", "--workers", 0)
    assert done.returncode == -9
    assert list((home / ".scratch").glob("*/"))
    submit(model(MEAN))
    assert not list((home / ".scratch").iterdir())


def test_a_node_does_not_keep_a_file_that_changed_on_its_way(home, tmp_path):
    (weights := tmp_path / "weights.pt").write_bytes(b"first")
    digest = file_digest(weights)
    node_cache = NodeCache(home, lambda method: method(DriverFiles({str(weights)})))
    weights.write_bytes(b"second")
    with pytest.raises(OSError, match=r"weights\.pt changed while it was sent"):
        node_cache.file(str(weights), digest)
    assert not cached_digests(home)
    weights.write_bytes(b"first")
    assert node_cache.file(str(weights), digest).read_bytes() == b"first"
