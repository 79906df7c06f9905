"""One running sandbox, as the driver sees it: starting it, talking to it and ending it."""

import codecs
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal

from ..errors import GaitbenchError
from ..execution.failures import WorkerDiedError
from . import bubblewrap, supervisor, wire
from .errors import LimitError, NoSandboxError
from .seccomp import seccomp_filter
from .settings import Sandbox, in_bytes, memory_bytes

SHOWN_CHARACTERS = 2**20
"""What a job prints beyond this is dropped. It still counts towards its limit on output."""
_POLL_MILLISECONDS = 200
_EXIT_SECONDS = 5
_CHUNK = 2**20


class Budget:
    """The time and the output that are left to a job, which may start several sandboxes in turn.

    Args:
        show: Is called with what the model prints.
        check_cancelled: Raises if the job has been cancelled.
    """

    def __init__(
        self, sandbox: Sandbox, show: Callable[[str], None], check_cancelled: Callable[[], None]
    ) -> None:
        self._deadline = time.monotonic() + sandbox.seconds
        self._bytes, self._characters = in_bytes(sandbox.output_gb), SHOWN_CHARACTERS
        self._show, self._check_cancelled = show, check_cancelled

    def seconds(self) -> float:
        return self._deadline - time.monotonic()

    def spend(self, size: int = 0) -> None:
        """Count some bytes of output, and raise if the job must end."""
        self._bytes -= size
        self._check_cancelled()
        if self._bytes < 0:
            raise LimitError("output")
        if self.seconds() <= 0:
            raise LimitError("time")

    def show(self, text: str) -> None:
        if text and self._characters > 0:
            self._show(text[: self._characters])
            self._characters -= len(text)
            if self._characters <= 0:
                self._show("\n[The rest of what the model prints is left out.]\n")


class SandboxProcess:
    """A sandbox with a worker that waits for calls. No code of a submission has run in it yet.

    Args:
        given: A folder that it sees, read-only, as `bubblewrap.GIVEN`.
    """

    def __init__(self, sandbox: Sandbox, given: Path, budget: Budget) -> None:
        self._budget, self._largest = budget, memory_bytes(sandbox)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._early_output: list[str] | None = []
        self._start(sandbox, given)
        try:
            self.receive({"ready": None})
        except WorkerDiedError:
            self.close()
            lines = "".join(self._early_output).strip().splitlines() or ["It gave no reason"]
            raise NoSandboxError(
                f"The sandbox could not start: {lines[-1].rstrip('.')}. {bubblewrap.ADVICE}"
            ) from None
        except BaseException:
            self.close()
            raise
        self._early_output = None

    def send(self, content: bytes) -> None:
        """Send a pickle."""
        for piece in (wire.HEADER.pack(0, len(content)), content):
            left = memoryview(piece)
            while left:
                self._wait(select.POLLOUT)
                try:
                    left = left[self._channel.send(left, socket.MSG_NOSIGNAL) :]
                except ConnectionError:
                    raise self._ended() from None

    def receive(self, types: Mapping[str, Any]) -> Any:
        """Return the next message. `types` has the type of each kind that may come."""
        text_size, raw_size = wire.HEADER.unpack(self._read(wire.HEADER.size))
        if text_size > wire.JSON_BYTES or raw_size > self._largest:
            raise wire.MalformedError("it is too large")
        self._budget.spend(wire.HEADER.size + text_size + raw_size)
        return wire.decode(self._read(text_size), self._read(raw_size), types)

    def close(self) -> None:
        """End all of its processes, and wait until they are gone."""
        with self._control, self._channel, self._output:
            with suppress(OSError):  # Closing is not enough if a fork of ours has a copy.
                self._control.shutdown(socket.SHUT_WR)
            self._process.wait()

    def _start(self, sandbox: Sandbox, given: Path) -> None:
        program, user = bubblewrap.find_bubblewrap(), bubblewrap.other_user()
        options = bubblewrap.arguments(sandbox, given, user)
        with ExitStack() as theirs:
            self._channel, channel = socket.socketpair()
            self._control, control = socket.socketpair()
            reading, output = os.pipe()
            self._output = os.fdopen(reading, "rb", buffering=0)
            rules, writing = os.pipe()
            with os.fdopen(writing, "wb") as file:
                file.write(seccomp_filter())
            passed = [channel.detach(), control.detach(), rules]
            for descriptor in (*passed, output):
                theirs.callback(os.close, descriptor)
            worker = f"{__package__}.worker_main"
            orders = supervisor.Orders(
                command=[sys.executable, "-P", "-m", worker, str(passed[0])],
                inherited=passed[:1],
                control=passed[1],
                user=user,
                seconds=self._budget.seconds(),
                memory=self._largest,
                processes=int(sandbox.processes),
            )
            script = [sys.executable, "-I", "-S", supervisor.__file__, json.dumps(orders)]
            self._process = subprocess.Popen(
                [program, *options, "--seccomp", str(rules), *script],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=passed,
                env=bubblewrap.environment(sandbox),
                start_new_session=True,  # Ctrl-C must not end bubblewrap before its processes.
            )
        self._channel.setblocking(False)
        os.set_blocking(reading, False)
        self._printing = True

    def _read(self, size: int) -> bytearray:
        content = bytearray()  # It grows only as the bytes arrive, whatever size was claimed.
        while len(content) < size:
            self._wait(select.POLLIN)
            piece = b""
            with suppress(ConnectionError):
                piece = self._channel.recv(min(size - len(content), _CHUNK))
            if not piece:
                raise self._ended()
            content += piece
        return content

    def _wait(self, event: int) -> None:
        """Pass on what the model prints, until the channel is ready."""
        while True:
            self._budget.spend()
            waiting = select.poll()
            waiting.register(self._channel, event)
            if self._printing:
                waiting.register(self._output, select.POLLIN)
            ready = dict(waiting.poll(_POLL_MILLISECONDS))
            if self._output.fileno() in ready:
                self._pass_on_output()
            if self._channel.fileno() in ready:
                return

    def _pass_on_output(self) -> None:
        content = self._output.read(_CHUNK)
        self._printing = content != b""
        text = wire.plain_text(self._decoder.decode(content or b""))
        if self._early_output is None:
            self._budget.show(text)
        else:
            self._early_output.append(text)
        self._budget.spend(len(content or b""))

    def _ended(self) -> GaitbenchError:
        """Return the reason why the channel has closed."""
        self._control.settimeout(_EXIT_SECONDS)
        reason = ""
        with suppress(OSError):
            reason = self._control.recv(64).decode()
        self._pass_on_output()
        limits: tuple[Literal["time", "memory"], ...] = ("time", "memory")
        for limit in limits:
            if reason == limit:
                return LimitError(limit)
        if not reason:
            return WorkerDiedError("The model's process stopped answering")
        cause = signal.strsignal(-int(reason)) if int(reason) < 0 else f"exit status {reason}"
        return WorkerDiedError(f"The model's process ended ({cause})")
