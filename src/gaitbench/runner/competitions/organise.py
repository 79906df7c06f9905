"""The organiser's side of a competition: its key and export, its entries, and the reveal."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ...harness.data.modalities.registry import sent_inputs
from ...harness.data.store.dataset import BASE_HEIGHT
from ...harness.data.store.info import SILHOUETTES
from ...harness.errors import GaitbenchError
from ...harness.files.ownership import OwnedFolder
from ...harness.observer import Observer
from ...harness.results.entries import Entry, board_names
from ...harness.results.mlflow.mirror import Mirror
from ...protocols.competition import storage
from ...protocols.competition.create import create_key
from ...protocols.competition.key import PARTS, PUBLIC, CompetitionKey, Rules
from ...protocols.competition.predictions import most_bytes
from ...protocols.competition.read_predictions import SHOWN, RefusedError, read_predictions
from ...protocols.competition.storage import ClosedError, CompetitionStorage, EntryRecord, SentCode
from ...protocols.competition.team_names import team_name
from ...protocols.competition.write_export import write_export
from ...protocols.dataset_view import open_dataset_view
from ...protocols.protocol import one_protocol
from ...protocols.split import InapplicableError
from ..arguments import listed
from ..intake.queue import pending_uploads
from ..planning import Planner
from .boards import keep_final_entries, record_entry


def create_competition(
    name: str,
    protocol: str | Path,
    file: str | Path,
    observer: Observer,
    *,
    public: float,
    ranks: int,
    entries: int | None,
    heights: Sequence[int],
    inputs: str | Sequence[str],
    training: bool,
) -> Path:
    """Write a protocol's walks, without test labels, to a zip file. Return the key's path."""
    store, target, kinds = CompetitionStorage(name), Path(file).expanduser(), set(listed(inputs))
    store.check_free()
    _check_target(target)
    rules = Rules(
        public=public,
        ranks=ranks,
        entries=entries,
        heights=sorted(set(heights) or [BASE_HEIGHT]) if SILHOUETTES in sent_inputs(kinds) else [],
        inputs=sorted(kinds - {SILHOUETTES}),
        training=training,
    )
    chosen = one_protocol(str(protocol))
    planner = Planner(observer)
    try:
        applied, dataset = planner.apply(chosen), planner.dataset(chosen.dataset)
        if training:
            planner.leaks.refuse_own_copies(applied)
        key = create_key(name, applied, dataset, rules)
    except InapplicableError as error:
        raise GaitbenchError(f"Can't hold a competition on {chosen.name}: {error}.") from None
    for finding in applied.audit.warnings:
        observer.say(f"Audit: {finding}")
    if any(board.startswith(f"{chosen.dataset}/") for _, board in board_names()):
        observer.say(
            f"This home has results on {chosen.dataset}, whose failures show walks with their "
            "labels. Keep its leaderboard from the entrants, or use a home of its own."
        )
    # Save the key before the export gets its name, so that no export exists without a key.
    with storage.durable_file(target) as draft:
        write_export(key, dataset, draft, observer.progress)
        store.keep_key(key)
    return store.key_path


def export_competition(
    name: str, file: str | Path, observer: Observer, *, training_only: bool
) -> Path:
    """Write a competition's export again, from its key and its data set."""
    key, target = CompetitionStorage(name).key(), Path(file).expanduser()
    _check_target(target)
    if training_only and not key.train:
        raise GaitbenchError(f"{name} has no training walks. Leave --training-only out.")
    data = open_dataset_view(key.dataset, observer.progress)
    with storage.durable_file(target) as draft:
        write_export(key, data, draft, observer.progress, training_only=training_only)
    return target


def list_competitions() -> pd.DataFrame:
    """Return a row for each competition whose key is in this home."""
    rows = []
    for store in map(CompetitionStorage, storage.names()):
        key, sent = store.key(), {(one.team, one.sheet) for one in store.entries()}
        probes = [len(key.part(part).probes) for part in PARTS[:2]]
        teams = len({team for team, _ in sent})
        rows.append([key.name, key.protocol, *probes, teams, len(sent), store.revealed])
    names = ["name", "protocol", "public probes", "private probes", "teams", "entries", "revealed"]
    return pd.DataFrame(rows, columns=names)


