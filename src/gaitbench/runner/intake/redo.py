"""Redoing a team's entry in the home that received it. It is as private as the first run."""

from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import select

from ...harness.home import home
from ...harness.observer import Observer
from ...harness.redaction import not_remembering
from ...harness.results.db.database import transaction
from ...harness.results.db.tables import Upload
from ...harness.results.entries import Entry, load_entries
from ...harness.results.redo.stored import original_of
from ...harness.sandbox.settings import Sandbox
from ..redo.verdict import judge
from ..request import OnResult, RunReport
from .private_run import private_home, run_privately, run_request
from .publish import public_result, store_result, team_submission
from .settings import upload_folder


def upload_of(entries: Sequence[Entry]) -> Upload | None:
    """Return the newest upload of this home's intake that made all of a submission's entries."""
    wanted = {(entry.id, entry.first.protocol) for entry in entries}
    query = select(Upload).filter_by(team=entries[0].submission.team, competition=None)
    with transaction() as session:
        uploads = sorted(session.exec(query), key=lambda upload: -upload.number)
    for upload in uploads:
        made = {(score["entry"], score["protocol"]) for score in upload.scores}
        if wanted <= made and upload_folder(upload.id).exists():
            return upload
    return None


@not_remembering()
def redo_upload(
    upload: Upload,
    entries: Sequence[Entry],
    sandbox: Sandbox | None,
    report: RunReport,
    observer: Observer,
    on_result: OnResult | None,
) -> None:
    """Run an upload in the sandbox again, and compare its rounded scores with the entries'."""
    originals = {entry.first.protocol: entry for entry in entries}
    request, submission = run_request(upload, sandbox=sandbox), team_submission(upload)
    protocols = [name for name in request.protocols if name in originals or name.endswith(".toml")]
    with private_home(home()):
        private = run_privately(replace(request, protocols=protocols), observer)
        results = [public_result(one) for one in private.entries if one.first.protocol in originals]
    report.name, report.failed = submission.name, private.failed
    for result in results:
        with transaction(write=True) as session:
            stored = store_result(session, upload, submission, result)
        (entry,) = load_entries(results=[stored.id])
        original = original_of(originals[result.run.result.protocol], result.protocol)
        report.entries.append(entry)
        report.redone.append(judge(original, [entry]).document())
        if on_result:
            on_result(entry)
