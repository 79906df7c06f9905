"""Running entries: their scores, what stays private, and what survives a kill."""

import gzip
import shutil
import zipfile

import psutil
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.attempts import load_attempts
from gaitbench.harness.results.entries import load_entries
from gaitbench.protocols.protocol import one_protocol
from gaitbench.runner.intake import job, plan, start
from gaitbench.runner.intake.messages import FAILURES
from gaitbench.runner.intake.publish import team_submission
from gaitbench.runner.intake.queue import pending_uploads
from gaitbench.runner.intake.settings import upload_folder
from tests.driving import strays, submit, wait_until
from tests.runner.intake.serving import Team, http_only, intake_command, zipped

CHATTY = '''
import os, sys, time, warnings
from gaitbench import Recognizer

class Chatty(Recognizer):
    """Its secret recipe. On the real data, it says what it saw in every way that it can."""

    def __init__(self, ending="score"):
        self.ending = ending

    def fit(self, train):
        if len(train) < 200:
            return print("Hello from the trial.")
        seen = f"saw{len(train)}walks"
        print(seen), print(seen, file=sys.stderr), os.write(1, seen.encode()), warnings.warn(seen)
        train.report(**{seen: 1.0})
        type(self).name = type(self).paper = seen
        type(self).trained_on = [seen]
        (train.folder / f"{seen}.txt").write_text(seen)
        if self.ending == "raise":
            raise type(seen, (Exception,), {})(seen)
        time.sleep({"slow": 5, "hang": 600}.get(self.ending, 0))

    def embed(self, walk):
        return walk.silhouettes.mean(axis=0).ravel()
'''
BROKEN_TRACKER = """
from gaitbench import Tracker

class Broken(Tracker):
    def track(self, clip):
        raise ValueError("A mistake in track")
"""
SEEN, PRIVATE = b"saw270walks", b"secret recipe"


@pytest.fixture(autouse=True)
def owner(lab, monkeypatch):
    monkeypatch.setattr(plan, "check_sandbox", lambda _: None)  # The jobs try it anyway.


def scored(team, content=CHATTY, **query):
    """Send an entry and run its job in this process."""
    key = team.send(content, **query).json()["id"]
    job.run_job(key)
    return team.entry(key)


def all_bytes(*paths):
    """Return the names and contents of some files and folders, with archives unpacked."""
    found = b""
    for file in (file for path in paths for file in (path, *path.rglob("*")) if file.is_file()):
        found += file.name.encode() + file.read_bytes()
        if file.suffix == ".zip":
            with zipfile.ZipFile(file) as archive:
                found += b"".join(map(archive.read, archive.namelist()))
        elif file.suffix == ".gz":
            found += gzip.decompress(file.read_bytes())
    return found


def published(home, folder):
    """Return all that leaves the lab, and all in the home that a page could read."""
    gaitbench.export_results(folder / "results.zip")
    gaitbench.export(folder / "site", site=True)
    gaitbench.export(folder / "paper")
    kept = [path for path in home.iterdir() if path.name not in ("intake", "data")]
    return all_bytes(folder / "results.zip", folder / "site", folder / "paper", *kept)


def test_only_rounded_scores_come_out_of_a_real_run(home, tmp_path, capfd, monkeypatch):
    with http_only() as url:
        team = Team.new(url, "Osaka")
        failed = scored(team, parameters='{"ending": "raise"}')
        done = scored(team, zipped({"top/chatty.py": CHATTY}), file="mine.zip")
        for entry in (failed, done):
            log = team.get(f"api/entries/{entry['id']}/log").text
            assert "Hello from the trial." in log
            assert "The trial has passed." in log
        assert team.get("api/team").json()["entries"] == [done, failed]
    assert capfd.readouterr().err.encode().count(SEEN) > 4  # The owner's log does have it.
    assert (failed["message"], failed["counted"]) == (FAILURES["model"], True)
    public = published(home, tmp_path)
    for private in (SEEN, PRIVATE, str(home).encode()):
        assert private not in public
    assert b"chatty" not in all_bytes(tmp_path / "results.zip", tmp_path / "site")
    assert SEEN not in team.heard
    assert str(home).encode() not in team.heard
    assert load_attempts() == []

    (entry,) = load_entries()
    row, result, detail = entry.submission, entry.first, entry.details[0]
    assert (row.name, row.team, row.run_by_owner) == ("Osaka: mine", "Osaka", True)
    assert result.cost == {"inputs": ["silhouettes"], "own_distances": False}
    assert result.weights_digest is result.output_summary is result.attempt_id is None
    assert not any([detail.curves, detail.charts, detail.matrices, detail.subjects])
    assert not entry.outcomes()
    assert not entry.paired(entry.headline[0])

    own = submit(upload_folder(done["id"]) / "model" / "top" / "chatty.py")
    assert {score["metric"]: score["value"] for score in done["scores"]} == {
        name: round(own.loc[name, "value"], 3) for name in result.metrics
    }
    assert list(result.metrics) == ["rank1/mean", "rank1/nm", "rank1/bg", "rank1/cl"]
    assert set(own["board"]) == {entry.board.id}

    (verdict,) = gaitbench.redo(entry.id).attrs["verdicts"]
    assert "the score is the same" in verdict
    assert "The id is the same" in verdict
    assert len(load_entries()) == 2
    with pytest.raises(GaitbenchError, match="private"):
        gaitbench.bundle(entry.id, tmp_path / "bundle.zip")

    gaitbench.export_results(tmp_path / "mixed.zip")
    monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "elsewhere"))
    gaitbench.import_results(tmp_path / "mixed.zip")
    (copy,) = [one for one in load_entries() if one.submission.team]
    assert copy.submission.model_dump() == row.model_dump()


