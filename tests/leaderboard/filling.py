"""A home with results from real runs, and the names that its tests look for."""

import textwrap

import numpy as np

import gaitbench
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.results.entries import load_entries

HOSTILE = '=1+1 <img src="/planted.png"> ![x](/planted.png) **a_b** & $x$ :red[50%] </td><b>'
MODELS = f"""
import numpy as np
from gaitbench import Recognizer

class Rows(Recognizer):
    name = "rows"

    def __init__(self, preset="quick", rows=64):
        self.rows = rows

    def fit(self, train):
        self.mix = np.random.standard_normal((self.rows, 24))
        for step in range(5):
            train.report(**{{{HOSTILE!r}: 1 / (step + 1)}})

    def embed(self, walk):
        return walk.gei[: self.rows].mean(axis=1) @ self.mix
"""
BLIND = f"""
import numpy as np
from gaitbench import Recognizer

class Blind(Recognizer):
    name = {HOSTILE!r}
    paper = {HOSTILE!r}

    def __init__(self, preset={HOSTILE!r}):
        pass

    def embed(self, walk):
        return walk.gei[0, :2]
"""
SCENES = """
dataset = "walkers"

[protocols.pairs]
kind = "single-to-multi"
description = "Side views of walkers, two at a time."
walkers = [2]
test = { view = "090", subject = "not first 60%" }
gallery = { condition = "nm", run = "01..04" }
probe = { condition = "cl" }

[protocols.tracks]
kind = "tracking"
most_walks = 6
probe = { view = "090" }

[protocols.outlines]
kind = "segmentation"
most_walks = 12
probe = { view = "090" }
"""


def fill(folder):
    files = {"rows.py": MODELS, "blind.py": BLIND, "scenes.toml": SCENES}
    for name, text in files.items():
        (folder / name).write_text(textwrap.dedent(text))

    def submit(model, protocols, **options):
        gaitbench.submit(model, protocols, workers=0, quiet=True, **options)

    submit("gei", ["walkers/per-view", "walkers/unknown-covariates-side"])
    submit(folder / "rows.py", "walkers/per-view", seeds=2)
    submit(folder / "rows.py", "walkers/per-view", parameters={"rows": 12, "preset": "paper"})
    submit(folder / "blind.py", "walkers/per-view")
    submit("tracked-gei", str(folder / "scenes.toml"))
    write_embeddings(folder / "elsewhere.npz", open_dataset("walkers").walks)
    gaitbench.score(folder / "elsewhere.npz", "walkers/per-view", quiet=True)


def hold_competition(folder):
    gaitbench.create_competition("cup", "walkers/per-view", folder / "cup.zip", quiet=True)
    gaitbench.predict("gei", folder / "cup.zip", folder / "gei.csv", workers=0, quiet=True)
    gaitbench.score_entry("cup", folder / "gei.csv", team="Osaka", quiet=True)


def write_embeddings(path, walks):
    labels = {name: walks[name].to_numpy(str) for name in ("subject", "condition", "run", "view")}
    np.savez(path, embeddings=np.random.default_rng(0).random((len(walks), 4)), **labels)


def entry(name, protocol="walkers/per-view"):
    """Return the oldest entry of a name."""
    return next(
        each
        for each in load_entries()
        if (each.submission.name, each.board.protocol) == (name, protocol)
    )
