import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

import gaitbench
from gaitbench.protocols.competition.key import CompetitionKey
from gaitbench.protocols.competition.storage import CompetitionStorage

SECRET = "5e" * 32


@dataclass
class Cup:
    """A competition on the small walkers, and what `gei` predicts for it."""

    key: CompetitionKey
    export: Path
    predictions: Path

    def table(self):
        return pd.read_csv(self.predictions, dtype=str, keep_default_na=False)


@pytest.fixture(scope="session")
def organised(small_walkers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cup")
    shutil.copytree(small_walkers, folder / "organiser")
    export, predictions = folder / "cup.zip", folder / "gei.csv"
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GAITBENCH_DATABASE_URL", raising=False)
        patch.setenv("GAITBENCH_HOME", str(folder / "organiser"))
        with pytest.MonkeyPatch.context() as fixed:
            fixed.setattr(secrets, "token_hex", lambda _: SECRET)
            gaitbench.create_competition("cup", "walkers/per-view", export, public=0.5)
        key = CompetitionStorage("cup").key()
        patch.setenv("GAITBENCH_HOME", str(folder / "entrant"))
        gaitbench.predict("gei", export, predictions, workers=0)
    return folder / "organiser", Cup(key, export, predictions)


@pytest.fixture
def cup(organised, home, no_mlflow):
    """The test's home is the organiser's, with no entry yet."""
    shutil.copytree(organised[0], home, dirs_exist_ok=True)
    return organised[1]


@pytest.fixture
def enter(tmp_path):
    """Sends a table, text or bytes as a team's CSV, and returns the public scores."""

    def send(content, team="Team", name="cup"):
        path = tmp_path / "sent.csv"
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return gaitbench.score_entry(name, path, team=team).set_index("metric")

    return send
