"""Starting an intake: its HTTP server, its leaderboard, and the loop that runs its queue."""

import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import uvicorn

from ...harness.child_process import child_command
from ...harness.errors import GaitbenchError
from ...harness.files.ownership import OwnedFolder
from ...harness.home import home
from ...harness.observer import Observer
from ...harness.results.db.backends import claim_file
from ...harness.results.db.database import UnavailableError
from ...harness.results.db.tables import Upload
from ...harness.results.mlflow.mirror import Mirror
from ...leaderboard.privacy import LOCAL_NAMES
from ..results.servers import listening, public_leaderboard
from .private_run import competition_export, trial_home
from .queue import pending_uploads, set_state
from .server import HEADERS, IntakeServer
from .settings import (
    CSV,
    RUN_LOG,
    Intake,
    JobSpec,
    intake_folder,
    upload_folder,
)
from .uploads import discard_unless_counted

POLL_SECONDS = 0.5
STARTS = 3
"""How often a job is started if its process keeps dying."""
SPARE_SECONDS = 3600
"""The time that a job gets for gaitbench's own work, besides the sandbox's."""


def serve_intake(
    intake: Intake,
    observer: Observer,
    *,
    host: str,
    port: int,
    leaderboard_port: int | None,
    leaderboard_url: str | None,
) -> None:
    """Serve an intake and run its queue, until it is interrupted."""
    intake_folder().mkdir(exist_ok=True)
    with ExitStack() as stack:
        if not stack.enter_context(claim_file(intake_folder() / "intake.lock")):
            raise GaitbenchError(f"An intake is running in {home()} already. Stop it first.")
        listener = stack.enter_context(listening(host, port))
        if intake.info.accepts != CSV:
            trial_home(observer)
            if intake.info.competition:
                competition_export(intake.info.competition, observer)
        intake.info.leaderboard = leaderboard_url
        if leaderboard_port:
            listening(host, leaderboard_port, "--leaderboard-port").close()
            stack.enter_context(
                public_leaderboard(host, leaderboard_port, leaderboard_url, observer)
            )
            if not leaderboard_url and host != "0.0.0.0":
                intake.info.leaderboard = f"http://{host}:{leaderboard_port}"
        stack.enter_context(Mirror(observer))
        stack.enter_context(http_server(intake, listener, observer))
        observer.say(f"The intake is at http://{host}:{listener.getsockname()[1]}.")
        if host not in LOCAL_NAMES:
            observer.say("It speaks plain HTTP, so let entrants reach it only through a TLS proxy.")
        _run_queue(observer)


@contextmanager
def http_server(intake: Intake, listener: socket.socket, observer: Observer) -> Iterator[None]:
    """Answer requests in a thread, during a `with` block."""
    config = uvicorn.Config(
        IntakeServer(intake, observer).app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        headers=HEADERS,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def _run_queue(observer: Observer) -> None:
    """Run one upload at a time, so that no trial ever runs beside a real run."""
    while True:
        try:
            # Other homes may share the database, and each runs the uploads that it received.
            ours = (one for one in pending_uploads() if upload_folder(one.id).exists())
            if upload := next(ours, None):
                _run_job(upload)
                discard_unless_counted(upload.id)
                observer.say(f"{upload.id}: it has ended. See {upload_folder(upload.id)}")
                continue
        except (UnavailableError, OSError) as error:
            observer.say(f"The queue waits. {error}")
            time.sleep(20 * POLL_SECONDS)
        time.sleep(POLL_SECONDS)


def _run_job(upload: Upload) -> None:
    folder, job = OwnedFolder(upload_folder(upload.id)), JobSpec.model_validate(upload.job)
    folder.add(RUN_LOG)
    for _ in range(STARTS):
        with (folder.root / RUN_LOG).open("ab") as log:
            try:
                ended = subprocess.run(
                    child_command(f"{__package__}.job", upload.id),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=os.environ | {"GAITBENCH_HOME": str(home())},
                    start_new_session=True,  # Ctrl-C must not look like a failure of the model.
                    timeout=2 * job.target.sandbox["seconds"] + SPARE_SECONDS,
                )
            except subprocess.TimeoutExpired:
                set_state(upload.id, "failed", error="limit")
                return
        if ended.returncode == 0:
            return
    set_state(upload.id, "failed", error="internal")
