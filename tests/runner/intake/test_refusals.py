"""What the intake refuses, and that a refusal leaves nothing behind and costs no entry."""

import hashlib
import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.db.tables import now
from gaitbench.harness.sandbox.probe import check_sandbox
from gaitbench.runner.intake import plan, queue, server, uploads
from tests.runner.intake.serving import Team, http_only, zipped

CODE = b"# No test here runs it.\n"


@pytest.fixture(autouse=True)
def no_sandbox_check(walkers, monkeypatch):
    monkeypatch.setattr(plan, "check_sandbox", lambda _: None)


def refusal(answer):
    return answer.status_code, answer.json()["error"]


def kept_files(home):
    return [path.name for path in (home / "intake").rglob("*") if path.is_file()]


def test_a_token_works_until_it_is_replaced_or_revoked(home):
    with http_only() as url:
        old, team = Team.new(url, "Osaka  Lab"), Team.new(url, "osaka lab")
        assert team.send(CODE).status_code == 201
        gaitbench.revoke_token("OSAKA LAB")
        stored = hashlib.sha256(old.token.encode()).hexdigest()
        for one in (old, team, Team(url, ""), Team(url, "gb_é"), Team(url, stored)):
            assert refusal(one.send(CODE)) == refusal(one.get("api/team")) == (401, "token")
        back = Team.new(url, "Osaka Lab")
        (entry,) = back.get("api/team").json()["entries"]
    assert (entry["state"], entry["error"], entry["counted"]) == ("failed", "revoked", False)
    assert gaitbench.list_teams().to_numpy().tolist() == [["Osaka Lab", False, 0]]
    database = (home / "results.db").read_bytes()
    assert hashlib.sha256(back.token.encode()).hexdigest().encode() in database
    assert not any(one.token[3:].encode() in database for one in (old, team, back))
    with pytest.raises(GaitbenchError, match="no team Kyoto"):
        gaitbench.revoke_token("Kyoto")


def test_a_team_sees_its_place_and_nothing_of_another_team():
    with http_only() as url:
        first, second = Team.new(url, "First"), Team.new(url, "Second")
        theirs, ours = first.send(CODE).json(), second.send(CODE).json()
        assert (theirs["ahead"], ours["ahead"]) == (0, 1)
        answers = [second.get(f"api/entries/{key}") for key in (theirs["id"], "0" * 12)]
        answers.append(second.get(f"api/entries/{theirs['id']}/log"))
        assert {(answer.status_code, answer.text) for answer in answers} == {(404, answers[1].text)}
        queue.set_state(theirs["id"], "done")
        assert second.get("api/team").json()["entries"] == [ours | {"ahead": 0}]
        assert "default-src 'self'" in second.get("").headers["Content-Security-Policy"]
        assert second.get("page/%2e%2e/server.py").status_code == 404


