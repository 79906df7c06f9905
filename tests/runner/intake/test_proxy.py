"""The intake behind nginx with TLS, set up as the manual says."""

import re
import subprocess
from pathlib import Path

import pytest

import gaitbench
from gaitbench.runner.intake import plan
from tests.leaderboard.proxy import nginx_server
from tests.postgres import free_port
from tests.runner.intake.serving import Team, http_only

MANUAL = Path(__file__).parents[3] / "docs" / "guides" / "intake.md"


def test_the_manual_s_proxy_passes_a_large_upload_and_a_refusal(walkers, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "check_sandbox", lambda _: None)
    port, certificate = free_port(), tmp_path / "lab.crt"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout lab.key -out lab.crt"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    (server,) = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    server = server.replace("443", f"127.0.0.1:{port}").replace("/etc/ssl/lab", f"{tmp_path}/lab")
    server = server.replace("127.0.0.1:8501", f"127.0.0.1:{free_port()}")
    with (
        http_only(upload_mb=3) as url,
        nginx_server(tmp_path, server.replace("http://127.0.0.1:8600", url)),
    ):
        token = Team.new(url, "Team").token
        team = Team(f"https://127.0.0.1:{port}/submit", token, verify=str(certificate))
        assert "<form" in team.get("").text
        assert team.send(b"#" * 2_000_000).status_code == 201  # nginx's default limit is 1 MiB.
        assert team.send(b"#" * 4_000_000).json()["error"] == "size"
        with pytest.raises(gaitbench.GaitbenchError, match="CERTIFICATE_VERIFY_FAILED"):
            gaitbench.sent_entries(team.url, token=token)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert gaitbench.send_entry("gei", f"{team.url}/", token=token, wait=False)["ahead"] == 1