def test_two_teams_with_one_file_get_an_entry_each_and_choose_what_to_show(
    home, tmp_path, small_walkers, monkeypatch
):
    with http_only() as url:
        # What a model calls a secret must not be hidden in the rows that are stored for it.
        hiding = 'api_key = "walkers/per-view"; password = "rank1/nm"'
        scored(Team.new(url, "Closed"), CHATTY + hiding)
        scored(Team.new(url, "Open"), CHATTY + hiding, public_source="true")
        for name in ("First", "Second"):
            Team.new(url, name).send(CHATTY)
    assert len({team_submission(upload).id for upload in pending_uploads()}) == 2
    entries = load_entries()
    assert {(one.first.protocol, one.headline[1]) for one in entries} == {
        ("walkers/per-view", "rank1/nm")
    }
    closed, shown = (entry.submission for entry in entries)
    assert (closed.team, closed.private_source, closed.sources) == ("Closed", True, {})
    assert (shown.team, shown.sources) == (
        "Open",
        {"model.py": f'{CHATTY}api_key = "***"; password = "***"'},
    )
    assert SEEN not in published(home, tmp_path)

    monkeypatch.setenv("GAITBENCH_HOME", str(shutil.copytree(small_walkers, tmp_path / "other")))
    gaitbench.import_results(tmp_path / "results.zip")
    assert gaitbench.redo(shown.id)["same_score"].all()
    with pytest.raises(GaitbenchError, match="private"):
        gaitbench.redo(closed.id)


def test_a_failed_trial_shows_its_log_and_is_no_entry(home, tmp_path):
    (private := tmp_path / "private.txt").write_text("The owner's notes.")
    reader = CHATTY.replace("self.ending = ending", "print(open(ending).read())")
    with http_only() as url:
        team = Team.new(url, "Team")
        entry = scored(team, reader, parameters=f'{{"ending": "{private}"}}')
        log = team.get(f"api/entries/{entry['id']}/log").text
    assert (entry["error"], entry["counted"]) == ("trial", False)
    assert "FileNotFoundError" in log
    assert "owner's notes" not in log
    assert str(home) not in log


def test_the_trial_runs_the_class_that_the_real_run_needs():
    with http_only(["walkers/tracking"]) as url:
        team = Team.new(url, "Team")
        entry = scored(team, CHATTY + BROKEN_TRACKER)
        log = team.get(f"api/entries/{entry['id']}/log").text
    assert (entry["error"], entry["counted"]) == ("trial", False)
    assert "A mistake in track" in log


@pytest.mark.parametrize(
    ("real", "trial"),
    [
        ("casia-b/lt", "per-view"),
        ("sustech1k/camera-lidar", "per-view"),
        ("casia-b/view", "view"),
        ("casia-a/multi-to-multi", "multi-to-multi"),
        ("penn-fudan/segmentation", "segmentation"),
        ("casia-a/reid", "reid"),
    ],
)
def test_each_kind_of_protocol_has_its_own_trial(real, trial):
    assert plan.trial_protocol(one_protocol(real)) == f"walkers/{trial}"


