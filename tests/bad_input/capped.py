"""Runs gaitbench's commands under caps on memory and CPU time. For Linux.

Each line of input has a folder and a command's arguments, and a line of output says how it ended.
A command has a process of its own, forked after the imports, which take longer than it does.
"""

import json
import os
import resource
import sys
import tempfile
import traceback
from importlib import import_module

import psutil

from gaitbench.cli import main

MORE_MEMORY = 2**30
SECONDS = 10


def run_capped(folder, arguments):
    os.chdir(folder)
    room = psutil.Process().memory_info().vms + MORE_MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (room, room))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as stop:
        print(stop.code, file=sys.stderr)
        return int(bool(stop.code))
    except BaseException:
        traceback.print_exc()
    return 2


def serve():
    for module in ("data_sets", "scoring.embeddings", "suites", "results.archive"):
        import_module(f"gaitbench.runner.{module}")
    for line in sys.stdin:
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            held = psutil.Process().memory_info().rss
            if not (child := os.fork()):
                for stream in (1, 2):
                    os.dup2(output.fileno(), stream)
                os._exit(run_capped(*json.loads(line)))
            _, status, used = os.wait4(child, 0)
            output.seek(0)
            grown = used.ru_maxrss * 1024 - held
            print(json.dumps([os.waitstatus_to_exitcode(status), grown, output.read()]), flush=True)


if __name__ == "__main__":
    serve()
