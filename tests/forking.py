"""Running a command in a process that is forked after the libraries are imported. For Linux.

Those imports take two seconds, which is longer than most commands do. gaitbench itself is not
imported beforehand, so each command still has to import what it uses.
"""

import functools
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

LIBRARIES = (
    *("alembic.command", "cv2", "detect_secrets", "filelock", "loky", "numpy.random"),
    *("pandas", "psutil", "ray", "rich.progress", "scipy.special", "sqlmodel", "typer"),
)
READ_AT_IMPORT = ("PYTHON", "RAY_", "OMP_", "OPENBLAS_", "TMPDIR", "LANG", "LC_")
_starting = threading.Lock()


def run_forked(arguments, cwd, env, timeout):
    """Do what `subprocess.run` does for `python -m gaitbench ARGUMENTS`, with captured text."""
    settings = frozenset(pair for pair in env.items() if pair[0].startswith(READ_AT_IMPORT))
    with _starting:
        server = _server(settings, Path("/proc/thread-self/ns/net").readlink())
    request = json.dumps([arguments, str(Path(cwd).absolute()), dict(env), timeout]).encode()
    status, status_writer = os.pipe()
    with (
        open(status) as code,  # noqa: PTH123 (it is no path)
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as err,
    ):
        socket.send_fds(server, [request], [out.fileno(), err.fileno(), status_writer])
        os.close(status_writer)
        returncode = int(code.read())
        if returncode == -signal.SIGALRM:
            raise subprocess.TimeoutExpired(arguments, timeout)
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(arguments, returncode, out.read(), err.read())


@functools.cache
def _server(settings, network):
    """Start a server in this thread's `network` namespace. It ends when this process does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    left_out = (*READ_AT_IMPORT, "GAITBENCH_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(left_out)}
    with theirs:
        os.posix_spawn(
            sys.executable,
            [sys.executable, "-P", __file__],
            env | dict(settings),
            file_actions=[
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                (os.POSIX_SPAWN_DUP2, 1, 2),
            ],
        )
    return ours


def _serve():
    """Fork a process for each request. Only that process returns, with the request."""
    for name in LIBRARIES:
        with suppress(ImportError):  # Then the command meets the error itself.
            importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=0) as requests:
        while True:
            request, files, *_ = socket.recv_fds(requests, 2**20, 3)
            if not request:
                os._exit(0)
            if not os.fork():
                break
            for file in files:
                os.close(file)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    out, err, status = files
    if command := os.fork():
        os.write(status, b"%d" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
        os._exit(0)
    os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)  # The lowest free number is 0.
    os.dup2(out, 1)
    os.dup2(err, 2)
    for file in files:
        os.close(file)
    return json.loads(request)


def _run(arguments, cwd, env, timeout):
    signal.alarm(timeout)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    if generator := sys.modules.get("numpy.random"):
        generator.seed()
    sys.path.insert(0, cwd)
    sys.argv[1:] = arguments
    runpy.run_module("gaitbench", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _run(*_serve())
