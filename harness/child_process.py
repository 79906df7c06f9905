"""Child processes that end with their parent, even if that is killed outright."""

import os
import runpy
import sys
import threading
import time


def child_command(module: str, *arguments: str) -> list[str]:
    """Return a command that is `python -m module`, but ends when this process does."""
    return [sys.executable, "-P", "-m", __name__, str(os.getpid()), module, *arguments]


def end_with(parent: int) -> None:
    """Start a thread that ends this process once its parent has gone."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if sys.platform != "win32":  # There a parent may be a launcher, and never changes.
        threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    end_with(int(sys.argv[1]))
    del sys.argv[:2]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
