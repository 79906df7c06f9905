import pytest

from gaitbench.protocols.datasets import add_walkers
from gaitbench.protocols.datasets.walkers import Walkers
from tests.postgres import postgres, postgres_server  # noqa: F401 (fixtures)
from tests.runner.intake.serving import use_for_trials


@pytest.fixture(scope="session")
def trial_walkers(tmp_path_factory):
    """A home with ten walkers. Six are for training, so a model can tell them from `walkers`."""
    folder = tmp_path_factory.mktemp("trial")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAITBENCH_HOME", str(folder))
        add_walkers(Walkers(seed=1, subjects=10, views=(54, 90), runs=(6, 1, 1), frames=4))
    return folder


@pytest.fixture
def lab(walkers, trial_walkers):
    """The owner's home. The small walkers stand for its private data."""
    use_for_trials(trial_walkers)
