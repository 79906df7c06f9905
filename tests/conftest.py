import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has an empty home of its own."""
    monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return tmp_path / "home"


def outside(name):
    path = Path(os.environ.get("GAITBENCH_TEST_DATA", os.devnull)) / name
    if not path.exists():
        pytest.skip(f"GAITBENCH_TEST_DATA holds no {name}")
    return path


@pytest.fixture(scope="session")
def casia_a():
    return outside("GaitDatasetA-silh")


@pytest.fixture(scope="session")
def casia_c():
    return outside("GaitDatasetC-silh")


@pytest.fixture(scope="session")
def opengait():
    """A checkout of OpenGait."""
    return outside("OpenGait")


@pytest.fixture(scope="session")
def torchreid():
    """A checkout of torchreid."""
    return outside("deep-person-reid")
