"""The intake's HTTP interface. `messages` has the JSON that it sends."""

import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

import anyio
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from ...harness.errors import GaitbenchError
from ...harness.files import scratch
from ...harness.home import home
from ...harness.observer import Observer
from . import queue
from .messages import STATUS_CODES, Refusal, RefusalError
from .settings import TRIAL_LOG, Intake, intake_folder, upload_folder
from .uploads import accept_upload, read_options

PAGE = Path(__file__).with_name("page")
HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; form-action 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    ("Cache-Control", "no-store"),
]
"""They are sent with every response."""
UPLOADS_AT_ONCE = 3
STALL_SECONDS = 60
LINGER_SECONDS = 5


class IntakeServer:
    """The routes of one intake. `app` is their ASGI application."""

    def __init__(self, intake: Intake, observer: Observer) -> None:
        self._intake, self._observer = intake, observer
        self._receiving: Counter[str] = Counter()
        routes = [
            Route("/", lambda _: FileResponse(PAGE / "index.html")),
            Mount("/page", StaticFiles(directory=PAGE, check_dir=False)),
            Route("/api/intake", lambda _: JSONResponse(intake.info.model_dump(mode="json"))),
            Route("/api/team", self._team),
            Route("/api/entries", self._upload, methods=["POST"]),
            Route("/api/entries/{id}", self._entry),
            Route("/api/entries/{id}/log", self._log),
        ]
        errors = dict.fromkeys([GaitbenchError, OSError, ClientDisconnect], self._refuse)
        self.app = Starlette(routes=routes, exception_handlers=errors)

    def _team(self, request: Request) -> Response:
        status = queue.team_status(self._intake.info, _token(request))
        return JSONResponse(status.model_dump(mode="json"))

    def _entry(self, request: Request) -> Response:
        status = queue.entry_status(_token(request), request.path_params["id"])
        return JSONResponse(status.model_dump(mode="json"))

    def _log(self, request: Request) -> Response:
        status = queue.entry_status(_token(request), request.path_params["id"])
        folder = upload_folder(status.id)
        log = folder / TRIAL_LOG
        text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
        return PlainTextResponse(text.replace(f"{folder}/", "").replace(str(home()), "..."))

    async def _upload(self, request: Request) -> Response:
        """Refuse all that can be refused before the body is read, and check it again after."""
        intake, token = self._intake, _token(request)
        status = await run_in_threadpool(queue.team_status, intake.info, token)
        if status.refusal:
            raise RefusalError(status.refusal.error, status.refusal.message)
        job = read_options(intake, request.query_params)
        self._check_size(int(request.headers.get("content-length", 0)))
        if self._receiving[status.team] >= UPLOADS_AT_ONCE:
            raise RefusalError("limit", "Your team's other uploads have not ended. Wait for them.")
        self._receiving[status.team] += 1
        try:
            with scratch.temporary(intake_folder() / "incoming") as folder:
                await self._receive(request, folder / "body")
                entry = await run_in_threadpool(accept_upload, intake, token, job, folder / "body")
        finally:
            self._receiving[status.team] -= 1
        self._observer.say(f"{entry.id}: {status.team} sent {entry.file}.")
        return JSONResponse(entry.model_dump(mode="json"), 201)

    async def _receive(self, request: Request, path: Path) -> None:
        size = 0
        async with await anyio.open_file(path, "wb") as file:
            with anyio.move_on_after(STALL_SECONDS) as waiting:
                async for piece in request.stream():
                    self._check_size(size := size + len(piece))
                    await file.write(piece)
                    waiting.deadline = anyio.current_time() + STALL_SECONDS
        if waiting.cancelled_caught or not size:
            raise RefusalError("malformed", "The file is empty, or it stopped arriving.")

    def _check_size(self, size: int) -> None:
        if size > (most := self._intake.info.upload_bytes):
            raise RefusalError("size", f"The upload is over the limit of {most / 1e6:,g} MB.")

    def _refuse(self, request: Request, error: Exception) -> Response:
        """Answer a request that failed. Only the owner sees the text of an unexpected error."""
        if isinstance(error, RefusalError):
            refusal = error.refusal
        else:
            refusal = Refusal(error="unavailable", message="The intake has a problem. Try later.")
            if not isinstance(error, ClientDisconnect):
                self._observer.say("".join(traceback.format_exception_only(error)).strip())
        return _RefusalResponse(refusal, request)


class _RefusalResponse(JSONResponse):
    """A refusal that is sent at once, after which the rest of the upload is read for a while.

    Closing a connection with unread bytes resets it, and a proxy may then lose the refusal.
    """

    def __init__(self, refusal: Refusal, request: Request) -> None:
        super().__init__(refusal.model_dump(), STATUS_CODES[refusal.error])
        self._request = request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        # Starlette raises RuntimeError if all of it has been read.
        with anyio.move_on_after(LINGER_SECONDS), suppress(ClientDisconnect, RuntimeError):
            async for _ in self._request.stream():
                pass
        await send({"type": "http.response.body"})


def _token(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ").strip()
