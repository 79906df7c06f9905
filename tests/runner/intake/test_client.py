"""The entrant's client, against a scripted server on loopback."""

import io
import json
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.cli import app
from gaitbench.runner.intake.client import entries
from tests.driving import MEAN, submit

TOKEN = "gb_7Qk2xVn9Lw4Rt8Zp3Hs6Jd1Fy5Mc0Ba"
RULES = {"format": 1, "protocols": ["lab/all"], "competition": None, "per_day": 5, "total": None}
RULES |= {"accepts": [".py", ".zip", ".csv"], "upload_bytes": 10**6, "deadline": None}
RULES |= {"seconds": 60, "leaderboard": None}
SCORE = {"protocol": "lab/all", "entry": "1" * 8, "metric": "rank1", "percent": True}
SCORE |= {"value": 0.171, "low": 0.081, "high": 0.299}


def status(state, **more):
    known = {"id": "e1", "name": "mine", "file": "mine.zip", "created": "2027-01-01T00:00:00Z"}
    blank = {"ahead": None, "counted": True, "error": None, "message": None, "scores": []}
    return known | blank | {"state": state} | more


class Handler(BaseHTTPRequestHandler):
    """Gives each path's answers in turn, and then the last one again. A number is a status."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        address = urlsplit(self.path)
        self.server.tokens.append(self.headers.get("Authorization"))
        if body:
            self.server.uploads.append((dict(parse_qsl(address.query)), body))
        answers = self.server.answers.get(address.path, [404])
        answer = answers.pop(0) if answers[1:] else answers[0]
        self.send_response(answer if isinstance(answer, int) else 200)
        self.send_header("Location", self.server.elsewhere)
        self.end_headers()
        self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer)).encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@contextmanager
def scripted():
    team = {"team": "Osaka", "left_today": 4, "left": None, "refusal": None}
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.elsewhere = f"http://127.0.0.1:{server.server_port}", ""
        server.tokens, server.uploads = [], []
        server.answers = {
            "/api/intake": [RULES],
            "/api/team": [team | {"entries": [status("done", scores=[SCORE])]}],
            "/api/entries": [status("waiting")],
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("GAITBENCH_TOKEN", TOKEN)
    monkeypatch.setattr(entries, "FIRST_PAUSE", 0)
    with scripted() as running:
        yield running


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def sent(server, file, **options):
    """Return the query and the files of an upload."""
    gaitbench.send_entry(file, server.url, wait=False, **options)
    query, body = server.uploads[-1]
    return query, zipfile.ZipFile(io.BytesIO(body))


def test_it_sends_what_the_model_names_and_nothing_private(server, tmp_path, capsys, monkeypatch):
    code = """
import sys, numpy, helper
from pathlib import Path
HERE = Path(__file__).parent
sys.path.insert(0, str(HERE / "repo"))
from net.blocks import Block
NAMED = ["w.bin", "notes.md", ".env", "token.pickle", "../outside.bin", "link.bin"]
MORE = ["data", "who.csv", "home/walk.bin"]
open(HERE / "log.json", "w")
class Mine:
    files = ["vocabulary"]
if __name__ == "__main__":
    import training
    open("labels.json")
