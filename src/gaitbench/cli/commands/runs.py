"""The commands that run a suite, and that watch or cancel runs."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from ..options import Address, Fresh, Json, Reuse, Workers
from ..output import own_stdout

if TYPE_CHECKING:
    from ...harness.results.entries import Entry

_NAME = "A run's id, a batch's id or a submission's name."
Name = Annotated[str, typer.Argument(help=_NAME)]


def run(
    suite: Annotated[str, typer.Argument(help="A TOML file, or a built-in such as baselines.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan and what is cached.")
    ] = False,
    workers: Workers = None,
    address: Address = None,
    fresh: Fresh = False,
    reuse: Reuse = False,
    as_json: Json = False,
) -> None:
    """Score many submissions, parameters, protocols and seeds as one pool of work."""
    from ...harness.results.entries import by_board, title
    from ...harness.results.report.formatting import score_text
    from ...runner.request import ExecutionOptions, RunReport
    from ...runner.run_submissions import run_submissions
    from ...runner.suites import plan_table, raise_failures, read_suite
    from ...terminal import Terminal
    from ..tables import Printer

    orders = [(order, RunReport(order.label)) for order in read_suite(suite)]
    with own_stdout(as_json) as stdout:
        with Terminal() as terminal:

            def show(entry: "Entry") -> None:
                metric, board = entry.headline[0], title(entry.board, entry.first.protocol)
                terminal.say(
                    f"{entry.submission.name} on {board}: {metric} {score_text(entry, metric)}"
                )

            run_submissions(
                orders,
                ExecutionOptions(workers, address, fresh, reuse),
                terminal,
                show,
                dry_run=dry_run,
            )
        printer = Printer(stdout, quiet=as_json)
        if as_json:
            documents = [report.document() for _, report in orders]
            rows = plan_table(orders).to_dict("records") if dry_run else documents
            print(json.dumps(rows), file=stdout)
        for order, report in (pair for pair in orders if pair[1].planned):
            printer.heading(order.label)
            printer.frame(plan_table([(order, report)]).drop(columns="submission"))
        for entries in by_board([entry for _, report in orders for entry in report.entries]):
            printer.ranking(entries, cost=False)
    raise_failures(orders)


def status(
    name: Annotated[str | None, typer.Argument(help=_NAME)] = None,
    everything: Annotated[bool, typer.Option("--all", help="Earlier runs too.")] = False,
    as_json: Json = False,
) -> None:
    """Show the runs under way and the latest ones, with the reason for each failure."""
    from ...harness.results.report.formatting import parameters_text
    from ...runner.run_status import chosen_attempts
    from ..tables import Printer

    attempts, printer = chosen_attempts(name, everything), Printer()
    if as_json:
        print(json.dumps([attempt.model_dump(mode="json") for attempt in attempts]))
        return
    if not attempts:
        printer.line("Nothing has run yet. Start with: gaitbench submit gei")
    for before, attempt in zip([None, *attempts], attempts, strict=False):
        if not before or before.batch != attempt.batch:
            when = attempt.started.astimezone().strftime("%Y-%m-%d %H:%M")
            printer.heading(f"Batch {attempt.batch}, started {when} on {attempt.host}")
        facts = [
            parameters_text(attempt.parameters),
            f"{len(attempt.scored)} scored",
            attempt.doing,
        ]
        details = "; ".join(filter(None, facts))
        printer.line(f"{attempt.id}  {attempt.state:<11}  {attempt.name}: {details}")
        for protocol, reason in (attempt.skipped | attempt.failed).items():
            where = "" if protocol == "*" else f"{protocol}: "
            printer.line(f"{'':23}{where}{reason.splitlines()[0]}", "dim")


def logs(
    name: Name,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the run ends.")] = False,
) -> None:
    """Print a run's output."""
    from ...runner import run_status
    from ...terminal import strip_control_codes

    for piece in run_status.follow(name) if follow else [run_status.logs(name)]:
        print(strip_control_codes(piece), end="", flush=True)


def cancel(name: Name) -> None:
    """Stop a run, or a whole batch. Finished work is kept."""
    from ...runner.run_status import cancel as ask

    print(f"Cancelling {', '.join(ask(name))}.")


COMMANDS: list[Callable[..., None]] = [run, status, logs, cancel]
