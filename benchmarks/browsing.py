"""A leaderboard on loopback, and a real browser to visit it with."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from playwright.sync_api import Browser, sync_playwright

PROXY_NAME = "lab.example"
"""The browser takes this name for loopback, so that a proxy there can have a name of its own."""


class Served(NamedTuple):
    address: str
    pid: int


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


@contextmanager
def serving(*options: str, environment: Mapping[str, str] | None = None) -> Iterator[Served]:
    port = free_port()
    words = [sys.executable, "-m", "gaitbench", "leaderboard", "--port", str(port), *options]
    with subprocess.Popen(words, env=environment, start_new_session=True) as server:
        try:
            while not _answers(port):
                if server.poll() is not None:
                    raise RuntimeError("The leaderboard did not start.")
                time.sleep(0.1)
            yield Served(f"http://127.0.0.1:{port}", server.pid)
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGINT)


def _answers(port: int) -> bool:
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            connection.sendall(b"GET /_stcore/health HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
            return connection.recv(64).startswith(b"HTTP")
    except OSError:
        return False


@contextmanager
def chromium() -> Iterator[Browser]:
    """Launch the system's Chromium, in which no name leads to another machine."""
    closed = f"--host-resolver-rules=MAP {PROXY_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[closed]
        )
        yield browser
        browser.close()
