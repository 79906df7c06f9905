"""Giving clips to a sandbox as pixels only.

A stored clip is a file in the home, and a composed one holds the true masks from which it is drawn.
So each stays with the driver, which decodes frames when the model asks for them.
"""

import io
import json
import os
import pickle
import socket
import socketserver
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Pixels
from ..errors import GaitbenchError
from ..scenes.scenes import PackedClip

SOCKET = "frames.socket"
MOST_READERS = 64
_REQUEST_BYTES = 2**20


@dataclass(frozen=True)
class RemoteClip:
    """A `PackedClip` in a sandbox. Each reading has its own connection, so forks can read too."""

    address: str
    digest: str
    frames: int
    height: int
    width: int

    def check(self) -> None:
        pass  # The driver has checked it.

    def decode(self, frames: Sequence[int] | None = None) -> Iterator[Pixels]:
        wanted = list(map(int, range(self.frames) if frames is None else frames))
        if not all(0 <= frame < self.frames for frame in wanted):
            raise ValueError(f"Frame numbers must be from 0 to {self.frames - 1}.")
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
            connection.connect(self.address)
            connection.sendall(json.dumps([self.digest, wanted]).encode() + b"\n")
            for _ in wanted:
                image = np.empty((self.height, self.width, 3), np.uint8)
                if stream.readinto(image.data.cast("B")) < image.size:
                    raise ValueError(
                        f"Frame numbers must rise, and at most {MOST_READERS} clips can be open."
                    )
                yield image


class FrameServer(socketserver.ThreadingUnixStreamServer):
    """Pickles calls for a sandbox, and serves the frames of the clips that were in them.

    Args:
        folder: Where its socket is made.
        seen_as: That folder's path in the sandbox.
    """

    daemon_threads = True
    request_queue_size = MOST_READERS

    def __init__(self, folder: Path, seen_as: Path) -> None:
        self.clips: dict[str, PackedClip] = {}
        self._address = str(seen_as / SOCKET)
        self._readers = threading.BoundedSemaphore(MOST_READERS)
        self._thread: threading.Thread | None = None
        opened = os.open(folder, os.O_PATH)  # A socket's path can have only about 100 characters.
        try:
            super().__init__(f"/proc/self/fd/{opened}/{SOCKET}", _FrameSender)
        finally:
            os.close(opened)
        (folder / SOCKET).chmod(0o666)

    def pickled(self, value: Any) -> bytes:
        """Return a pickle in which each clip is a `RemoteClip`."""
        clips, address = self.clips, self._address

        class Pickler(pickle.Pickler):
            def reducer_override(self, clip: Any) -> Any:
                if not (hasattr(type(clip), "decode") and hasattr(type(clip), "check")):
                    return NotImplemented
                clips[digest := clip.digest] = clip
                return RemoteClip, (address, digest, clip.frames, clip.height, clip.width)

        Pickler(content := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
        if clips and not self._thread:
            self._thread = threading.Thread(target=self.serve_forever, args=[0.1], daemon=True)
            self._thread.start()
        return content.getvalue()

    def close(self) -> None:
        if self._thread:
            self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._readers.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._readers.release()


class _FrameSender(socketserver.StreamRequestHandler):
    """Answers one request, which is a line of JSON with a clip's digest and some frame numbers."""

    server: FrameServer

    def handle(self) -> None:
        with suppress(OSError, ValueError, TypeError, KeyError, RecursionError, GaitbenchError):
            digest, frames = json.loads(self.rfile.readline(_REQUEST_BYTES))
            clip = self.server.clips[digest]
            if all(type(frame) is int and 0 <= frame < clip.frames for frame in frames):
                for image in clip.decode(list(frames)):
                    self.request.sendall(image.tobytes(), socket.MSG_NOSIGNAL)
