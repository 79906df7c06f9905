"""The first process in a sandbox. It starts the worker, and ends it at a limit or when asked.

When this process ends, for any reason, the kernel kills all others in the sandbox. The model can't
kill it, stop it or read its memory. It runs as a script, and imports only the standard library.
"""

import ctypes
import json
import os
import resource
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypedDict

POLL_SECONDS = 0.1
INODE_BYTES = 1024
_PR_SET_DUMPABLE = 4
_ADDRESS_SLACK = 8 * 2**30
"""Libraries and threads reserve memory that they never touch."""


class Orders(TypedDict):
    """The script's argument, as JSON. `control` and `inherited` are file descriptors."""

    command: list[str]
    control: int
    inherited: list[int]
    user: int | None
    seconds: float
    memory: int
    processes: int


def supervise(orders: Orders) -> str:
    """Run the command, and return why it ended: "time", "memory", "stopped" or its exit status."""
    deadline = time.monotonic() + orders["seconds"]
    _restrict(orders)
    worker = subprocess.Popen(orders["command"], pass_fds=orders["inherited"])
    for descriptor in orders["inherited"]:
        os.close(descriptor)
    try:
        return _watch(worker, orders, deadline)
    finally:
        worker.kill()
        worker.wait()  # So that its CPU time counts as the driver's.


def _watch(worker: "subprocess.Popen[bytes]", orders: Orders, deadline: float) -> str:
    driver = select.poll()
    driver.register(orders["control"], select.POLLIN)  # It is also ready if the driver has died.
    while not driver.poll(POLL_SECONDS * 1000):
        ended = iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0))
        for process, status in islice(ended, orders["processes"]):
            if process == worker.pid:
                return str(os.waitstatus_to_exitcode(status))
        if time.monotonic() > deadline:
            return "time"
        # The second measure is exact but slow. The first counts a shared page in each process.
        if all(_memory(exact=exact) > orders["memory"] for exact in (False, True)):
            return "memory"
    return "stopped"


def _restrict(orders: Orders) -> None:
    Path("/proc/self/oom_score_adj").write_text("1000")  # If memory runs out, kill these first.
    if (user := orders["user"]) is not None:
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0):
        raise OSError("prctl failed")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Process 1 gets only the signals that it handles.
    for kind, wanted in (
        (resource.RLIMIT_NPROC, orders["processes"]),
        (resource.RLIMIT_DATA, 2 * orders["memory"] + _ADDRESS_SLACK),
        (resource.RLIMIT_CORE, 1),  # With 0, a crash would still start the machine's reporter.
    ):
        hard = resource.getrlimit(kind)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(kind, (limit, limit))


def _memory(*, exact: bool) -> int:
    """Return the bytes that the model holds, without the scratch folder's contents."""
    private = shared = 0
    for task in _live_tasks():
        with suppress(FileNotFoundError, ProcessLookupError):
            sizes = _sizes(task / "status")
            if exact:
                with suppress(PermissionError):  # A process that hides this is counted in full.
                    shares = _sizes(task / "smaps_rollup")
                    names = {"RssAnon": "Pss_Anon", "RssShmem": "Pss_Shmem", "VmSwap": "SwapPss"}
                    sizes |= {name: shares[own] for name, own in names.items() if own in shares}
            private += _total(sizes, ["RssAnon", "VmSwap", "VmPTE"])
            shared += _total(sizes, ["RssShmem"])
    scratch, named = os.statvfs("/tmp"), os.statvfs("/dev/shm")
    inodes = sum(disk.f_files - disk.f_ffree for disk in (scratch, named))
    in_files = (named.f_blocks - named.f_bfree) * named.f_frsize
    return private + max(shared, in_files) + inodes * INODE_BYTES


def _live_tasks() -> Iterator[Path]:
    """Yield a running thread of each process. The first thread may have ended before the rest."""
    for process in Path("/proc").iterdir():
        if process.name.isdigit() and process.name != "1":
            with suppress(FileNotFoundError, ProcessLookupError):
                for task in (process / "task").iterdir():
                    if "RssAnon" in _sizes(task / "status"):
                        yield task
                        break


def _sizes(file: Path) -> dict[str, int]:
    lines = (line.split() for line in file.read_bytes().split(b"\n") if line.endswith(b" kB"))
    return {
        words[0].decode().rstrip(":"): int(words[1]) * 1024
        for words in lines
        if words[0] != b"Name:"
    }


def _total(sizes: dict[str, int], names: Iterable[str]) -> int:
    return sum(sizes.get(name, 0) for name in names)


if __name__ == "__main__":
    given: Orders = json.loads(sys.argv[1])
    os.write(given["control"], supervise(given).encode())
