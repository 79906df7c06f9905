import socket
import threading
from contextlib import suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from gaitbench.harness.observer import Observer
from gaitbench.harness.results.db.database import transaction, with_retries
from gaitbench.harness.results.db.tables import Attempt, Printed
from gaitbench.harness.results.mlflow import mirror, tracking_store
from gaitbench.harness.results.mlflow.mirror import Mirror, catch_up
from gaitbench.harness.results.mlflow.sync_state import claim_store, pending
from gaitbench.harness.results.mlflow.telemetry import QUIET
from gaitbench.harness.results.mlflow.tracking_store import store_name, tracking_uri
from tests.driving import wait_until
from tests.harness.results.samples import change, store


class Listener(Observer):
    def __init__(self):
        self.said = []
        self.say = self.said.append


def copiers():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] * ("mlflow.sync" in " ".join(child.cmdline()))
    return found


def settled():
    wait_until(lambda: not with_retries(lambda: pending(tracking_uri())), 300)


def names(mlflow):
    return sorted(run["run_name"] for run in mlflow.runs())


@pytest.fixture
def tripwires(mlflow, monkeypatch):
    """Stands before the server. After a request that ends in a key, its value is called, once."""
    wires = {}

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with suppress(OSError):
                onward = HTTPConnection("127.0.0.1", mlflow.port)
                onward.request(self.command, self.path, body, dict(self.headers))
                response = onward.getresponse()
                answer = response.read()
                wires.pop(self.path.rpartition("/")[2], lambda: None)()
                self.send_response_only(response.status)
                self.end_headers()
                self.wfile.write(answer)

        do_GET = do_POST = do_PUT = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{relay.server_port}")
        yield wires
        relay.shutdown()


def test_kills_in_the_middle_leave_one_whole_run_for_each_result(mlflow, tripwires, postgres):
    def restart():
        mlflow.kill()
        mlflow.start()

    kills = {"killed with a run begun": "create", "killed with a run finished": "update"}
    for name, request in kills.items():
        tripwires[request] = lambda: copiers()[0].kill()
        with Mirror(Observer()) as copying:  # At its end, it starts a new process.
            store(name)
            wait_until(lambda: not tripwires and not copiers(), 300)
        assert copying.caught_up
    faults = {
        "database killed with a run finished": ("update", postgres.restart),
        "server killed with a run half written": ("result.json", restart),
    }
    with Mirror(Observer()) as copying:
        store("no fault")
        settled()
        for name, (request, fault) in faults.items():
            tripwires[request] = fault
            store(name)
            settled()
            assert not tripwires
    assert copying.caught_up
    assert names(mlflow) == sorted(["no fault", *kills, *faults])
    for run in mlflow.runs():
        assert (run["status"], run["metrics"]["rank1"]) == ("FINISHED", pytest.approx(7 / 12))
        assert mlflow.artifacts(run).keys() == {"result.json", "source/model.py"}
    assert not copiers()


def test_a_run_follows_its_result_and_its_output(mlflow, either_database):
    with transaction(write=True) as session:
        session.add(Attempt(id="a", batch="b", name="", command="", host="", state="running"))
        session.flush()
        session.add(Printed(attempt_id="a", place=0, text="from s3://me:hu"))
    name = f"followed in {either_database}"
    result = store(name)
    change(result, attempt_id="a")
    with Mirror(Observer()):
        settled()
        (run,) = mlflow.runs()
        with transaction(write=True) as session:
            session.add(Printed(attempt_id="a", place=1, text="sh@bucket\n"))
            session.get_one(Attempt, "a").state = "done"
        settled()
        assert mlflow.artifacts(run)["output.txt"] == b"from s3://me:***@bucket\n"

        change(result, withdrawn=True)
        settled()
        assert not mlflow.runs()
        change(result, withdrawn=False)
        settled()
        assert [again["run_id"] for again in mlflow.runs()] == [run["run_id"]]

        store(name, hits=9)
    assert sorted(12 * run["metrics"]["rank1"] for run in mlflow.runs()) == pytest.approx([7, 9])


def test_two_installations_that_write_one_result_at_once_leave_one_run(
    mlflow, tripwires, monkeypatch, tmp_path
):
    def overtake():
        with monkeypatch.context() as patch:
            patch.setenv("GAITBENCH_HOME", str(tmp_path / "colleague"))
            store("raced")
            catch_up(Observer())

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "120")
    tripwires["log-batch"] = overtake
    store("raced")
    assert catch_up(Observer())
    assert [run["run_name"] for run in mlflow.runs("ALL")].count("raced") == 2
    assert [(run["run_name"], run["status"]) for run in mlflow.runs()] == [("raced", "FINISHED")]


def test_a_colleagues_run_with_other_scores_is_kept(mlflow, monkeypatch, tmp_path):
    for hits in (7, 9):
        monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / f"home-{hits}"))
        store("disputed", hits=hits)
        assert catch_up(Observer())
    assert names(mlflow) == ["disputed"] * 2


def test_a_run_leaves_a_long_backlog_and_steps_over_a_result_that_cannot_be_copied(
    mlflow, monkeypatch
):
    monkeypatch.setattr(mirror, "BACKLOG", 1)
    for name in ("oldest", "older", "old"):
        store(name)
    listener = Listener()
    with Mirror(listener):
        pass
    assert names(mlflow) == ["old"]
    assert "lacks 2 older" in listener.said[0]
    change(store("broken"), metrics={"rank1": [0.5]})
    assert not catch_up(listener)
    assert names(mlflow) == ["old", "older", "oldest"]


def test_whoever_finds_another_copying_neither_loads_mlflow_nor_waits(mlflow, either_database):
    with claim_store(tracking_uri()), Mirror(Observer()) as copying:
        store("left to the holder")
    assert copying.caught_up
    assert not mlflow.runs()


@pytest.mark.parametrize("listens", [False, True])
def test_a_server_that_is_down_is_not_waited_for(monkeypatch, listens):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "3600")  # To use MLflow would be to hang.
    listener = Listener()
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listens:
            mute.listen()
        uri = f"http://me:hu/sh@127.0.0.1:{mute.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        with Mirror(listener):
            store("a")
    assert not copiers()
    assert "me:***@127.0.0.1" in listener.said[0]
    assert "doesn't answer" in listener.said[0]


def test_a_server_that_freezes_during_a_run_is_left_and_caught_up_later(mlflow, tripwires):
    listener, thaw = Listener(), threading.Event()

    def freeze():
        tripwires["health"] = thaw.wait
        thaw.wait()

    tripwires["log-batch"] = freeze
    try:
        with Mirror(listener):
            store("frozen")
    finally:
        thaw.set()
    assert "doesn't answer" in listener.said[0]
    assert not copiers()
    assert catch_up(listener)
    assert [run["status"] for run in mlflow.runs()] == ["FINISHED"]


def test_homes_that_share_a_database_have_a_local_store_each(monkeypatch, tmp_path):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)
    from gaitbench.harness.results.mlflow import runs

    monkeypatch.setattr(runs, "MlflowClient", lambda _: None)
    found = set()
    for name in "ab":
        monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / name))
        (tracking_store.local_folder()).mkdir()
        (tracking_store.local_folder() / "mlflow.db").touch()
        runs.open_client(tracking_uri())
        found.add(store_name(tracking_uri()))
    assert len(found) == 2
    assert store_name("http://me:a@host:1/") == store_name("http://host:1")
