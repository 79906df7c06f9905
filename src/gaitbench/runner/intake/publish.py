"""Putting a team's entry on the leaderboard. This is the only way out of a private run.

Each field is chosen here, and none is copied wholesale. After a model has seen real data, it can
affect only the rounded scores, and whether its training data counts as declared.
"""

import hashlib
import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from sqlmodel import Session

from ...harness.hashing import file_digest
from ...harness.metrics.rounding import rounded_scorecard
from ...harness.metrics.scorecard import Scorecard
from ...harness.results.db.storable import redacted_submission
from ...harness.results.db.tables import Board, Result, Submission, Upload
from ...harness.results.entries import SHORT_ID, Entry, stored_scale
from ...harness.results.recording import RunInfo, append_seeds, scored
from ...harness.results.redo.parameters import encode
from ...harness.results.redo.recipe import (
    MODEL_FOLDER,
    WEIGHTS_FOLDER,
    ProtocolRecipe,
    Recipe,
    RecipeFile,
    StoredRecipe,
    SubmitRecipe,
)
from ...harness.results.redo.stored import redo_jobs
from ...harness.results.rows import ScoredRun
from ...harness.results.training import TrainingHistory
from .. import provenance
from .messages import Score
from .settings import JobSpec, upload_folder

LONGEST_TRAINING = 300


@dataclass(frozen=True)
class PublicResult:
    """What may be published of one protocol's result. The model had no part in its protocols."""

    board: Board
    run: ScoredRun
    protocol: ProtocolRecipe | None
    train_on: list[ProtocolRecipe]


def public_result(entry: Entry) -> PublicResult:
    """Return the public part of a private run's entry. Call it in that run's home."""
    card = Scorecard([], entry.headline, chance=entry.board.chance)
    for name in entry.headline:
        card.add(name, entry.estimate(name), entry.scale(name))
    card = rounded_scorecard(card)
    card.add_table("Scores", ["score"], {name: [name] for name in card.headline})
    card.notes.append("The team's code ran in a sandbox. Only these rounded scores are published.")
    # The inputs, and the data that it says it was trained on, were read before it saw any walk.
    protocol, cost = entry.first.protocol, {"inputs": entry.inputs}
    cost_marks = {"own_distances": entry.own_distances}
    command = shlex.join(["gaitbench", "intake", "start", "-p", protocol])
    info = RunInfo(
        protocol, 0, TrainingHistory(), command, cost | cost_marks, provenance.versions(), {}
    )
    run = scored(info, card)
    run.result.training = entry.training[:LONGEST_TRAINING]
    run.result.training_kinds, run.result.lent = entry.training_kinds, entry.first.lent
    (job,) = redo_jobs([entry])
    assert isinstance(job.recipe.run, SubmitRecipe)
    return PublicResult(entry.board, run, job.originals[0].protocol, job.recipe.run.train_on)


def team_submission(upload: Upload) -> Submission:
    """Return the row of an upload's model. It is made only of what the team sent."""
    job = JobSpec.model_validate(upload.job)
    # Entrants choose these bytes, so the hash must resist deliberate collisions.
    sent = [upload.team, job.model_dump(exclude={"target"}), job.target.train_on]
    key = hashlib.sha256(json.dumps(sent, sort_keys=True).encode()).hexdigest()[:32]
    row = Submission(
        id=key,
        model_id=key,
        identity={},
        name=f"{upload.team}: {job.name}",
        team=upload.team,
        run_by_owner=True,
        private_source=not job.public_source,
    )
    if job.public_source:
        paths = _files(upload)
        row.files = {name: file_digest(path) or "" for name, path in paths.items()}
        sources = {
            name: path.read_text(encoding="utf-8", errors="replace")
            for name, path in paths.items()
            if name.endswith(".py")
        }
        row.sources, row.parameters = redacted_submission(sources, job.parameters)
    return row


def store_result(
    session: Session, upload: Upload, submission: Submission, public: PublicResult
) -> Result:
    """Add a result to its board, unless it is there already. A private source gets no recipe."""
    recipe = None if submission.private_source else _recipe(upload, submission, public)
    (key,) = append_seeds(session, submission, public.board, [public.run], recipe).results
    return session.get_one(Result, key)


def scores_of(result: Result) -> list[Score]:
    """Return what a team is told of a published result."""
    return [
        Score.model_validate(
            dict(zip(("value", "low", "high"), result.metrics[name], strict=True))
            | {"protocol": result.protocol, "entry": result.submission_id[:SHORT_ID]}
            | {"metric": name, "percent": stored_scale(result.scales, name).is_fraction}
        )
        for name in result.headline
    ]


def _files(upload: Upload) -> dict[str, Path]:
    """Return an upload's files by their paths in what was sent, with the main one first."""
    job, folder = JobSpec.model_validate(upload.job), upload_folder(upload.id)
    found = {job.main: folder / MODEL_FOLDER / job.main}
    for root, sent_as in ((folder / MODEL_FOLDER, ""), (folder / WEIGHTS_FOLDER, job.weights)):
        for path in sorted(filter(Path.is_file, root.rglob("*"))):
            found[Path(sent_as, path.relative_to(root)).as_posix()] = path
    return found


def _recipe(upload: Upload, submission: Submission, public: PublicResult) -> StoredRecipe:
    """Return a recipe of all the files that were sent. With no author, it needs the sandbox."""
    job, folder = JobSpec.model_validate(upload.job), upload_folder(upload.id)
    files = {
        name: RecipeFile(
            path=path.relative_to(folder).as_posix(),
            digest=submission.files[name],
            size=path.stat().st_size,
            origin=str(path),
        )
        for name, path in _files(upload).items()
    }
    run = SubmitRecipe(
        submission=job.main,
        # JSON names no file and holds no array.
        parameters={
            n: encode(value, lambda _: None, str) for n, value in submission.parameters.items()
        },
        train_on=public.train_on,
        weights="weights" if job.weights else None,
        working=Path(MODEL_FOLDER, job.main).parent.as_posix(),
    )
    return StoredRecipe(recipe=Recipe(run=run, files=files), protocol=public.protocol)
