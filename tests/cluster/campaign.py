"""Kill actors, nodes, the driver, the database and MLflow at seeded moments of real suites.

    python -m tests.cluster.campaign --kills 100      (as root)

Each round starts with nothing cached or stored, and must end with the scores of an undisturbed
run, each once in the database and once in MLflow, and with no process left over.
"""

import argparse
import json
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

import gaitbench
from gaitbench.harness.observer import Observer
from gaitbench.harness.results.mlflow.mirror import catch_up
from gaitbench.runner.results.stored import stored_entries
from tests.cluster.lab import ADDRESS, laboratory
from tests.driving import COMMAND, strays, wait_until
from tests.mlflow_server import Mlflow
from tests.postgres import Postgres, kill_family

VICTIMS = ("actor", "node", "driver", "database", "mlflow")
MOST_A_ROUND = 15
MODEL = """
import os, time
import numpy as np
from gaitbench import Recognizer

class Patient(Recognizer):
    def __init__(self, name, power):
        self.name, self.power = name, power

    def fit(self, train):
        saved = train.folder / "total.npy"
        step, total = np.load(saved) if saved.exists() else (0, np.random.rand())
        for step in range(int(step), 10):
            total += train[step].gei.mean()
            time.sleep(0.2 * ("RAY_JOB_ID" in os.environ))
            np.save(train.folder / "next.npy", [step + 1, total])
            (train.folder / "next.npy").replace(saved)
            train.report(step=step + 1, total=10, loss=total)
        self.total = total

    def embed(self, walk):
        time.sleep(0.015 * ("RAY_JOB_ID" in os.environ))
        return walk.gei.ravel() ** (self.power * self.total)
"""
SUITE = """
[[runs]]
submission = "patient.py"
protocols = "walkers/per-view"
set.name = "round-{}"
grid.power = [1, 2]
seeds = 2
"""


def scores():
    return sorted(
        (entry.submission.parameters["power"], result.seed, json.dumps(result.metrics))
        for entry in stored_entries()
        for result in entry.results
    )


class Campaign:
    def __init__(self, folder, lab, postgres, mlflow, rng):
        self._folder, self._lab, self._postgres, self._rng = folder, lab, postgres, rng
        self._mlflow, self._driver = mlflow, None
        self._meanwhile = ThreadPoolExecutor(1)
        self._restarting = self._meanwhile.submit(mlflow.start)
        self._rounds, self.kills = 0, Counter()

    def set_up(self):
        (self._folder / "patient.py").write_text(MODEL)
        self._lab.start_node("first", wait=False)
        self._lab.start_node("second")
        self._begin()
        gaitbench.run(self._folder / "suite.toml", workers=0, quiet=True)
        self._expected = scores()
        self._restarting.result()
        assert len({metrics for *_, metrics in self._expected}) == 4

    def round(self, most):
        """Run the suite from nothing, and for as long as it lasts, kill what was killed least."""
        self._begin()
        wait_until(self._lab.all_up)
        self._start_driver()
        wait_until(self._lab.workers)
        for _ in range(most):
            time.sleep(self._rng.uniform(0.3, 3))
            if self._driver.poll() is not None:
                break
            up = [one for one in VICTIMS if one != "mlflow" or self._restarting.done()]
            victim = min(up, key=lambda one: self.kills[one] + self._rng.random())
            self.kills[victim] += getattr(self, f"_kill_{victim}")()
        code, said = self._driver.wait(600), (self._folder / "said").read_text()
        assert code == 0, said
        assert scores() == self._expected, said
        self._restarting.result()
        assert catch_up(Observer())
        name = f"round-{self._rounds} ("
        ours = [run["status"] for run in self._mlflow.runs() if run["run_name"].startswith(name)]
        assert ours == ["FINISHED"] * 4, said
        wait_until(lambda: not (self._lab.workers() or strays()), 60)

    def close(self):
        self._meanwhile.shutdown()
        if self._driver and self._driver.poll() is None:
            kill_family(self._driver)

    def _begin(self):
        self._rounds += 1
        (self._folder / "suite.toml").write_text(SUITE.format(self._rounds))
        (self._folder / "said").write_text("")
        os.environ["GAITBENCH_DATABASE_URL"] = self._postgres.new_database()
        for home in (Path(os.environ["GAITBENCH_HOME"]), *map(self._lab.home, self._lab.nodes)):
            shutil.rmtree(home / "cache", ignore_errors=True)

    def _start_driver(self):
        with (self._folder / "said").open("a") as said:
            words = [*COMMAND, "run", self._folder / "suite.toml", "--address", ADDRESS]
            self._driver = psutil.Popen(words, stdout=said, stderr=said)

    def _kill_actor(self):
        wait_until(lambda: self._lab.workers() or self._driver.poll() is not None)
        for worker in self._rng.sample(workers := self._lab.workers(), bool(workers)):
            with suppress(psutil.NoSuchProcess):
                worker.kill()
                return 1
        return 0

    def _kill_node(self):
        name = self._rng.choice(sorted(self._lab.nodes))
        self._lab.kill_node(name)
        self._lab.start_node(name, wait=False)
        return 1

    def _kill_driver(self):
        self._driver.kill()
        self._driver.wait()
        wait_until(self._lab.all_up)
        self._start_driver()
        wait_until(lambda: not self._lab.workers())
        wait_until(lambda: self._lab.workers() or self._driver.poll() is not None)
        return 1

    def _kill_database(self):
        self._postgres.kill()
        time.sleep(self._rng.uniform(0, 3))
        self._postgres.start()
        return 1

    def _kill_mlflow(self):
        self._mlflow.kill()
        self._restarting = self._meanwhile.submit(self._mlflow.start)
        return 1


def campaign(folder, kills, seed=0):
    """Return how often each was killed. GAITBENCH_HOME, under `folder`, holds the walkers."""
    with ExitStack() as stack:
        lab = stack.enter_context(laboratory(folder))
        postgres = Postgres()
        stack.callback(postgres.close)
        postgres.start()
        (folder / "server").mkdir()
        mlflow = Mlflow(folder / "server")
        stack.callback(mlflow.kill)
        os.environ["MLFLOW_TRACKING_URI"] = mlflow.uri  # The laboratory restores the environment.
        rng = random.Random(seed)
        trial = Campaign(folder, lab, postgres, mlflow, rng)
        stack.callback(trial.close)
        trial.set_up()
        while trial.kills.total() < kills:
            trial.round(min(MOST_A_ROUND, kills - trial.kills.total()))
            print(f"A round passed. Kills so far: {dict(trial.kills)}", flush=True)
        return trial.kills


if __name__ == "__main__":
    from gaitbench.protocols.datasets import add_walkers
    from gaitbench.protocols.datasets.walkers import Walkers

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GAITBENCH_HOME"] = str(Path(scratch, "home"))
        add_walkers(Walkers(subjects=15, views=(0, 54, 90), frames=20))
        campaign(Path(scratch), options.kills, options.seed)
