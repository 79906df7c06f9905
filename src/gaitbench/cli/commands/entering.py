"""The entrant's commands: `submit --to`, and `entries`."""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer

import gaitbench

from ..options import Json, parameters

To = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="Send the model, or a competition's CSV, to this intake. Your team's token is asked "
        "for, or read from GAITBENCH_TOKEN.",
    ),
]
EntryName = Annotated[
    str | None, typer.Option(help="With --to, the entry's name. By default, the file's name.")
]
PublicSource = Annotated[
    bool, typer.Option("--public-source", help="With --to, show the code on the leaderboard.")
]
NoWait = Annotated[bool, typer.Option("--no-wait", help="With --to, don't wait for the score.")]

_ONLY_WITH_TO = {"to", "name", "public_source", "no_wait"}
_ALSO_WITH_TO = {"submission", "settings", "weights", "as_json"}


def send_if_asked(context: typer.Context) -> bool:
    """Send `submit`'s model if it has --to, and return whether it has. Refuse unused options."""
    options = context.params
    given = {
        option.name: max(option.opts, key=len)
        for option in context.command.params
        if getattr(context.get_parameter_source(option.name or ""), "name", "") == "COMMANDLINE"
    }
    if "to" not in given:
        if unused := [flag for name, flag in given.items() if name in _ONLY_WITH_TO]:
            raise gaitbench.GaitbenchError(f"Give --to URL, or leave out {' and '.join(unused)}.")
        return False
    if unused := [f for name, f in given.items() if name not in _ONLY_WITH_TO | _ALSO_WITH_TO]:
        raise gaitbench.GaitbenchError(
            f"With --to, the intake's owner decides how a model is run. Leave out "
            f"{' and '.join(unused)}."
        )
    is_watched = sys.stdin.isatty() and sys.stderr.isatty()
    gaitbench.send_entry(
        options["submission"],
        options["to"],
        parameters=parameters(options["settings"]),
        weights=options["weights"],
        name=options["name"],
        public_source=options["public_source"],
        wait=not options["no_wait"],
        confirm=partial(typer.confirm, "Send it?", default=True, err=True) if is_watched else None,
        on_status=_print_json if options["as_json"] else _print_scores,
    )
    return True


def entries(
    url: Annotated[str, typer.Argument(help="The intake's address.")],
    entry: Annotated[
        str | None, typer.Argument(help="An entry's id, to see its log and wait for its score.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the entries that your team sent to an intake, or follow one.

    Your team's token is asked for, or read from GAITBENCH_TOKEN.

    \b
    Example:
      gaitbench entries https://lab.example.org/intake
    """
    if entry:
        gaitbench.follow_entry(url, entry, on_status=_print_json if as_json else _print_scores)
        return
    team = gaitbench.sent_entries(url)
    if as_json:
        _print_json(team)
        return
    rules = team["intake"]
    facts = {
        "Team": team["team"],
        "Scored on": rules["competition"] or ", ".join(rules["protocols"]),
        "Entries left today": team["left_today"],
        "Entries left in all": team["left"],
        "Deadline": rules["deadline"],
        "Leaderboard": rules["leaderboard"],
    }
    print(*(f"{name}: {value}" for name, value in facts.items() if value is not None), sep="\n")
    for status in team["entries"]:
        state = status["state"] + (f" behind {status['ahead']}" if status["ahead"] else "")
        print(f"\n{status['id']}  {status['created'][:10]}  {status['name']}: {state}")
        for line in filter(None, [status["message"], *_score_lines(status)]):
            print(f"  {line}")


def _print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document))


def _print_scores(status: dict[str, Any]) -> None:
    if lines := _score_lines(status):
        has_intervals = any(score["low"] is not None for score in status["scores"])
        heading = f"{status['name']}, with 95% intervals" if has_intervals else status["name"]
        print(f"\n{heading}:", *lines, sep="\n  ")


def _score_lines(status: dict[str, Any]) -> list[str]:
    lines = []
    for score in status["scores"]:
        form = "{:.1%}" if score["percent"] else "{:g}"
        value, *ends = (
            form.format(score[k]) for k in ("value", "low", "high") if score[k] is not None
        )
        interval = f" [{', '.join(ends)}]" if ends else ""
        lines.append(f"{score['protocol']}  {score['metric']}  {value}{interval}")
    return lines


COMMANDS: list[Callable[..., None]] = [entries]
