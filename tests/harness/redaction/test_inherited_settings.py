"""Settings that are meant for other programs don't open ours to anyone."""

import os
import urllib.request

import pytest

import gaitbench
from benchmarks.browsing import serving
from tests.driving import run

ASK = """
import sys, ray
from ray._raylet import GcsClient
GcsClient(address=sys.argv[1]).get_all_node_info(timeout=20)
"""


def test_the_private_ray_has_a_token_whatever_is_inherited(walkers, model, tmp_path):
    file = model(f"""
        import subprocess, sys, ray
        def ask(**settings):
            words = [sys.executable, "-c", {ASK!r}, ray.get_runtime_context().gcs_address]
            done = subprocess.run(words, env=os.environ | settings, capture_output=True, text=True)
            return done.stderr.strip().splitlines()[-1] if done.returncode else "answered"
        raise RuntimeError([ask(), ask(RAY_AUTH_MODE="disabled")])
        """)
    inherited = {"RAY_AUTH_MODE": "disabled", "RAY_START_HOOK": "a_cluster.hook"}
    done = run("submit", file, "--workers", 1, env=os.environ | inherited)
    assert "RuntimeError: ['answered', " in done.stderr
    assert "'answered']" not in done.stderr
    assert "auth" in done.stderr.partition("RuntimeError: ['answered', ")[2].lower()


def test_a_streamlit_config_does_not_let_other_pages_read_the_leaderboard(tmp_path, monkeypatch):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "config.toml").write_text(
        "[server]\nenableCORS = false\nenableXsrfProtection = false\n"
    )
    monkeypatch.chdir(tmp_path)
    with serving() as served, urllib.request.urlopen(f"{served.address}/_stcore/health") as reply:
        assert reply.headers["Access-Control-Allow-Origin"] != "*"


def test_mlflows_server_inherits_nothing_that_opens_it(monkeypatch):
    opening = {
        "MLFLOW_UVICORN_OPTS": "--host 0.0.0.0",
        "MLFLOW_SERVER_DISABLE_SECURITY_MIDDLEWARE": "true",
        "MLFLOW_SERVER_CORS_ALLOWED_ORIGINS": "*",
        "_MLFLOW_TESTING_TELEMETRY": "true",
    }
    for name, value in (opening | {"MLFLOW_S3_ENDPOINT_URL": "kept"}).items():
        monkeypatch.setenv(name, value)
    started = {}

    def start(_, env):
        started.update(env)
        raise InterruptedError

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setattr("gaitbench.harness.results.mlflow.mirror.catch_up", lambda _: True)
    monkeypatch.setattr("psutil.Popen", start)
    with pytest.raises(InterruptedError):
        gaitbench.serve_mlflow(port=0)
    assert not started.items() & opening.items()
    assert started["MLFLOW_S3_ENDPOINT_URL"] == "kept"
