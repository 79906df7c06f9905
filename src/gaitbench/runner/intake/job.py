"""One upload's job, which is a process of its own: `python -m gaitbench.runner.intake.job ID`.

It may be killed at any moment and run again. Its output goes to a log that only the owner sees.
"""

import json
import math
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ...harness.files.ownership import OwnedFolder
from ...harness.home import home
from ...harness.observer import Observer
from ...harness.redaction import not_remembering
from ...harness.results.db.database import transaction, with_retries
from ...harness.results.db.tables import Upload
from ...harness.results.report.formatting import number
from ...harness.sandbox.errors import failure_kind
from ...protocols.competition.storage import ClosedError, SentCode
from ..competitions.organise import keep_and_score
from ..competitions.predict import write_predictions
from ..request import RunReport
from .log_writer import LogWriter
from .messages import Failure
from .private_run import (
    PRIVATE,
    competition_export,
    private_home,
    run_privately,
    run_request,
    trial_home,
)
from .publish import PublicResult, public_result, scores_of, store_result, team_submission
from .queue import advance, set_state
from .settings import TRIAL_LOG, JobSpec, upload_folder
from .uploads import PREDICTIONS

FULL_SCORES = "scores.json"
TIME_STEP = 1.1
_FAILURES: dict[str, Failure] = {
    **dict.fromkeys(["time", "memory", "disk", "processes", "output"], "limit"),
    **dict.fromkeys(["preflight", "model"], "model"),
    "no sandbox": "internal",
}


class JobFailedError(Exception):
    """A job has ended without a score. The entrant is told only its `kind`."""

    def __init__(self, kind: Failure) -> None:
        self.kind = kind


@not_remembering()
def run_job(upload_id: str) -> None:
    """Take an upload from where it is to its end."""
    with transaction() as session:
        upload = session.get_one(Upload, upload_id)
    is_code, log = bool(JobSpec.model_validate(upload.job).main), LogWriter(sys.stderr)
    try:
        if is_code and upload.state != "running" and set_state(upload.id, "trial"):
            _trial(upload, trial_home(log))
            _plan(upload, log)
        if not set_state(upload.id, "running"):
            return  # Its token was revoked.
        if upload.competition:
            _enter_competition(upload, upload.competition, log, is_code=is_code)
        else:
            _score_on_protocols(upload, log)
    except JobFailedError as error:
        set_state(upload.id, "failed", error=error.kind)


def _trial(upload: Upload, walkers_home: Path) -> None:
    """Score the model on the walkers, with a log that the entrant sees."""
    request, folder = run_request(upload, trial=True), OwnedFolder(upload_folder(upload.id))
    folder.add(TRIAL_LOG)
    with (folder.root / TRIAL_LOG).open("a", encoding="utf-8") as file, private_home(walkers_home):
        log = LogWriter(file)
        report = run_privately(request, log)
        _check(report, log, trial=True)
        for entry in report.entries:
            for name in entry.headline:
                score = number(entry.estimate(name).value, entry.scale(name))
                log.say(f"{entry.first.protocol}: {name} is {score}.")
        log.say("The trial has passed.")


def _plan(upload: Upload, log: Observer) -> None:
    """Refuse a model that doesn't suit the real protocols, before its entry counts.

    It sees no walk here. Weights are left to the real run: their card's hashes of frames are looked
    up in the data, so each answer must cost an entry.
    """
    request = run_request(upload)
    if request.protocols and not request.weights:
        with private_home(home()):
            _check(run_privately(request, log, dry_run=True), log)


def _score_on_protocols(upload: Upload, log: Observer) -> None:
    request, folder = run_request(upload), OwnedFolder(upload_folder(upload.id))
    with _real_run(log):
        report = run_privately(request, log)
        _check(report, log)
        results = [public_result(entry) for entry in report.entries]
        folder.write(FULL_SCORES, json.dumps(report.document()).encode())
    with_retries(lambda: _publish(upload, results))


def _publish(upload: Upload, results: list[PublicResult]) -> None:
    """Store the results and end the upload in one transaction, so that neither happens twice."""
    submission = team_submission(upload)
    with transaction(write=True) as session:
        if advance(session, upload.id, "running"):
            stored = [store_result(session, upload, submission, result) for result in results]
            scores = [score for result in stored for score in scores_of(result)]
            advance(session, upload.id, "done", scores=scores)


def _enter_competition(upload: Upload, name: str, log: Observer, *, is_code: bool) -> None:
    """Score an upload's predictions. Once they are kept, scoring them again adds nothing."""
    folder, code = OwnedFolder(upload_folder(upload.id)), None
    if is_code:
        row = team_submission(upload)
        code = SentCode(id=row.id, sources=row.sources, parameters=row.parameters)
    if not (folder.root / PREDICTIONS).exists():
        request, export = run_request(upload), competition_export(name, log)
        with _real_run(log) as private:
            path, check = private / PREDICTIONS, partial(_check, log=log)
            write_predictions(request, str(export), str(path), None, PRIVATE, log, check)
            folder.write(PREDICTIONS, path.read_bytes())
    try:
        entry = keep_and_score(name, folder.root / PREDICTIONS, upload.team, code)
    except ClosedError as error:
        log.say(str(error))
        raise JobFailedError("refused") from None
    set_state(upload.id, "done", scores=scores_of(entry.first))


@contextmanager
def _real_run(log: Observer) -> Iterator[Path]:
    """Yield the private home of a run on the real data. Any error in it becomes a fixed kind.

    A model could spell out data by when it ends. So the run is made to last a whole power of
    `TIME_STEP` seconds, which leaves about 90 different lengths up to an hour.
    """
    started = time.monotonic()
    try:
        with private_home(home()) as private:
            yield private
    except JobFailedError:
        raise
    except Exception:
        log.say(traceback.format_exc())
        raise JobFailedError("internal") from None
    finally:
        taken = time.monotonic() - started
        time.sleep(padded_seconds(taken) - taken)


def padded_seconds(seconds: float) -> float:
    """Return the next power of `TIME_STEP`."""
    return max(TIME_STEP ** math.ceil(math.log(max(seconds, 1), TIME_STEP)), seconds)


def _check(report: RunReport, log: Observer, *, trial: bool = False) -> None:
    """If a run has failed, write its errors to its log, and raise the fixed kind of the first."""
    for error in report.failed.values():
        log.say(str(error))
    if report.failed or not (report.entries or report.written or report.planned):
        first = next(map(failure_kind, report.failed.values()), "other")
        kind = _FAILURES.get(first, "unsuitable")
        raise JobFailedError("trial" if trial and kind != "internal" else kind)


if __name__ == "__main__":
    run_job(sys.argv[1])
