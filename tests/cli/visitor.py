"""Starts one of gaitbench's servers, uses it as a browser would, and presses Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
import urllib.request

from streamlit.proto.BackMsg_pb2 import BackMsg
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

ADDRESS = "127.0.0.1:8600"


def get(path):
    for _ in range(600):
        try:
            return urllib.request.urlopen(f"http://{ADDRESS}{path}", timeout=30).read()
        except OSError:
            time.sleep(0.2)
    raise TimeoutError(path)


def visit_leaderboard():
    get("/_stcore/health")
    stream = f"ws://{ADDRESS}/_stcore/stream"
    with connect(stream, origin=f"http://{ADDRESS}", max_size=None) as page:
        request = BackMsg()
        request.rerun_script.SetInParent()
        page.send(request.SerializeToString())
        while b"Cite this board" not in page.recv(timeout=60):
            pass
    try:
        connect(stream, origin="http://elsewhere.example")
    except InvalidStatus:
        return
    raise AssertionError("A page from another origin was let in.")


def visit_mlflow():
    assert b"walkers/per-view" in get("/ajax-api/2.0/mlflow/experiments/search?max_results=9")


command = [sys.executable, "-m", "gaitbench", sys.argv[1], "--port", "8600"]
with subprocess.Popen(command, start_new_session=True) as server:
    try:
        {"leaderboard": visit_leaderboard, "mlflow": visit_mlflow}[sys.argv[1]]()
    finally:
        os.killpg(server.pid, signal.SIGINT)
sys.exit(server.returncode)
