"""A user edits, copies and moves a model at random, and submits it after each change.

For a long run: GAITBENCH_TEST_STEPS=1000 pytest -n0 -s tests/harness/results/test_random_edits.py
GAITBENCH_TEST_SEED picks another sequence of changes.
"""

import os
import random
import shutil
import sys
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pytest

import gaitbench
from gaitbench.harness.results.entries import load_entries
from tests.harness.results.stored import PROTOCOLS, add_tiny_walkers, stored_rows

STEPS = int(os.environ.get("GAITBENCH_TEST_STEPS", "21"))
SEED = int(os.environ.get("GAITBENCH_TEST_SEED", "0"))

MODEL = """
import json, os, sys
from pathlib import Path
import numpy as np
from gaitbench import Recognizer
import edited_helper

HERE = Path(__file__).parent
AT_IMPORT = int((HERE / "import.txt").read_text())
{comment}
class Edited(Recognizer):
    def __init__(self, strips=()):
        self.strips = strips

    def fit(self, train):
        import edited_late_helper

        read = [
            {code},
            edited_helper.VALUE,
            edited_late_helper.VALUE,
            AT_IMPORT,
            json.loads((HERE / "config.json").read_text()),
            int((HERE / ".." / "configs" / "default.yaml").read_text()),
            int(Path({absolute!r}).read_text()),
            int(np.load(HERE / "latest" / "mask.npy")),
            int((HERE / "optional.txt").read_text()) if (HERE / "optional.txt").exists() else 0,
            int(sum(self.strips)),
            int(os.environ.get("EDITED_FIT", 0)),
        ]
        sys.edited_log.append(("fit", read))
        self.mix = np.random.default_rng([*read, np.random.randint(1000)]).normal(size=(64, 3))

    def embed(self, walk):
        read = [int((HERE / "embed.cfg").read_text()), int(os.getenv("EDITED_EMBED", 0))]
        sys.edited_log.append(("embed", read))
        return walk.gei.mean(axis=1) * np.random.default_rng(read).random(64) @ self.mix
"""
STRIPS = [{0}, {0, 1}, range(3), np.array([1, 1, 2])]


@dataclass(frozen=True)
class State:
    """All that the model's outputs depend on, in the order in which it reads them."""

    code: int = 0
    helper: int = 0
    late_helper: int = 0
    at_import: int = 0
    config: int = 0
    config_outside: int = 0
    config_absolute: int = 0
    link: int = 0
    optional_file: int = 0
    parameter: int = 0
    fit_variable: int = 0
    embed_file: int = 0
    embed_variable: int = 0

    def read(self):
        values = list(vars(self).values())
        values[9] = int(sum(STRIPS[self.parameter]))
        return values


class Project:
    """A model's files on disk. Only those that differ from a state are written."""

    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch, self.places, self.comments = root, monkeypatch, 0, 0
        self.folder = root / "place-0" / "exp"

    def write(self, state):
        comment, absolute = f"# Note {self.comments}\n" * (self.comments % 3), self.root / "lab.ini"
        source = MODEL.format(comment=comment, code=state.code, absolute=str(absolute))
        texts = {
            "model.py": source,
            "edited_helper.py": f"{comment}VALUE = {state.helper}\n",
            "edited_late_helper.py": f"VALUE = {state.late_helper}\n{comment}",
            "import.txt": state.at_import,
            "config.json": state.config,
            "../configs/default.yaml": state.config_outside,
            absolute: state.config_absolute,
            "embed.cfg": state.embed_file,
        }
        if state.optional_file:
            texts["optional.txt"] = state.optional_file
        else:
            (self.folder / "optional.txt").unlink(missing_ok=True)
        for name, text in texts.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists() or path.read_text() != str(text):
                path.write_text(str(text))
        if not (target := self.folder / f"run-{state.link}").exists():
            target.mkdir()
            np.save(target / "mask.npy", state.link)
        (self.folder / "latest").unlink(missing_ok=True)
        (self.folder / "latest").symlink_to(target.name)
        variables = {"EDITED_FIT": state.fit_variable, "EDITED_EMBED": state.embed_variable}
        for name, value in variables.items():
            if value:
                self.monkeypatch.setenv(name, str(value))
            else:
                self.monkeypatch.delenv(name, raising=False)

    def copy(self):
        """Work on in a copy. The original stays, with the files that a stale cache would trust."""
        self.places += 1
        place = self.root / f"place-{self.places}"
        shutil.copytree(self.folder.parent, place, symlinks=True)
        self.folder = place / self.folder.name

    def move(self):
        self.places += 1
        self.folder = self.folder.rename(self.folder.with_name(f"exp-{self.places}"))


