"""nginx on loopback, with the configuration that the manual gives."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "guides" / "team.md"
AROUND = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log off; {folders} {server} }}
"""


def nginx(folder, port, path, behind):
    """Pass the requests for a path on to the leaderboard at the address `behind`."""
    (location,) = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    location = location.replace("/gait/", path).replace("http://127.0.0.1:8501", behind)
    return nginx_server(folder, f"server {{ listen 127.0.0.1:{port}; {location} }}")


@contextmanager
def nginx_server(folder, block):
    """Run nginx with one `server` block."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program:
        pytest.skip("needs nginx")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(AROUND.format(folders=folders, server=block))
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            while not (folder / "nginx.pid").exists():  # It is written once the port is open.
                with pytest.raises(subprocess.TimeoutExpired):
                    server.wait(0.05)
            yield
        finally:
            server.terminate()
