"""The command line. A command reads its options, calls a public function, and prints.

Heavy libraries are imported only when a command runs, so that `--help` is quick.
"""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

import gaitbench

from ..harness.redaction import redacted
from .commands import (
    competitions,
    data,
    entering,
    intake,
    maintenance,
    paper,
    redoing,
    results,
    runs,
    submissions,
    weights,
)

app = typer.Typer(
    help="Benchmark gait recognition under standard protocols.\n\nStart with: gaitbench submit gei",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *submissions.COMMANDS,
    *weights.COMMANDS,
    *redoing.COMMANDS,
    *runs.COMMANDS,
    *competitions.COMMANDS,
    *entering.COMMANDS,
    *data.COMMANDS,
    *results.COMMANDS,
    *paper.COMMANDS,
    *maintenance.COMMANDS,
):
    app.command(command.__name__.rstrip("_"))(command)
app.add_typer(data.app, name="data")
app.add_typer(competitions.app, name="competition")
app.add_typer(intake.app, name="intake")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gaitbench {version('gaitbench')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def _stop(number: int, frame: object) -> None:
    # Ignore a second Ctrl-C, so that the clean-up finishes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.write(2, b"\nInterrupted. Finished work is kept.\n")
    raise KeyboardInterrupt


def main() -> None:
    """Run the command in `sys.argv`. An error that the user can fix prints with no traceback."""
    gc.set_threshold(10_000)  # At Python's 700, collections take a sixth of the imports' time.
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="gaitbench")
    except gaitbench.GaitbenchError as error:
        sys.exit(redacted(str(error)))
    except ImportError as error:
        sys.exit(
            f"A library doesn't load: {error}. Install it again. To check them all, run "
            "`gaitbench doctor`, or call gaitbench.doctor() in Python."
        )
    except RuntimeError as error:
        if "home directory" not in str(error):  # What pathlib says of ~nobody/file.
            raise
        sys.exit("A path starts with ~ and the name of no user here. Write it out in full.")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"{where}{error.strerror or error}. Fix that, and run the command again.")
    finally:
        gc.freeze()  # This skips the last garbage collection, which takes half a second.