"""
    needed = {
        "mine.py": code,
        "helper.py": "open('configs/a.yaml')",
        "configs/a.yaml": "start: b.pt\n",
    }
    needed |= {"repo/net/__init__.py": "", "repo/net/blocks.py": "from . import layers"}
    needed |= {"repo/net/layers.py": "", "w.bin": "\0", "b.pt": "\0", "vocabulary/words": "one"}
    others = ["notes.md", ".env", "token.pickle", "../outside.bin", "log.json", "labels.json"]
    others += [
        "who.csv",
        "training.py",
        "repo/net/unused.py",
        "data/1.png",
        "vocabulary/.git/config",
    ]
    project = tmp_path / "project"
    write(project, needed | dict.fromkeys(others, "words\n") | {"token.pickle": "\0"})
    write(tmp_path, {"runs/best.pt": "\0"})
    (project / "link.bin").symlink_to(tmp_path / "runs/best.pt")
    write(project, {"home/walk.bin": "\0"})
    monkeypatch.setenv("GAITBENCH_HOME", str(project / "home"))
    monkeypatch.chdir(tmp_path)

    query, archive = sent(server, "project/mine.py", parameters={"start": "runs/best.pt", "n": 2})
    assert sorted(archive.namelist()) == sorted([*needed, "sent-inputs/0/best.pt"])
    assert json.loads(query.pop("parameters")) == {"start": "sent-inputs/0/best.pt", "n": 2}
    assert query == {"file": "mine.zip", "main": "mine.py"}
    shown, _, left_out = capsys.readouterr().err.partition("Not sent")
    assert all(name in shown for name in needed)
    assert all(
        name in left_out for name in ("notes.md", ".env", "outside.bin", "link.bin", "/data,")
    )


def test_a_package_and_a_folder_of_weights_work_where_they_arrive(server, walkers, tmp_path):
    code = f"from gaitbench import *\nfrom .. import parts\n{MEAN}"
    code += "    def fit(self, train): self.count = len(train) * parts.N\n"
    files = {"lab/__init__.py": "", "lab/parts.py": "N = 2", "lab/models/__init__.py": ""}
    write(tmp_path, files | {"lab/models/mine.py": code})
    expected = submit(file := tmp_path / "lab/models/mine.py")["value"]
    gaitbench.weights("MeanSilhouette", tmp_path / "trained")
    write(tmp_path, {"trained/notes.txt": "private"})
    query, archive = sent(server, file, weights=tmp_path / "trained", public_source=True)
    assert not [name for name in archive.namelist() if "notes" in name]
    assert query["public_source"] == "true"
    archive.extractall(there := tmp_path / "there")
    assert submit(there / query["main"], weights=there / query["weights"])["value"].equals(expected)


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"helper.py": "\nWANDB_API_KEY = 'c9f2k1m8x7q4z6'"}, {}, "line 2 of helper.py holds"),
        ({"a.yaml": "password: hunter2-9"}, {}, "line 1 of a.yaml holds"),
        ({"helper.py": f"# {TOKEN}"}, {}, "holds a secret"),
        ({}, {"parameters": {"hf_token": "k1m8x7q4z6c9f2"}}, "hf_token holds a secret"),
        ({}, {"parameters": {"size": (64, 44)}}, "size can't be sent"),
        ({"w.bin": "\0" * 2 * 10**6}, {}, "largest file is w.bin"),
        ({}, {"confirm": lambda: False}, "Nothing was sent"),
    ],
)
def test_a_secret_or_an_unsendable_entry_stays_here(server, tmp_path, files, options, message):
    write(tmp_path, {"mine.py": "import helper\n'a.yaml', 'w.bin'"} | files)
    with pytest.raises(GaitbenchError, match=message):
        gaitbench.send_entry(tmp_path / "mine.py", server.url, **options)
    assert not server.uploads


def test_a_csv_and_a_zip_go_as_they_are_unless_the_zip_has_a_hidden_file(server, tmp_path):
    write(tmp_path, {"ours.csv": "probe,gallery\n"})
    gaitbench.send_entry(tmp_path / "ours.csv", server.url, wait=False)
    assert server.uploads == [({"file": "ours.csv"}, b"probe,gallery\n")]
    with pytest.raises(GaitbenchError, match="scored as it is"):
        gaitbench.send_entry(tmp_path / "ours.csv", server.url, parameters={"a": 1})
    with zipfile.ZipFile(own := tmp_path / "own.zip", "w") as archive:
        archive.writestr("model.py", "")
    assert sent(server, own)[1].namelist() == ["model.py"]
    with zipfile.ZipFile(own, "a") as archive:
        archive.writestr(".git/config", "")
    with pytest.raises(GaitbenchError, match=r"\.git/config is hidden"):
        sent(server, own)


@pytest.mark.parametrize(
    "url",
    [
        "http://lab.invalid",
        "http://127.0.0.1.lab.invalid",
        "http://127.0.0.1@lab.invalid",
        "https://me:hunter2@lab.invalid",
        "https://lab.invalid/?token=hunter2",
        "https://lab.invalid:99999",
        "file:///nothing",
    ],
)
def test_an_unsafe_address_is_refused_before_any_request(url, monkeypatch):
    monkeypatch.setattr("urllib.request.build_opener", lambda *_: pytest.fail("It connected."))
    with pytest.raises(GaitbenchError, match="address") as refused:
        gaitbench.sent_entries(url, token=TOKEN)
    assert "hunter2" not in str(refused.value)


def test_the_token_follows_no_redirect_and_reaches_no_proxy(server, monkeypatch, home):
    with scripted() as other:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert gaitbench.sent_entries(server.url)["team"] == "Osaka"
        assert server.tokens[-1] == f"Bearer {TOKEN}"
        server.answers["/api/team"], server.elsewhere = [302], f"{other.url}/api/team"
        with pytest.raises(GaitbenchError, match="a redirect"):
            gaitbench.sent_entries(server.url)
        assert other.tokens == []
    assert not [path for path in home.rglob("*") if path.is_file()]


def test_it_follows_the_queue_and_the_log_through_a_restart(server, capsys):
    hostile = "\x1b]0;title\x07\x1b[2J\x9b2J[bold]"
    states = [status("waiting", ahead=2), status("waiting", ahead=0), *[status("trial")] * 2]
    states += [503, status("running"), status("done", name=hostile, scores=[SCORE])]
    server.answers["/api/entries/e1"] = states
    server.answers["/api/entries/e1/log"] = ["one\ntw", "one\ntwo\n", f"one\ntwo\n{hostile}end"]
    app(["entries", server.url, "e1"], standalone_mode=False)
    out, err = capsys.readouterr()
    assert [line.split(". ")[0] for line in err.splitlines()] == [
        *("It waits behind 2 entries.", "It is next in the queue.", "one"),
        *("It is being tried on the synthetic walkers.", "two", "The intake doesn't answer"),
        *("]0;title2J[bold]end", "It is being scored on the real data"),
    ]
    assert "lab/all  rank1  17.1% [8.1%, 29.9%]" in out
    assert (out + err).replace("\n", "").isprintable()
    app(["entries", server.url], standalone_mode=False)
    assert "17.1%" in capsys.readouterr().out


def test_a_failed_entry_is_an_error_with_its_json(server, capsys):
    failed = status("failed", error="model", message="The model failed.")
    server.answers |= {"/api/entries/e1": [failed], "/api/entries/e1/log": [""]}
    with pytest.raises(GaitbenchError, match=r"The model failed\. It counts"):
        app(["submit", "gei", "--to", server.url, "--json"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out) == failed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--to URL -p lab/all --seeds 1", "Leave out --protocol and --seeds"),
        ("--to URL --workers 0", "Leave out --workers"),
        ("--public-source", "Give --to URL"),
    ],
)
def test_an_option_with_no_effect_is_refused(words, message):
    with pytest.raises(GaitbenchError, match=message):
        app(["submit", "gei", *words.split()], standalone_mode=False)