def test_a_model_that_does_not_suit_the_protocols_costs_no_entry(monkeypatch):
    monkeypatch.setattr(job, "_trial", lambda *_: None)
    with http_only(["walkers/tracking"]) as url:
        entry = scored(Team.new(url, "Team"))
    assert (entry["error"], entry["counted"]) == ("unsuitable", False)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_result_is_stored_with_the_end_of_its_job_or_not_at_all(database, request, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    if database == "postgres":
        request.getfixturevalue("postgres")
    with http_only() as url:
        team = Team.new(url, "Team")
        key = team.send(CHATTY).json()["id"]
        job.set_state(key, "running")
        with monkeypatch.context() as patch:
            patch.setattr(job, "scores_of", stop)  # It is called after the result is added.
            with pytest.raises(KeyboardInterrupt):
                job.run_job(key)
        assert (team.entry(key)["state"], load_entries()) == ("running", [])
        job.run_job(key)
        monkeypatch.setattr(job, "run_privately", stop)
        job.run_job(key)  # One that has ended never runs again, and never changes.
        assert not job.set_state(key, "failed", error="internal")
        assert (team.entry(key)["state"], len(load_entries())) == ("done", 1)
    assert load_attempts() == []


def test_a_run_over_a_limit_counts():
    with http_only(sandbox=gaitbench.Sandbox(seconds=1)) as url:
        team = Team.new(url, "Team")
        key = team.send(CHATTY, parameters='{"ending": "hang"}').json()["id"]
        job.set_state(key, "running")
        job.run_job(key)
        assert (team.entry(key)["error"], team.entry(key)["counted"]) == ("limit", True)


def test_a_job_whose_process_keeps_dying_leaves_the_queue(monkeypatch):
    monkeypatch.setattr(start, "child_command", lambda *_: ["sh", "-c", "echo started; exit 9"])
    with http_only() as url:
        team = Team.new(url, "Team")
        key = team.send(CHATTY).json()["id"]
        start._run_job(pending_uploads()[0])
        assert (team.entry(key)["error"], team.entry(key)["counted"]) == ("internal", False)
    assert (upload_folder(key) / "run.log").read_text() == "started\n" * start.STARTS


def test_a_kill_in_mid_job_loses_no_entry_and_scores_none_twice():
    with intake_command("-p", "walkers/per-view") as (url, server):
        team = Team.new(url, "Team")
        slow = team.send(CHATTY, parameters='{"ending": "slow"}').json()["id"]
        broken = team.send("1 +").json()["id"]
        with pytest.raises(GaitbenchError, match=r"running in .* already"):
            gaitbench.start_intake("walkers/per-view")
        log = upload_folder(slow) / "run.log"
        wait_until(lambda: log.exists() and SEEN in log.read_bytes())
        family = server.children(recursive=True)
        server.kill()  # Only the server, whose job and sandbox must then end by themselves.
        wait_until(lambda: not any(map(is_alive, family)))
    assert gaitbench.list_uploads()["state"].tolist() == ["running", "waiting"]
    with intake_command("-p", "walkers/per-view") as (team.url, server):
        wait_until(lambda: team.entry(broken)["state"] == "failed")
        assert team.entry(slow)["state"] == "done"
        assert team.get("api/team").json()["left_today"] == 4
        assert team.get(f"api/entries/{slow}/log").text.count("The trial has passed.") == 1
        wait_until(lambda: not (upload_folder(broken) / "model").exists())
        server.terminate()
        assert server.wait(60) == 0
    (entry,) = load_entries()
    assert len(entry.runs) == 1
    assert SEEN not in team.heard
    assert not strays()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_length_of_a_real_run_has_few_values():
    padded = {seconds / 10: job.padded_seconds(seconds / 10) for seconds in range(36_000)}
    assert len(set(padded.values())) == 87
    assert all(taken <= length <= max(1.1 * taken, 1) for taken, length in padded.items())


def test_a_competition_takes_predictions_and_code(home, tmp_path):
    export, csv = tmp_path / "cup.zip", tmp_path / "gei.csv"
    gaitbench.create_competition("cup", "walkers/per-view", export, public=0.5, entries=1)
    gaitbench.predict("gei", export, csv, workers=0)
    with http_only([], competition="cup") as url:
        assert Team.new(url, "Code").send(CHATTY).status_code == 400
    with http_only([], competition="cup", code=True) as url:
        table, code = Team.new(url, "Table"), Team.new(url, "Code")
        short = table.send(csv.read_text().rsplit("\n", 2)[0], "short.csv")
        assert "short.csv is refused" in short.json()["message"]
        assert "Missing probes" in short.json()["message"]
        key = table.send(csv.read_bytes(), "gei.csv").json()["id"]
        assert "all its entries: 1" in table.send(csv.read_bytes(), "gei.csv").text
        with pytest.raises(GaitbenchError, match="still in the intake's queue"):
            gaitbench.reveal_competition("cup")
        job.run_job(key)
        by_hand = gaitbench.score_entry("cup", csv, team="By hand")["value"].tolist()
        assert [score["value"] for score in table.entry(key)["scores"]] == by_hand
        assert scored(code)["state"] == "done"
        gaitbench.reveal_competition("cup")
        assert Team.new(url, "Late").send(CHATTY).status_code == 403
    ran = [entry for entry in load_entries() if entry.submission.run_by_owner]
    assert [entry.submission.team for entry in ran] == ["Code"] * 3
    assert not any(entry.outcomes() or entry.submission.files for entry in ran)
    public = published(home, tmp_path) + code.heard
    assert SEEN not in public
    assert PRIVATE not in public