def actions(rng):
    """Yield the changes in random order, each once a round, so that a short run has them all."""
    harmless = ["comment", "copy", "move", "unread file", "unread variable", *["undo"] * 3]
    deck = [*vars(State()), *harmless]
    while True:
        yield from rng.sample(deck, len(deck))


def change(action, rng, project, state, earlier):
    """Make one change, and return the model's state after it."""
    if action == "comment":
        project.comments += 1
    elif action == "copy":
        project.copy()
    elif action == "move":
        project.move()
    elif action == "unread file":
        (project.folder / "notes.txt").write_text(str(rng.random()))
    elif action == "unread variable":
        project.monkeypatch.setenv("EDITED_UNREAD", str(rng.random()))
    elif action == "undo":
        state = rng.choice(earlier)
    else:
        others = [value for value in range(4) if value != getattr(state, action)]
        state = replace(state, **{action: rng.choice(others)})
    project.write(state)
    return state


@pytest.mark.usefixtures("no_mlflow")
def test_random_changes_give_no_stale_score_and_no_second_training(home, tmp_path, monkeypatch):
    monkeypatch.setenv("GAITBENCH_CACHE_GB", "inf")  # A fit that was trimmed is trained again.
    add_tiny_walkers()
    gaitbench.results()  # Makes the tables.
    empty = shutil.copytree(home, tmp_path / "empty")
    (protocol := tmp_path / "one.toml").write_text(PROTOCOLS.partition("[protocols.late]")[0])
    monkeypatch.setattr(sys, "edited_log", log := [], raising=False)
    rng, project = random.Random(SEED), Project(tmp_path / "work", monkeypatch)
    project.write(state := State())

    def submit(home, **options):
        """Return the id, the figures, and what each fit read."""
        monkeypatch.setenv("GAITBENCH_HOME", str(home))
        log.clear()
        options["parameters"] = {"strips": STRIPS[state.parameter]}
        file = project.folder / "model.py"
        table = gaitbench.submit(file, str(protocol), workers=0, quiet=True, **options)
        (key,) = set(table["id"])
        figures = table[["metric", "value", "low", "high"]].to_numpy().tolist()
        return key, figures, [read for call, read in log if call == "fit"]

    ids, history, scores, rows = {}, [], set(), set()
    for step, action in enumerate(islice(actions(rng), STEPS)):
        state = change(action, rng, project, state, list(ids) or [state])
        history.append(action)
        fresh = rng.random() < 0.05
        where = f"step {step}, after {history[-6:]}, fresh={fresh}: {state}"

        new_home = shutil.copytree(empty, tmp_path / "new")
        new_id, expected, fits = submit(new_home)
        # The new home is itself held against the state, in case this process kept an old module.
        assert fits[0] + log[-1][1] == state.read(), where
        shutil.rmtree(new_home)

        key, figures, fits = submit(home, fresh=fresh)
        assert figures == expected, where
        assert key == new_id, where
        assert fresh or not (state in ids and fits), f"Trained twice: {where}"
        assert ids.setdefault(state, key) == key, where
        assert len(set(ids.values())) == len(ids), f"Two models share an id: {where}"
        before, rows = rows, stored_rows(home)
        assert before <= rows, f"An earlier row changed: {where}"
        assert len(rows) == 3 * len(ids), where
        scores.add(str(figures))

    assert len(load_entries()) == len(ids)
    assert len(scores) > 0.9 * len(ids)  # Otherwise a stale score could pass for the right one.
    print(f"{STEPS} steps, {len(ids)} models, {len(scores)} scores: {dict(Counter(history))}")
