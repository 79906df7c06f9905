"""A throwaway PostgreSQL server on loopback. A test module imports both fixtures by name."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg
import pytest

from tests.driving import wait_until

PASSWORD = "hush@hush/1"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def kill_family(process):
    """Kill a process of ours and all below it at once, as a power cut would."""
    with suppress(psutil.NoSuchProcess):
        process.suspend()  # So that it starts no more.
        family = [process, *process.children(recursive=True)]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        wait_until(lambda: all(map(_is_dead, family)))
    process.wait()


def _is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _binaries():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=0
    )
    if not found:
        pytest.skip("needs PostgreSQL's server: initdb is not on PATH or in /usr/lib/postgresql")
    return Path(found).resolve().parent


class Postgres:
    """`kill` and `start` may be called any number of times. The port and the data stay."""

    def __init__(self):
        self._binaries, self.port, self._process = _binaries(), free_port(), None
        # Not under pytest's folder, which only its owner may enter.
        self._folder = Path(tempfile.mkdtemp(prefix="gaitbench-postgres-"))
        self._as = {"cwd": self._folder, "env": {"LC_ALL": "C"}}
        (self._folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self._as |= {"user": "postgres", "group": "postgres", "extra_groups": []}
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, "postgres")
        options = ["-U", "team", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N"]
        subprocess.run(
            [self._binaries / "initdb", *options, "data"],
            check=True,
            stdout=subprocess.DEVNULL,
            **self._as,
        )

    def url(self, database):
        return f"postgresql://team:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """Return the URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        """Start it unless it is running, and wait until it answers."""
        if self._process:
            return
        # A killed process loses nothing that it has written, so fsync would only cost time.
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"]
        settings += ["shared_buffers=16MB", "dynamic_shared_memory_type=mmap"]
        words = [self._binaries / "postgres", "-D", "data", "-p", str(self.port)]
        with (self._folder / "log").open("a") as log:
            self._process = psutil.Popen(
                [*words, *(f"--{setting}" for setting in settings)], stderr=log, **self._as
            )
        wait_until(self._answers)

    def kill(self):
        if self._process:
            kill_family(self._process)
            self._process = None

    def restart(self):
        self.kill()
        self.start()

    def close(self):
        self.start()  # Only a server that is shut down frees its shared memory.
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        shutil.rmtree(self._folder)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True
        return False


@pytest.fixture(scope="module")
def postgres_server():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def postgres(postgres_server, monkeypatch):
    """The running server. GAITBENCH_DATABASE_URL names an empty database on it."""
    postgres_server.start()
    monkeypatch.setenv("GAITBENCH_DATABASE_URL", postgres_server.new_database())
    return postgres_server
