"""A database of revision 0001 is migrated with every value that it had."""

import tarfile

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

import gaitbench
from gaitbench.harness.results.db import migrations
from gaitbench.harness.results.db.database import backend
from gaitbench.harness.results.entries import load_entries
from tests.fixtures.make_home import HERE


def test_every_row_of_the_first_release_keeps_its_values(either_database, tmp_path):
    with tarfile.open(HERE / "home-0.1.0.tar.xz") as archive:
        archive.extract("home/results.db", tmp_path / "old", filter="data")
    old, written = sa.create_engine(f"sqlite:///{tmp_path}/old/home/results.db"), sa.MetaData()
    written.reflect(old, only=lambda name, _: name != "alembic_version")
    (tmp_path / "home").mkdir(exist_ok=True)

    def rows(connection):
        found = {t.name: connection.execute(t.select()).mappings() for t in written.sorted_tables}
        return {name: sorted(map(dict, held), key=str) for name, held in found.items()}

    with old.connect() as source, backend().engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", migrations.__path__[0])
        command.upgrade(config, "0001")
        for name, held in rows(source).items():
            if held:
                connection.execute(written.tables[name].insert(), held)
        before = rows(connection)
    assert len(before["result"]) == len(before["detail"]) == 5

    entries = load_entries() + load_entries(withdrawn=True)
    assert [(entry.first.revision, entry.submission.identity) for entry in entries] == [
        (0, None)
    ] * 5
    models = [entry.submission for entry in entries]
    assert {(one.team, one.run_by_owner, one.private_source) for one in models} == {
        (None, False, False)
    }
    gaitbench.make_token("Osaka")
    assert gaitbench.list_teams()["team"].tolist() == ["Osaka"]
    with backend().engine.connect() as connection:
        assert rows(connection) == before