def test_the_limits_count_failed_real_runs_but_no_failed_trial(monkeypatch):
    with http_only(per_day=2, total=3) as url:
        team, other = Team.new(url, "Team"), Team.new(url, "Other")
        trial, real = (team.send(CODE).json()["id"] for _ in range(2))
        assert "today's entries: 2" in team.send(CODE).json()["message"]
        queue.set_state(trial, "failed", error="trial")
        queue.set_state(real, "running")
        queue.set_state(real, "failed", error="model")
        assert team.send(CODE).ok
        assert refusal(team.send(CODE)) == (429, "limit")
        assert other.send(CODE).ok

        monkeypatch.setattr(queue, "FAILED_TRIALS_A_DAY", 1)
        queue.set_state(other.send(CODE).json()["id"], "failed", error="trial")
        assert "before their real run" in other.send(CODE).json()["message"]

        monkeypatch.setattr(queue, "now", lambda: now() + timedelta(days=1))
        status = team.get("api/team").json()
        assert (status["left_today"], status["left"]) == (2, 1)
        assert team.send(CODE).ok
        assert "all its entries: 3" in team.send(CODE).json()["message"]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_of_two_uploads_that_race_for_the_last_slot_one_is_refused(
    database, request, home, monkeypatch
):
    if database == "postgres":
        request.getfixturevalue("postgres")
    both_received, both_counted = threading.Barrier(2, timeout=120), threading.Barrier(2)
    add, upload = queue.add_upload, queue.Upload.__init__

    def add_together(*arguments):
        both_received.wait()
        return add(*arguments)

    def wait_after_counting(*arguments, **fields):
        """Give the other request time to count the slots too. The lock must keep it out."""
        with pytest.raises(threading.BrokenBarrierError):
            both_counted.wait(0.5)
        upload(*arguments, **fields)

    with http_only(total=1) as url, ThreadPoolExecutor(2) as threads:
        team = Team.new(url, "Team")
        monkeypatch.setattr(queue, "add_upload", add_together)
        monkeypatch.setattr(queue.Upload, "__init__", wait_after_counting)
        answers = list(threads.map(team.send, [CODE, CODE]))
    assert sorted(answer.status_code for answer in answers) == [201, 429]
    assert len(gaitbench.list_uploads()) == kept_files(home).count("model.py") == 1


def test_a_late_entry_is_refused_even_if_it_started_in_time(home, monkeypatch):
    unpack = uploads._unpack

    def unpack_too_late(*arguments):
        monkeypatch.setattr(queue, "now", lambda: now() + timedelta(days=2))
        return unpack(*arguments)

    monkeypatch.setattr(uploads, "_unpack", unpack_too_late)
    with http_only(deadline=now() + timedelta(days=1)) as url:
        team = Team.new(url, "Team")
        assert refusal(team.send(CODE)) == refusal(team.send(CODE)) == (403, "closed")
    assert not kept_files(home)


@pytest.mark.parametrize(
    ("given", "utc"),
    [
        ("2020-01-31", "2020-01-31 23:59:59"),
        ("2020-01-31T12:00", "2020-01-31 12:00:00"),
        ("2020-01-31T12:00+09:00", "2020-01-31 03:00:00"),
    ],
)
def test_a_deadline_is_in_utc_unless_it_has_a_zone(given, utc):
    with http_only(deadline=given) as url:
        assert Team.new(url, "Team").send(CODE).json()["message"] == f"The deadline was {utc} UTC."


def unfinished_upload(team, size):
    """Send only the head of a request."""
    connection = http.client.HTTPConnection(team.url.removeprefix("http://"), timeout=120)
    headers = {"Authorization": f"Bearer {team.token}", "Content-Length": str(size)}
    connection.request("POST", "/api/entries?file=model.py", headers=headers)
    return connection


def test_an_oversized_upload_is_refused_before_it_arrives_or_is_unpacked(home):
    with http_only() as url:
        team = Team.new(url, "Team")
        connection = unfinished_upload(team, 10**12)
        assert "limit of 1 MB" in json.load(connection.getresponse())["message"]
        connection.close()
        assert refusal(team.send(iter([b"#" * 600_000] * 2))) == (413, "size")
        growing = zipped({"model.py": CODE, "weights": bytes(10**6)})
        many = zipped({f"{number}.py": "" for number in range(uploads.MOST_FILES + 1)})
        for content in (growing, many):
            assert refusal(team.send(content, "model.zip")) == (413, "size")
    with http_only(upload_mb=20) as url:
        team.url = url
        long_list = zipped({f"{number:9000}": "" for number in range(300)})
        assert refusal(team.send(long_list, "model.zip")) == (413, "size")
        assert "MiB of Python" in team.send(b"#" * (uploads.CODE_BYTES + 1)).text
    assert not kept_files(home)


def test_an_upload_that_stalls_is_dropped(home, monkeypatch):
    monkeypatch.setattr(server, "STALL_SECONDS", 0.1)
    with http_only() as url:
        connection = unfinished_upload(Team.new(url, "Team"), 100)
        assert "stopped arriving" in json.load(connection.getresponse())["message"]
        connection.close()
    assert not kept_files(home)


