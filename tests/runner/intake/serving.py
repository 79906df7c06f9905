"""An intake on loopback, and a team's requests to it."""

import io
import shutil
import zipfile
from contextlib import contextmanager, suppress

import psutil
import requests

import gaitbench
from gaitbench.harness.home import home
from gaitbench.harness.observer import Observer
from gaitbench.runner.intake import plan, start
from gaitbench.runner.results.servers import listening
from tests.driving import COMMAND, wait_until
from tests.postgres import free_port, kill_family

DEFAULTS = {
    **dict.fromkeys(["competition", "per_day", "total", "deadline"]),
    **{"code": False, "train_on": [], "upload_mb": 1},
}


def use_for_trials(walkers_home):
    """Give the intake some walkers that exist, so that it generates none."""
    shutil.copytree(walkers_home / "data", home() / "intake" / "trial" / "data")


@contextmanager
def http_only(protocols=("walkers/per-view",), **options):
    """Yield the address of a server in this process. Nothing runs its queue."""
    options = DEFAULTS | {"sandbox": gaitbench.Sandbox()} | options
    intake = plan.plan_intake(protocols, Observer(), **options)
    with listening("127.0.0.1", 0) as listener, start.http_server(intake, listener, Observer()):
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def intake_command(*options, port=None):
    """Yield the address and the process of `gaitbench intake start`. It has no leaderboard."""
    port = port or free_port()
    words = ["intake", "start", "--port", port, "--leaderboard-port", 0, *options]
    url, server = f"http://127.0.0.1:{port}", psutil.Popen([*COMMAND, *map(str, words)])

    def answers():
        assert server.poll() is None
        with suppress(requests.ConnectionError):
            return Team(url, "").get("api/intake").ok

    try:
        wait_until(answers)
        yield url, server
    finally:
        kill_family(server)


class Team:
    """Makes a team's requests. `heard` has every byte of the answers."""

    def __init__(self, url, token, verify=True):
        self.url, self.token, self.heard, self._verify = url, token, b"", verify

    @classmethod
    def new(cls, url, name):
        return cls(url, gaitbench.make_token(name))

    def get(self, path):
        return self._request("GET", path)

    def send(self, content, file="model.py", **query):
        return self._request("POST", "api/entries", data=content, params={"file": file} | query)

    def entry(self, key):
        return self.get(f"api/entries/{key}").json()

    def _request(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False  # No proxy.
            session.headers["Authorization"] = f"Bearer {self.token}"
            answer = session.request(
                method, f"{self.url}/{path}", verify=self._verify, timeout=120, **options
            )
        self.heard += repr(answer.headers).encode() + answer.content
        return answer


def zipped(files):
    """Return the bytes of a zip that holds some texts, by their paths."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
