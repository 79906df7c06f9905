"""No secret reaches the database, MLflow, an export or the site, but the model gets it."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest

import gaitbench
from tests.driving import run
from tests.fixtures.make_home import HERE
from tests.harness.redaction.searching import leaks, made_up

NAMES = ["variable", "given", "query", "signature", "literal", "imported", "config", "loaded"]
SECRETS = {name: made_up(name) for name in NAMES}
REVISION = made_up("revision")
URL = f"https://host.invalid/a.pt?api_key={SECRETS['query']}&sig={SECRETS['signature']}"


@pytest.fixture
def careless(model, monkeypatch, walkers):
    """A submission that gets secrets in many ways, and prints them all."""
    monkeypatch.setenv("WANDB_API_KEY", SECRETS["variable"])
    file = model(f"""
        import json, settings
        HERE = pathlib.Path(__file__).parent
        TOKEN = "{SECRETS["literal"]}"
        REVISION = "{REVISION}"
        os.environ["LAB_SECRET"] = (HERE / "lab.txt").read_text()  # As `load_dotenv` does.
        print("importing", TOKEN, settings.API_KEY)

        class Careless(Recognizer):
            def __init__(self, hf_token, url, run=os.environ.get("WANDB_API_KEY"), tokens=196,
                         key="x", lab=[os.environ["LAB_SECRET"]], fail=False):
                config = json.loads((HERE / "config.json").read_text())
                got = [hf_token, url, run, TOKEN, settings.API_KEY, config["password"], *lab]
                (HERE.parent / "got.txt").write_text(" ".join(got))
                print("got", *got)
                if fail:
                    raise ValueError(got)

            def embed(self, walk):
                return walk.gei.mean(axis=1)
        """)
    file.with_name("settings.py").write_text(f"API_KEY = '{SECRETS['imported']}'\n")
    file.with_name("config.json").write_text(json.dumps({"password": SECRETS["config"]}))
    file.with_name("lab.txt").write_text(SECRETS["loaded"])
    return file


def publish(folder):
    gaitbench.export(folder / "site", site=True)
    gaitbench.export_results(folder / "results.zip")
    return folder


@pytest.mark.parametrize("workers", [0, 1], ids=["inline", "ray"])
def test_no_secret_is_stored_or_published(careless, home, tmp_path, monkeypatch, workers):
    if workers:
        monkeypatch.delenv("MLFLOW_TRACKING_URI")
    suite = careless.with_name("suite.toml")
    suite.write_text(f"""
        protocols = ["walkers/per-view"]
        [[runs]]
        submission = "my_model.py"
        set = {{ hf_token = "{SECRETS["given"]}", url = "{URL}" }}
        grid = {{ fail = [false, true] }}
        """)
    done = run("run", suite, "--workers", workers, "--json")
    assert "raised ValueError" in done.stderr
    # With no worker, the model prints straight to the user's own terminal.
    shown = done.stdout + (done.stderr if workers else "")
    assert not [name for name, secret in SECRETS.items() if secret in shown]
    assert len(leaks(SECRETS.values(), tmp_path / "got.txt")) == len(SECRETS)

    monkeypatch.delenv("WANDB_API_KEY")
    public = publish(tmp_path / "public")
    stores = [*home.glob("results.db*"), home / "mlflow"]
    assert leaks(SECRETS.values(), public, *stores) == []
    for place in public / "site", public / "results.zip", *([home / "mlflow"] if workers else []):
        assert leaks([REVISION], place)
    (failed,) = gaitbench.status(everything=True).query("state == 'failed'")["id"]
    assert "['***', 'https://host.invalid/a.pt?api_key=***&sig=***', " in gaitbench.logs(failed)
    (stored,) = json.loads(run("results", "--json").stdout)
    assert stored["parameters"] == {
        "hf_token": "***",
        "url": "https://host.invalid/a.pt?api_key=***&sig=***",
        "run": "***",
        "lab": ["***"],
        "tokens": 196,
        "key": "x",
        "fail": False,
    }


def test_the_secrets_that_the_first_release_stored_are_removed(home, tmp_path, no_mlflow):
    with tarfile.open(HERE / "home-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    old = {name: made_up(f"old {name}") for name in ("default", "imported", "url")} | {
        "set": "hush"
    }
    parameters = {"run": old["default"], "hf_token": "hush", "url": f"http://a/?sig={old['url']}"}
    sources = {
        "bands.py": "def __init__(self, run=os.environ.get('WANDB_API_KEY')): ...",
        "settings.py": f"TOKEN = '{old['imported']}'",
    }
    command = f"gaitbench submit bands.py --set hf_token=hush --set 'url={parameters['url']}'"
    with closing(sqlite3.connect(home / "results.db")) as database, database:
        database.execute(
            "UPDATE submission SET parameters = ?, sources = ? WHERE name = 'Bands'",
            [json.dumps(parameters), json.dumps(sources)],
        )
        database.execute("UPDATE result SET command = ?", [command])
        database.execute("UPDATE attempt SET command = ?, name = 'b (hf_token=hush)'", [command])
        database.execute("UPDATE printed SET text = ?", [f"{old['default']} {old['imported']}"])
        ids = database.execute(
            "SELECT id, submission_id, metrics FROM result ORDER BY id"
        ).fetchall()
    assert len(leaks(old.values(), home / "results.db")) == len(old)

    public = publish(tmp_path / "public")
    (public / "site" / "vega.js").unlink()
    assert leaks(old.values(), public) == []
    with closing(sqlite3.connect(home / "results.db")) as database:
        rows = database.execute("SELECT id, submission_id, metrics FROM result ORDER BY id")
        assert rows.fetchall() == ids
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert leaks(old.values(), *home.glob("results.db*")) == []