def test_a_malformed_upload_is_refused_with_its_cause(home, tmp_path):
    whole, outside = zipped({"a.py": CODE * 50}), str(tmp_path / "outside.py")
    cases = [
        ("only a .py or .zip", b"a,b", {"file": "sent.csv"}),
        ("only a .py or .zip", CODE, {"file": ""}),
        ("empty", b"", {}),
        ("names of 1 to 100", CODE, {"name": "\x1b[2J"}),
        ("names of 1 to 100", CODE, {"file": "a" * 100 + ".py"}),
        ("only a zip", CODE, {"weights": "trained"}),
        *(
            ("JSON object", CODE, {"parameters": text})
            for text in ("[1]", "{", '{"a b": 1}', '{"a": NaN}', '{"a": "\\ud800"}', "[" * 3000)
        ),
        *(
            (cause, content, {"file": "sent.zip"} | query)
            for cause, content, query in [
                ("not a zip", CODE, {}),
                ("not a zip", whole[:-30], {}),
                ("refused", whole[:36] + bytes(8) + whole[44:], {}),
                ("no Python file", zipped({"a.txt": ""}), {}),
                ("no Python file 'b.py'", whole, {"main": "b.py"}),
                ("no Python file", whole, {"main": outside}),
                ("no folder '..'", whole, {"weights": ".."}),
                ("several Python files", zipped({"a.py": "", "b.py": ""}), {}),
                ("paths clash", zipped({"a.py": "", "a.py/b": ""}), {}),
                ("too long", zipped({"a.py": "", "b" * 300: ""}), {}),
                *(
                    ("no plain relative path", zipped({"a.py": "", name: ""}), {})
                    for name in (outside, "../a.py", "a\\..\\..\\b", "a\nb", "a/" * 40 + "b")
                ),
            ]
        ),
    ]
    with http_only() as url:
        team = Team.new(url, "Team")
        for cause, content, query in cases:
            answer = team.send(content, **query)
            assert refusal(answer) == (400, "malformed"), cause
            assert cause in answer.json()["message"]
    assert gaitbench.list_uploads().empty
    assert not kept_files(home)
    assert str(home).encode() not in team.heard
    assert not (tmp_path / "outside.py").exists()


@pytest.mark.parametrize(
    ("names", "main"),
    [
        (["a.py", "lib/b.py", "w.pt"], "a.py"),
        (["top/a.py", "top/lib/b.py", "__MACOSX/._a.py"], "top/a.py"),
        (["a.py", "sent.py", "model.py"], "sent.py"),
        (["top\\a.py", "top\\model.py"], "top/model.py"),
    ],
)
def test_the_main_file_of_a_zip_is_found(names, main):
    with http_only() as url:
        Team.new(url, "Team").send(zipped(dict.fromkeys(names, "")), "sent.zip")
    assert queue.pending_uploads()[0].job["main"] == main


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"protocols": []}, "either -p or --competition"),
        ({"competition": "cup"}, "either -p or --competition"),
        ({"protocols": [], "competition": "cup"}, "no key of a competition named cup"),
        ({"protocols": ["casia-b/lt"]}, "casia-b"),
        ({"deadline": "Friday"}, "can't be Friday"),
        ({"upload_mb": 0}, "over 0"),
    ],
)
def test_the_owner_s_mistakes_stop_the_start(options, cause):
    with pytest.raises(GaitbenchError, match=cause):
        gaitbench.start_intake(**{"protocols": "walkers/per-view"} | options)


def test_no_intake_for_code_starts_without_a_sandbox(monkeypatch, tmp_path):
    monkeypatch.setattr(plan, "check_sandbox", check_sandbox)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GaitbenchError, match="bubblewrap"):
        gaitbench.start_intake("walkers/per-view")
