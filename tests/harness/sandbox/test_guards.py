"""What a model in a sandbox can't do. It aims only at files and listeners that the test made."""

import json
import os
import signal
import socket
import subprocess
import uuid
from contextlib import suppress

import numpy as np
import psutil
import pytest

import gaitbench
from gaitbench.harness.sandbox.errors import failure_kind
from gaitbench.harness.sandbox.pool import _order_without_labels as order
from tests.driving import COMMAND, MEAN, wait_until
from tests.harness.sandbox.conftest import failure

REACHING = """
import json, socket

def reaches(address):
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as own:
        return not own.connect_ex(address)

FOUND = [name for name, path in {files}.items() if os.path.exists(path)]
FOUND += [name for name, address in {sockets}.items() if reaches(address)]
FOUND += ["variable"] * ("LAB_NOTE" in os.environ)
FOUND += ["driver"] * os.path.exists("/proc/{driver}/environ")
print("found", json.dumps(FOUND))
"""
STAYING = """
import subprocess, sys
WAIT = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(600)"
command = [sys.executable, "-S", "-c", WAIT, "{mark}"]
subprocess.Popen(command, start_new_session=True, stdout=subprocess.PIPE).stdout.readline()
print("It has started", flush=True)
"""
OVER = {
    "time": ({"seconds": 1}, "time.sleep(600)"),
    "memory": (  # No single process is over it.
        {"memory_gb": 0.3, "seconds": 200},
        "[os.fork() or [np.ones(10**7), time.sleep(600)] for _ in range(5)]; time.sleep(600)",
    ),
    "disk": ({"disk_gb": 0.01}, "pathlib.Path('big').write_bytes(bytes(10**8))"),
    "processes": ({"processes": 30}, "[os.fork() or time.sleep(600) for _ in range(60)]"),
    "output": ({"output_gb": 0.00005}, "[print('x' * 50) for _ in range(3000)]"),
}


def marked(mark):
    """Return the processes that have a mark among their arguments."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * (mark in process.cmdline())
    return found


def test_it_reaches_no_file_socket_or_variable(model, protocol, home, tmp_path, monkeypatch, capfd):
    other = model(MEAN, "other_team.py")
    gaitbench.submit(other, protocol, workers=0, quiet=True)
    (private := tmp_path / "private.txt").write_text("The owner's")
    (other.parent / "link.txt").symlink_to(private)
    (other.parent / ".env").write_text("The owner's")
    files = {
        "private": private,
        "above": "../private.txt",
        "link": "link.txt",
        "hidden": ".env",
        "home": home,
        "labels": home / "data/few",
        "cache": next((home / "cache/outputs").glob("*/values")),
        "other team": other,
    }
    monkeypatch.setenv("LAB_NOTE", "The owner's")
    monkeypatch.chdir(other.parent)
    with (
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.create_server(f"\0{uuid.uuid4()}", family=socket.AF_UNIX) as abstract,
    ):
        sockets = {"port": port.getsockname(), "abstract": abstract.getsockname().decode()}
        paths = {name: str(path) for name, path in files.items()}
        file = model(REACHING.format(files=paths, sockets=sockets, driver=os.getpid()) + MEAN)

        def found(**options):
            gaitbench.submit(file, protocol, **options)
            printed = " ".join("".join(capfd.readouterr()).split())
            return json.JSONDecoder().raw_decode(printed.partition("found ")[2])[0]

        assert found(sandbox=True) == []
        assert found(workers=0) == [*files, *sockets, "variable", "driver"]


def test_it_changes_nothing_outside_and_has_no_rights(model, protocol, capfd, monkeypatch):
    file = model(f"""
import ctypes, socket, sys, gaitbench
assert os.getuid() and "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
assert not os.path.exists("/tmp/left"), "The scratch folder is not new"
for path in ("/tmp/left", "beside.txt", __file__):
    open(path, "w").close()
for folder in ("/", "/dev", "/sandbox/files", np.__path__[0], gaitbench.__path__[0]):
    assert os.statvfs(folder).f_flag & os.ST_RDONLY, folder
