import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.metrics.scorecard import Scorecard
from gaitbench.harness.metrics.statistics.intervals import Estimate
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Submission
from gaitbench.harness.results.entries import load_boards, load_entries
from gaitbench.harness.results.recording import RunInfo, record
from gaitbench.harness.results.training import TrainingHistory
from gaitbench.protocols.content import Content
from gaitbench.protocols.datasets.walkers import Walkers, write_casia_b_tree
from gaitbench.protocols.protocol import one_protocol
from gaitbench.runner.boards import board_row
from tests.driving import submit


def store(name, walks, curves=None, content=None):
    board = board_row(one_protocol("walkers/per-view").over(walks, None), content, synthetic=True)
    card = Scorecard([], ["rank1"], {"rank1": Estimate(0.5)})
    record(
        Submission(id=name, name=name),
        board,
        RunInfo("p", 0, TrainingHistory(), "", {}, {}, curves or {}),
        card,
    )


def test_the_migrations_build_the_tables_that_the_code_expects():
    with transaction() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, SQLModel.metadata) == []


def test_a_newer_database_is_refused_untouched(home):
    gaitbench.results()
    with sqlite3.connect(home / "results.db") as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (home / "results.db").read_bytes()
    with pytest.raises(GaitbenchError, match="newer gaitbench"):
        submit("gei")
    assert (home / "results.db").read_bytes() == before


def test_a_damaged_database_is_named(home):
    home.mkdir()
    (home / "results.db").write_text("not a database, " * 99)
    with pytest.raises(GaitbenchError, match=r"results\.db: file is not a database"):
        gaitbench.results()


def test_a_result_lands_whole_or_not_at_all(walkers):
    with pytest.raises(Exception, match="not JSON serializable"):
        store("a", open_dataset("walkers").walks, {"loss": [(object, 1.0)]})
    assert not load_entries()


def test_writers_at_once_share_one_board(walkers):
    walks = open_dataset("walkers").walks
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: store(name, walks), "abcdefgh"))
    assert (len(load_boards()), len(load_entries())) == (1, 8)


@pytest.mark.parametrize(("steps", "frames", "boards"), [(2, 0, 1), (40, 0, 2), (0, 1, 2)])
def test_a_board_forgives_rounding_and_nothing_more(walkers, steps, frames, boards):
    walks = open_dataset("walkers").walks
    content = Content(("silhouettes",), {"silhouettes": np.zeros((len(walks), 8), np.uint8)})
    store("a", walks, content=content)
    walks.loc[440, "frames"] += frames
    content.fingerprints["silhouettes"][440] += steps
    store("b", walks, content=content)
    assert len(load_boards()) == boards


def test_a_folder_and_its_archive_share_a_board_under_any_name(tmp_path, no_mlflow):
    spec = Walkers(subjects=124, views=(0, 90), frames=3)
    write_casia_b_tree(tmp_path / "tree", spec, subjects=range(73, 78))
    gaitbench.add_data(tmp_path / "tree")
    gaitbench.add_data(
        shutil.make_archive(tmp_path / "copy", "zip", tmp_path / "tree"), name="copy"
    )
    scores = submit("gei", [])
    assert set(scores["protocol"]) == {"casia-b/lt", "copy/lt"}
    assert scores["synthetic"].all()
    assert not scores["complete"].any()
    assert (len(load_boards()), len(load_entries())) == (1, 1)


def test_without_the_postgresql_driver_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.setenv("GAITBENCH_DATABASE_URL", "postgresql://me:hush@127.0.0.1/no-driver")
    with pytest.raises(GaitbenchError, match=r"pip install .gaitbench\[postgres\]"):
        load_entries()
