"""Testing whether a sandbox works on this machine."""

import os
import socket
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ..errors import GaitbenchError
from ..execution.methods import bind
from ..execution.worker.worker import Worker
from ..observer import Observer
from ..plugin.needs import Needs
from ..plugin.source import Source
from .bubblewrap import find_bubblewrap
from .errors import NoSandboxError
from .model_files import ModelFiles
from .pool import SandboxPool
from .settings import Sandbox

_MODEL = """
import os, socket
from gaitbench import Recognizer

class Probe(Recognizer):
    def __init__(self, file, address):
        assert not os.path.exists(file), "it can see a private file"
        with socket.socket(socket.AF_UNIX) as connection:
            assert connection.connect_ex(address), "it can reach a socket"

    def embed(self, walk):
        return [0.0]
"""


def check_sandbox(sandbox: Sandbox) -> None:
    """Raise NoSandboxError unless a model starts, and can't reach a file or a socket of ours."""
    find_bubblewrap()
    with tempfile.TemporaryDirectory() as name, socket.socket(socket.AF_UNIX) as listener:
        folder = Path(name)
        (private := folder / "private").touch()
        address = f"\0gaitbench-{os.getpid()}-{folder.name}"  # It has no file, and no port.
        listener.bind(address)
        listener.listen()
        given = {"file": str(private), "address": address}
        source = Source(folder / "probe.py", _MODEL.encode(), given, generated=True)
        sandbox = replace(sandbox, files=ModelFiles(folder, ()))
        try:
            with closing(SandboxPool(source, Needs(), Observer(), sandbox, folder)) as pool:
                pool.call(bind(Worker.describe))
        except NoSandboxError:
            raise
        except GaitbenchError as error:
            raise NoSandboxError(f"The sandbox failed its test. {error}") from None