checkout = pathlib.Path(gaitbench.__file__).parents[2]
assert not (checkout / "pyproject.toml").exists() and not (checkout / "tests").exists()
assert ctypes.CDLL(None).unshare(0x10000000) == -1, "It made a user namespace"
assert ctypes.CDLL(None).memfd_create(b"uncounted", 0) == -1
assert ctypes.CDLL(None).open(b"/proc/1/mem", os.O_RDWR) == -1, "It can change its supervisor"
os.kill(1, 9)  # The sandbox's own first process.
print("\\x1b[2Jcleared")
{MEAN}""")
    code = file.read_text()
    gaitbench.submit(file, protocol, sandbox=True)
    # Even as root, start the second as an ordinary user would, in a user namespace.
    monkeypatch.setattr("gaitbench.harness.sandbox.bubblewrap.other_user", lambda: None)
    gaitbench.submit(file, protocol, sandbox=True)
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], code)
    printed = "".join(capfd.readouterr())
    assert "cleared" in printed
    assert "\x1b[2J" not in printed


def test_it_does_not_outlive_its_job(model, protocol):
    mark, during = uuid.uuid4().hex, []
    file = model(STAYING.format(mark=mark) + MEAN)
    gaitbench.submit(file, protocol, sandbox=True, on_result=lambda _: during.extend(marked(mark)))
    assert len(during) == 1
    assert marked(mark) == []


def test_it_does_not_outlive_a_driver_that_is_killed(model, protocol):
    mark = uuid.uuid4().hex
    file = model(STAYING.format(mark=mark) + "time.sleep(600)")
    command = [*COMMAND, "submit", file, "-p", protocol, "--sandbox"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        assert any("It has started" in line for line in driver.stderr)
        assert marked(mark)
        driver.send_signal(signal.SIGKILL)
    wait_until(lambda: not marked(mark))


@pytest.mark.parametrize("limit", OVER)
def test_it_does_not_exceed_a_limit(model, protocol, limit):
    limits, line = OVER[limit]
    error = failure(model(f"{MEAN}    def __init__(self): {line}"), protocol, **limits)
    assert failure_kind(error) == limit
    assert f"--sandbox-option {next(iter(limits))}=" in str(error)


@pytest.mark.parametrize(
    ("line", "kind", "text"),
    [
        ("return np.random.default_rng().random(4)", "preflight", "failed the preflight"),
        ("return np.load('/absent/weights.npy')", "model", "only the files in its own folder"),
        ("os.abort()", "model", "process ended (Aborted)"),
    ],
)
def test_failures_are_told_apart(model, protocol, line, kind, text):
    error = failure(
        model(f"\nclass Failing(Recognizer):\n  def embed(self, walk): {line}"), protocol
    )
    assert (failure_kind(error), text in str(error)) == (kind, True)
    assert "--workers 0" not in str(error)  # That would run it outside.


@pytest.mark.parametrize("is_installed", [False, True])
def test_with_no_sandbox_nothing_runs(model, protocol, tmp_path, monkeypatch, is_installed):
    monkeypatch.setenv("PATH", str(tmp_path))
    if is_installed:
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
        (tmp_path / "bwrap").chmod(0o755)
    error = failure(model(f"\nopen({str(tmp_path / 'mark')!r}, 'w'){MEAN}"), protocol)
    assert failure_kind(error) == "no sandbox"
    assert "apt install bubblewrap" in str(error)
    assert ("No permissions" in str(error)) == is_installed
    assert not (tmp_path / "mark").exists()


def test_labels_of_one_protocol_do_not_reach_the_test_of_another(model, protocol, tmp_path):
    file = model("""
    NOTES = pathlib.Path("/tmp/notes")

    class Remembering(Recognizer):
        def fit(self, train):
            with NOTES.open("a") as notes:
                notes.writelines(f"{walk.gei.sum()} {walk.target}\\n" for walk in train)

        def embed(self, walk):
            assert f"{walk.gei.sum()} " not in NOTES.read_text(), "It knows this walk's label"
            return walk.gei.sum(axis=1)
    """)
    scores = gaitbench.submit(file, str(tmp_path / "both.toml"), sandbox=True, quiet=True)
    assert scores["board"].nunique() == 2


def test_its_own_distances_learn_nothing_from_the_order():
    outputs = np.random.default_rng(0).random((50, 1, 4))
    assert np.array_equal(outputs[order(outputs)], outputs[::-1][order(outputs[::-1])])
    assert not np.array_equal(order(0 * outputs), order(0 * outputs))
