"""Past each limit comes a refusal, from the real command, in little memory and time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gaitbench.harness.files import limits
from tests.bad_input.oversized import CASES
from tests.harness.scenes.samples import write

MOST_GROWTH = 250 * 2**20  # A MemoryError under the cap could pass for a refusal.
# Threads, one for each core, and Arrow's own allocator reserve address space that they never use.
LEAN = {"OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("The caps are Linux's")
    home = tmp_path_factory.mktemp("capped")
    with subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("capped.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={name: value for name, value in os.environ.items() if "GAITBENCH" not in name}
        | {"GAITBENCH_HOME": str(home), **LEAN},
    ) as server:

        def run(folder, command):
            print(json.dumps([str(folder), command.split()]), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield run
    assert not list(home.glob("data/*/info.json"))
    assert not list(home.glob("data/.drafts/*"))


@pytest.mark.parametrize(("command", "files", "cause"), CASES.values(), ids=CASES)
def test_past_a_limit_comes_a_refusal_under_a_cap(capped, tmp_path, command, files, cause):
    for name, content in files(tmp_path).items():
        write(tmp_path / name, content if isinstance(content, str) else bytes(content))
    status, growth, output = capped(tmp_path, command)
    assert status == 1, output
    assert cause in output
    assert growth < MOST_GROWTH


def test_the_manual_states_each_limit():
    table = (Path(__file__).parents[2] / "docs" / "reference" / "limits.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper() and isinstance(value, int):
            forms = f" {value:,} ", f" {value / 2**10:g} KiB", f" {value / 2**20:g} MiB"
            forms += (f" {value / 2**30:g} GiB",)
            assert any(form in table for form in forms), name