def score_entry(name: str, file: Path, team: str, observer: Observer) -> Entry:
    """Call `keep_and_score`, and copy its result to MLflow."""
    entry = keep_and_score(name, file, team)
    with Mirror(observer):
        return entry


def keep_and_score(name: str, file: Path, team: str, code: SentCode | None = None) -> Entry:
    """Keep a team's CSV, and return its result on the public board."""
    store = CompetitionStorage(name)
    key = store.key()
    with store.locked():
        if store.revealed:
            raise ClosedError(f"{name} was revealed, so it takes no more entries.")
        earlier, content = store.entries(), read_csv_bytes(file.expanduser(), key)
        file_name = file.name if file.name.isprintable() else ascii(file.name)
        sent = EntryRecord(
            team=team_name(team, (one.team for one in earlier)),
            sheet=storage.predictions_digest(content),
            file=file_name,
            code=code,
        )
        others = {one.sheet for one in earlier if one.team == sent.team} - {sent.sheet}
        if key.rules.entries and len(others) >= key.rules.entries:
            raise ClosedError(f"{sent.team} has used all its entries: {key.rules.entries}.")
        try:
            sheet = read_predictions(content, str(file), key.sides, key.depth)
        except RefusedError as error:
            raise _with_all_faults(error, store.folder) from None
        store.keep_entry(sent, content)
        return record_entry(key, sent, sheet, PUBLIC)


def reveal_competition(name: str, observer: Observer) -> list[Entry]:
    """Score every kept CSV. After an interruption, the same call goes on."""
    store = CompetitionStorage(name)
    key = store.key()
    with store.locked():
        if any(upload.competition == name for upload in pending_uploads()):
            raise GaitbenchError(
                f"Some entries to {name} are still in the intake's queue. Let the intake finish "
                "them first. To see them: gaitbench intake entries"
            )
        if not (sent := store.entries()):
            raise GaitbenchError(f"{name} has no entries yet, so there is nothing to reveal.")
        for one in sent:
            store.sheet(one)  # A damaged one stops the reveal before anything is shown.
        store.reveal()
        posted = []
        for done, one in enumerate(sent, start=1):
            sheet = read_predictions(store.sheet(one), one.file, key.sides, key.depth)
            posted.append(tuple(record_entry(key, one, sheet, part) for part in PARTS))
            observer.progress("Scoring the entries", done, len(sent))
        finals = keep_final_entries(posted)
    with Mirror(observer):
        return finals


def _check_target(path: Path) -> None:
    if path.exists():
        raise GaitbenchError(f"{path} exists already. Name another file, or move that one away.")
    if path.suffix.lower() != ".zip" or not path.parent.is_dir():
        raise GaitbenchError(f"Can't write {path}. Name a .zip file in a folder that exists.")


def read_csv_bytes(path: Path, key: CompetitionKey) -> bytes:
    """Return the bytes of an entrant's CSV, unless it is over the competition's limit."""
    most = most_bytes(len(key.sides.probes), len(key.galleries), key.depth)
    try:
        with path.open("rb") as file:
            content = file.read(most + 1)
    except OSError as error:
        raise GaitbenchError(f"Can't read {path}: {error.strerror}. Give the team's CSV.") from None
    if len(content) > most:
        raise GaitbenchError(
            f"{path} is over this competition's limit of {most / 1e6:,.1f} MB. "
            f"List {key.depth} walks a row, with those that tie."
        )
    return content


def _with_all_faults(error: RefusedError, folder: Path) -> RefusedError:
    """Write the faults to a file if there are too many to print, and name it in the error."""
    if any(len(found) > SHOWN for found in error.faults.values()):
        lines = (f"{fault}: {one}\n" for fault, found in error.faults.items() for one in found)
        path = OwnedFolder(folder).publish("refused.txt", "".join(lines).encode())
        error.args = (f"{error}\nThey are all listed in {path}.",)
    return error
