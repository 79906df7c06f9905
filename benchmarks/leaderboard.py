"""How long a visitor waits for the leaderboard, with 1,000 submissions on each of 20 protocols.

    python -m benchmarks.leaderboard [--submissions 1000] [--protocols 20] [--home FOLDER]

The scores are made up. Each result has the size of a real one on CASIA-B: 50 test subjects, and
every metric of `casia-b/lt` with its sums by subject. Times run from the browser's request until
the rows are on the page. It needs `chromium`, and about 1 GB of disk.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Page
from sqlmodel import insert, literal, select

from benchmarks.browsing import chromium, serving
from benchmarks.features.bench import HEADER, Bench
from gaitbench.harness.execution.messages import Outputs
from gaitbench.harness.metrics.scorecard import Scorecard
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Board, Detail, Result, Submission
from gaitbench.harness.results.entries import load_boards
from gaitbench.harness.results.recording import RunInfo, record
from gaitbench.harness.results.training import TrainingHistory
from gaitbench.protocols.protocol import one_protocol
from gaitbench.runner.boards import board_row

REPEATS = 5
SOURCE = "# A submission's source, of a usual length.\n" * 250

Row = Callable[[str, float, float, float], None]
"""Takes a case's name, its wait, and the server's CPU time and megabytes."""


def template(rng: np.random.Generator) -> tuple[Board, Scorecard]:
    """Score random embeddings under CASIA-B's protocol."""
    runs = [*product(["nm"], range(1, 7)), *product(["bg", "cl"], [1, 2])]
    rows = [
        (f"{subject:03d}", condition, f"{run:02d}", f"{view:03d}", 80, 0.2)
        for subject, (condition, run), view in product(range(1, 125), runs, range(0, 181, 18))
    ]
    walks = pd.DataFrame(
        rows, columns=["subject", "condition", "run", "view", "frames", "intensity"]
    )
    applied = one_protocol("casia-b/lt").over(walks, None)
    outputs = Outputs(rng.random((len(walks), 1, 8)), applied.split.test, "euclidean")
    card = applied.protocol.kind.score(walks, applied.split, [outputs])
    return board_row(applied, synthetic=True), card


def fill(submissions: int, protocols: int) -> None:
    rng = np.random.default_rng(0)
    board, shape = template(rng)
    subjects = np.arange(len(shape.subjects))
    ease = rng.normal(0, 0.08, len(subjects))
    for index in range(submissions):
        card = replace(shape, metrics=dict(shape.metrics), sums={}, outcomes={}, charts=[])
        skill = rng.uniform(0.3, 0.9) + ease
        for metric in shape.sums:
            credit = (skill + rng.normal(0, 0.05, len(subjects))).clip(0, 1)
            card.add_rate(metric, credit, np.ones(len(subjects)), subjects)
        cost = {"parameters": 10 ** rng.uniform(4, 8), "seconds_a_walk": 10 ** rng.uniform(-4, -1)}
        name = f"model-{index:04d}"
        submission = Submission(id=rng.bytes(16).hex(), name=name, sources={"model.py": SOURCE})
        record(
            submission, board, RunInfo(board.protocol, 0, TrainingHistory(), "", cost, {}, {}), card
        )
    # The other boards get copies of those results, less the matrices, which no table reads.
    table, details = Result.__table__, Detail.__table__
    with transaction(write=True) as session:
        for index in range(1, protocols):
            key = f"copy{index:02d}"
            session.add(Board(**board.model_dump() | {"id": key, "protocol": f"made-up/{key}"}))
            session.flush()
            changed = {"id": table.c.id + key, "board_id": literal(key)}
            changed["protocol"] = literal(f"made-up/{key}")
            copies = select(*(changed.get(column.name, column) for column in table.c))
            copies = copies.where(table.c.board_id == board.id)
            session.exec(insert(table).from_select(list(table.c), copies))
            changed = {"result_id": details.c.result_id + key, "matrices": literal("[]")}
            copies = select(*(changed.get(column.name, column) for column in details.c))
            copies = copies.join_from(details, table).where(table.c.board_id == board.id)
            session.exec(insert(details).from_select(list(details.c), copies))


def visit(page: Page, address: str, server: psutil.Process, row: Row) -> None:
    boards = [board.id for board in load_boards()]

    def timed(what: str, repeats: int, act: Callable[[int], object], shown: str) -> None:
        waits, work = [], []
        for turn in range(repeats):
            start, used = time.perf_counter(), sum(server.cpu_times()[:2])
            act(turn)
            # Playwright's own waits look again only every half second.
            page.wait_for_function(f"turn => {shown}", arg=turn, polling=10)
            waits.append(time.perf_counter() - start)
            page.wait_for_selector("[data-test-script-state=notRunning]")
            work.append(sum(server.cpu_times()[:2]) - used)
        wait, cpu = map(statistics.median, (waits, work))
        row(what, wait, cpu, server.memory_info().rss / 2**20)

    def text(selector: str) -> str:
        return f"document.querySelector('{selector}')?.textContent"

    def open_board(index: int) -> None:
        page.goto(f"{address}/?board={boards[index % len(boards)]}", wait_until="commit")

    def search(turn: int) -> None:
        page.get_by_role("searchbox", name="Search").fill(f"model-000{turn}")
        page.keyboard.press("Enter")

    cell = text("table.board td")
    timed("The first visit, with an empty browser cache", 1, open_board, cell)
    timed("A link to a board that nobody has opened", REPEATS, lambda t: open_board(t + 1), cell)
    timed("A link to a board that was opened before", REPEATS, lambda _: open_board(REPEATS), cell)
    alone = "document.querySelectorAll('table.board tbody tr').length == 1"
    timed("A filter", REPEATS, search, f"{alone} && {text('td strong')} == 'model-000' + turn")
    overview = f"{address}/overview"
    timed("The overview, the first time", 1, lambda _: page.goto(overview), text("table.overview"))


def browse(row: Row) -> None:
    with serving() as served, chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(30_000)
        visit(page, served.address, psutil.Process(served.pid).children()[0], row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--submissions", type=int, default=1000)
    parser.add_argument("--protocols", type=int, default=20)
    parser.add_argument("--home", type=Path, help="A folder that keeps the results between runs.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GAITBENCH_HOME"] = str(options.home or folder)
        os.environ.pop("GAITBENCH_DATABASE_URL", None)
        if not load_boards():
            fill(options.submissions, options.protocols)
        print(HEADER)
        browse(Bench.row)


if __name__ == "__main__":
    main()
