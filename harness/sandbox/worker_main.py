"""The program in a sandbox. It runs the driver's calls on a `Worker`, and sends back the results.

The model runs in this process, and can change any of it. So nothing here is a safeguard.
"""

import errno
import io
import os
import pickle
import shutil
import site
import socket
import subprocess
import sys
import threading
import traceback
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import GaitbenchError
from ..execution.failures import ModelError
from ..execution.messages import FitResult, ModelInstance, OutputBatch
from ..execution.tasks import FitCall, Work
from ..execution.worker.worker import Worker, WorkerEnv
from ..home import home
from ..identity.digests import LARGEST_TEXT
from ..identity.trace import Trace
from ..machine import count_gpus, hardware
from ..plugin.source import Source
from ..plugin.training import TrainingStep
from . import wire
from .bubblewrap import GIVEN, SCRATCH
from .errors import Limit
from .messages import COPY, FILES, WHEELS, Device, Failure, Start

_MISSING_FILE = (
    "In a sandbox, a model has only the files in its own folder that its code imports or names. "
    "List any others in `files`, and use paths that start from that folder."
)


@dataclass
class _Channel:
    connection: socket.socket
    sending: threading.Lock

    def send(self, kind: str, value: Any) -> None:
        with self.sending:
            for piece in wire.encode(kind, value):
                self.connection.sendall(piece)

    def report(self, event: TrainingStep | Trace) -> None:
        if isinstance(event, TrainingStep):
            total = None if event.total is None else int(event.total)
            self.send("step", TrainingStep(event.step, total, {}))


def serve(connection: socket.socket) -> None:
    """Answer a `Start`, and then each call, until the driver ends the sandbox."""
    connection.set_inheritable(False)
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)  # The driver shows each piece as a line.
    channel, stream = _Channel(connection, threading.Lock()), connection.makefile("rb")
    channel.send("ready", None)
    worker = None
    while header := stream.read(wire.HEADER.size):
        content = stream.read(wire.HEADER.unpack(header)[1])
        try:
            request = pickle.loads(content)  # From the driver.
            del content
            if isinstance(request, Start):
                device = _prepare(request)
                worker = _worker(request.source, device.kind)
                channel.send("result", device)
            else:
                assert worker
                work, load = request
                channel.send("result", _run(worker, work, load, channel))
        except Exception as error:
            channel.send("failure", _failure(error))


def _prepare(start: Start) -> Device:
    """Lay out the scratch folder, and install the requirements."""
    for folder in (Path.home(), SCRATCH / "worker", start.working):
        folder.mkdir(parents=True, exist_ok=True)
    shutil.copytree(GIVEN / FILES, COPY, copy_function=_copy_or_link, dirs_exist_ok=True)
    os.chdir(start.working)
    if start.packages:
        _install(start.packages)
    sys.path[:0] = map(str, start.import_paths)
    device = Device("cpu", hardware("cpu"))
    if start.gpu:
        if not count_gpus():
            raise GaitbenchError("torch finds no GPU in the sandbox. Run: gaitbench doctor")
        import torch

        device = Device("cuda", torch.cuda.get_device_name())
    os.environ.update(start.variables)
    return device


def _copy_or_link(source: str, target: str) -> None:
    """Copy a small file, so that the model may change it. A large one would fill the memory."""
    if Path(source).stat().st_size <= LARGEST_TEXT:
        shutil.copyfile(source, target)
    else:
        Path(target).symlink_to(source)


def _install(packages: list[str]) -> None:
    print(f"Installing {', '.join(packages)}.", file=sys.stderr)
    target = str(SCRATCH / "site-packages")
    command = [sys.executable, "-P", "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    command += ["--no-compile", "--target", target, "--find-links", str(GIVEN / WHEELS), *packages]
    if subprocess.run([*command, "--disable-pip-version-check"], check=False).returncode:
        raise GaitbenchError("pip could not install the requirements. Its message is above.")
    sys.path.insert(0, target)
    site.addsitedir(target)


def _worker(source: Source, device: str) -> Worker:
    return Worker(source, WorkerEnv(device, home(), SCRATCH / "worker", ()))


def _run(worker: Worker, work: Work, load: ModelInstance | None, channel: _Channel) -> Any:
    if load:
        worker.load(load)
    if isinstance(work, FitCall):
        result = worker.fit(work.examples, work.folder, channel.report)
    else:
        result = work(worker)
    if isinstance(result, FitResult | OutputBatch):  # The driver would ignore its long trace.
        return replace(result, status=replace(result.status, trace=Trace()))
    return result


def _failure(error: Exception) -> Failure:
    cause = error.__cause__ or error
    while isinstance(cause, ModelError) and cause.__cause__:
        cause = cause.__cause__
    if isinstance(error, ModelError):
        advice = f"\n{_MISSING_FILE}" if isinstance(cause, FileNotFoundError | ImportError) else ""
        return Failure(error.problem, error.detail + advice, error.index, _limit(cause))
    if not isinstance(error, GaitbenchError):
        traceback.print_exception(error)
        return Failure(f"The worker could not go on: {error!r}", "", None, _limit(cause))
    return Failure(str(error).removesuffix("."), "", None, None)


def _limit(error: BaseException) -> Limit | None:
    """Return the limit that explains an error, if one does."""
    number = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "memory"
    if number == errno.EAGAIN or "can't start new thread" in str(error):
        return "processes"
    return "disk" if number == errno.ENOSPC or not shutil.disk_usage("/tmp").free else None


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
