"""`score`, on made-up embeddings of awkward shapes and sizes."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.scoring import walks
from gaitbench.harness.arrays import Floats
from gaitbench.protocols.datasets.walkers import CASIA_B, OU_MVLP, ou_mvlp_keys

from .bench import Bench

OU_MVLP_TEST_WALKS = 133_780
_LIKE_CASIA_B = """
dataset = "made-up"

[protocols.per-view]
kind = "identification"
description = "CASIA-B's test, for any number of subjects."
per = "view"
gallery = { condition = "nm", run = "01..04" }
probes.nm = { condition = "nm", run = "05..06" }
probes.bg = { condition = "bg" }
probes.cl = { condition = "cl" }
"""


def embeddings(bench: Bench) -> None:
    """`score` with every metric, from an `.npz` to stored results. CASIA-B tests 5,500 walks."""
    bench.first_use()
    file, protocol = bench.folder / "embeddings.npz", bench.folder / "per-view.toml"
    protocol.write_text(_LIKE_CASIA_B)

    def score(label: str, keys: Sequence[Sequence[str]], values: Floats, on: str | Path) -> None:
        columns = zip(("subject", "condition", "run", "view"), np.array(keys).T, strict=True)
        np.savez(file, embeddings=values, **dict(columns))
        bench.command(label, "score", file, "-p", on)

    keys = _casia_b_keys(50)
    usual = _made_up(keys, (16, 256))
    score("CASIA-B's size, 16 parts of 256", keys, usual, protocol)
    score("One part of 256", keys, _made_up(keys, (1, 256)), protocol)
    score("64 parts of 256", keys, _made_up(keys, (64, 256)), protocol)
    near = usual[np.arange(len(keys)) % 7] + 1e-5 * usual
    score("Near-duplicates: seven clusters, a hundred-thousandth as wide", keys, near, protocol)
    score("All the same", keys, np.ones_like(usual), protocol)
    keys = _casia_b_keys(500)
    score("Ten times the subjects, one part of 256", keys, _made_up(keys, (1, 256)), protocol)
    for count in (OU_MVLP_TEST_WALKS // 10, OU_MVLP_TEST_WALKS)[: 1 + bench.long]:
        keys = _ou_mvlp_keys()[:count]
        values = _made_up(keys, (16, 256))
        for name in ("ou-mvlp/per-view", "ou-mvlp/pooled"):
            score(f"`{name}`, {count:,} walks, 16 parts of 256", keys, values, name)


def _casia_b_keys(subjects: int) -> list[tuple[str, ...]]:
    runs = [*product(["nm"], range(1, 7)), *product(["bg", "cl"], [1, 2])]
    return [
        (f"{subject:03d}", condition, f"{run:02d}", f"{view:03d}")
        for subject, (condition, run), view in product(range(subjects), runs, CASIA_B.views)
    ]


def _ou_mvlp_keys() -> list[tuple[str, ...]]:
    """Return as many test walks as the release has, subject by subject."""
    keys = [k for k in ou_mvlp_keys(OU_MVLP, gaps=False) if int(k[0]) % 2 == 0 or k[0] == "10307"]
    kept = np.random.default_rng(0).permutation(len(keys))[:OU_MVLP_TEST_WALKS]
    return sorted(keys[index] for index in kept)


def _made_up(keys: Sequence[Sequence[str]], shape: tuple[int, int]) -> Floats:
    labels = np.array([(subject, view, condition + run) for subject, condition, run, view in keys])
    subject, view, run = (np.unique(column, return_inverse=True)[1] for column in labels.T)
    subjects, views, runs = (int(codes.max()) + 1 for codes in (subject, view, run))
    made = walks(subjects, views, runs, shape, "learned", 90).embeddings
    return made.reshape(views, runs, subjects, *shape)[view, run, subject]
