import os
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel, func, select

from gaitbench import GaitbenchError
from gaitbench.harness.observer import Observer
from gaitbench.harness.results.db import backends
from gaitbench.harness.results.db.backends import SETTING
from gaitbench.harness.results.db.database import UnavailableError, claim, transaction, with_retries
from gaitbench.harness.results.db.tables import Result, Submission
from gaitbench.harness.results.entries import load_boards, load_entries
from tests.harness.results.samples import store
from tests.postgres import PASSWORD, free_port


class Acting(Observer):
    def __init__(self, act):
        self.say = lambda text: act()


def test_the_migrations_build_the_tables_that_the_code_expects(postgres, home):
    with transaction() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, SQLModel.metadata) == []
    assert not (home / "results.db").exists()


def test_writers_at_once_migrate_once_and_share_one_board(either_database):
    together = threading.Barrier(8)

    def write(index):
        together.wait()
        # Each would make a board with another id, so no constraint would stop a second.
        store(str(index), level=0.25 + index * 1e-5)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert (len(load_boards()), len(load_entries())) == (1, 8)


def test_a_reader_sees_one_moment(postgres):
    count = select(func.count()).select_from(Result)
    with transaction() as session:
        assert session.exec(count).one() == 0
        store("a")
        assert session.exec(count).one() == 0


@pytest.mark.parametrize(
    "form",
    [
        "postgres://team:{password}@127.0.0.1:{port}/{name}",
        "postgresql://127.0.0.1:{port}/{name}?user=team&password={password}",
    ],
)
def test_either_scheme_will_do_and_a_password_need_not_be_encoded(postgres, monkeypatch, form):
    store("a")
    name = os.environ[SETTING].rpartition("/")[2]
    monkeypatch.setenv(SETTING, form.format(password=PASSWORD, port=postgres.port, name=name))
    assert len(load_entries()) == 1


def test_odd_characters_and_numbers_are_stored(either_database):
    odd = {"nan": float("nan"), "far": [float("-inf")], "text": "a\0b\udc80é"}
    store("a\0b\udc80é", parameters=odd)
    (entry,) = load_entries()
    assert entry.submission.name == "a\ufffdb\\udc80é"
    assert entry.submission.parameters == odd | {"nan": None, "far": [None]}


def test_a_restart_in_the_middle_of_a_write_loses_and_doubles_nothing(postgres):
    store("before")
    calls = []

    def write():
        with transaction(write=True) as session:
            session.add(Submission(id="cut", name="cut"))
            session.flush()
            calls.append(None)
            if len(calls) == 1:
                postgres.kill()
        return store("during")

    starting = threading.Timer(0.5, postgres.start)
    assert with_retries(write, Acting(starting.start))
    starting.join()
    assert len(calls) == 2
    postgres.restart()  # Between transactions it takes no patience.
    assert [entry.submission.name for entry in load_entries()] == ["before", "during"]


def test_patience_ends(postgres):
    store("a")
    postgres.kill()
    with pytest.raises(UnavailableError, match=r"team:\*\*\*@127.0.0.1"):
        with_retries(load_entries, seconds=0.2)


def test_a_locked_file_is_waited_for(monkeypatch):
    monkeypatch.setattr(backends, "LOCK_SECONDS", 0)
    holder = transaction(write=True)
    holder.__enter__()
    with_retries(lambda: store("a"), Acting(lambda: holder.__exit__(None, None, None)))
    assert len(load_entries()) == 1


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://team:hush@no/1@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://team:{password}@127.0.0.1:{port}/absent", '"absent" does not exist'),
        ("postgresql://127.0.0.1:{closed}/x?password=hush", "Connection refused"),
        ("postgresql://team:hush@127.0.0.1:{port}/x?colour=red", "invalid connection option"),
        ("postgresql://team:hush@127.0.0.1:port/x", "not of the form"),
        ("mysql://team:hush@127.0.0.1:{closed}/x", "not of the form"),
        ("host=127.0.0.1 password=hush", "not of the form"),
    ],
)
def test_a_database_that_is_wrong_from_the_start_fails_at_once(postgres, monkeypatch, url, cause):
    monkeypatch.setenv(
        SETTING, url.format(port=postgres.port, closed=free_port(), password=PASSWORD)
    )
    with pytest.raises(GaitbenchError, match=cause) as caught:
        with_retries(load_entries, Acting(lambda: pytest.fail("It waited.")))
    assert SETTING in str(caught.value)
    assert "hush" not in str(caught.value)


def test_a_database_upgraded_by_a_colleague_is_refused(postgres):
    store("a")
    with psycopg.connect(os.environ[SETTING]) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(GaitbenchError, match="newer gaitbench"):
        store("b")


def test_a_job_has_one_holder_at_a_time(either_database):
    with claim("job") as first, claim("job") as second, claim("other") as other:
        assert (bool(first), bool(second), bool(other)) == (True, False, True)
        store("Writers aren't held up")
    with claim("job") as later:
        assert later
