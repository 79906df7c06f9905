import os
import shutil
import socket
from contextlib import contextmanager

import pytest

from benchmarks.browsing import PROXY_NAME, chromium, serving
from tests.leaderboard.filling import fill, hold_competition
from tests.leaderboard.made_up import store_marked_boards


@contextmanager
def using(home):
    """Use a home, with an MLflow address at a port of ours where nothing answers."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{unused.getsockname()[1]}")
        patch.setenv("GAITBENCH_HOME", str(home))
        patch.delenv("GAITBENCH_DATABASE_URL", raising=False)
        yield


@pytest.fixture(scope="package")
def filled_once(tmp_path_factory, small_walkers):
    folder = tmp_path_factory.mktemp("filled")
    shutil.copytree(small_walkers, folder / "home")
    with using(folder / "home"):
        fill(folder)
    return folder


@pytest.fixture
def filled(filled_once, home, no_mlflow):
    """The test's home holds the results. Returns the folder of their submissions."""
    shutil.copytree(filled_once / "home", home, dirs_exist_ok=True)
    return filled_once


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A tab that fails its test if a page throws, or asks another host for anything."""
    context = browser.new_context(viewport={"width": 1366, "height": 900})
    context.set_default_timeout(60_000)
    asked, thrown = [], []
    context.on("request", lambda request: asked.append(request.url))
    tab = context.new_page()
    tab.on("websocket", lambda socket: asked.append(socket.url))
    tab.on("pageerror", thrown.append)
    yield tab
    context.close()
    hosts = (f"{kind}://{host}:" for kind in ("http", "ws") for host in ("127.0.0.1", PROXY_NAME))
    own = (*hosts, "data:", "blob:")
    assert asked
    assert [
        url for url in asked if not url.startswith(own) or "/planted" in url.split("?")[0]
    ] == []
    assert not thrown


@pytest.fixture(scope="module")
def server(browser, filled_once, tmp_path_factory):
    home = tmp_path_factory.mktemp("served") / "home"
    shutil.copytree(filled_once / "home", home)
    with using(home):
        hold_competition(home.parent)
        store_marked_boards()
        environment = dict(os.environ)
    with serving(environment=environment) as served:
        yield served.address, home


@pytest.fixture
def address(server, monkeypatch, no_mlflow):
    """The address of a leaderboard, whose home is the test's."""
    monkeypatch.setenv("GAITBENCH_HOME", str(server[1]))
    return server[0]
