"""Slow, obvious definitions, and embeddings that are hard on fast ones."""

from math import comb

import numpy as np


def distances(embeddings, metric, probes, gallery):
    walks = embeddings.astype(np.float64)
    if metric == "euclidean":
        return np.array([np.linalg.norm(walks[gallery] - walks[p], axis=2).mean(1) for p in probes])
    lengths = np.linalg.norm(walks, axis=2)
    units = walks / np.where(lengths == 0, 1, lengths)[..., None]
    rows = []
    for p in probes:
        halves = ((units[gallery] - units[p]) ** 2).sum(2) / 2
        rows.append(np.where((units[gallery] * units[p]).sum(2) == 0, 1, halves).mean(1))
    return np.array(rows)


def credits(distance, true, max_rank):
    """Return one probe's CMC, AP and INP, by counting the ways to arrange each tie."""
    cmc, ap, inp = np.zeros(max_rank), 0.0, 0.0
    for level in np.unique(distance[true]):
        before, earlier = int((distance < level).sum()), int((distance[true] < level).sum())
        size, hits = int((distance == level).sum()), int((distance[true] == level).sum())
        ways = comb(size, hits)
        if earlier == 0:
            drawn = np.clip(np.arange(1, max_rank + 1) - before, 0, size)
            cmc = np.array([1 - comb(size - int(n), hits) / ways for n in drawn])
        for hit in range(1, hits + 1):
            for place in range(hit, size - hits + hit + 1):
                chance = comb(place - 1, hit - 1) * comb(size - place, hits - hit) / ways
                ap += chance * (earlier + hit) / (before + place) / true.sum()
                if earlier + hit == true.sum():
                    inp += chance * true.sum() / (before + place)
    return cmc, ap, inp


def curve(genuine, impostor, credit=None):
    """Return false accept and miss rates at every threshold."""
    credit = np.ones(len(genuine)) if credit is None else credit
    thresholds = np.unique(np.concatenate([[-1], genuine, impostor]))
    order = np.argsort(genuine)
    accepted = np.append(0, np.cumsum(credit[order]))[
        genuine[order].searchsorted(thresholds, "right")
    ]
    false = np.sort(impostor).searchsorted(thresholds, "right")
    return false / len(impostor), 1 - accepted / len(genuine)


def misses_at(rate, false, misses):
    after = np.argmax(false > rate)
    share = (rate - false[after - 1]) / (false[after] - false[after - 1])
    return misses[after - 1] + share * (misses[after] - misses[after - 1])


def equal_error(false, misses):
    return np.interp(0, false - misses, misses)


def _tight(x, rng):
    return 1e-5 * x + rng.normal(size=(3, *x.shape[1:]))[rng.integers(3, size=len(x))]


HARD = {
    "plain": lambda x, rng: x,
    "offset": lambda x, rng: x + 1e5,
    "tight clusters": _tight,
    "constant": lambda x, rng: np.full_like(x, 0.3),
    "all zero": lambda x, rng: np.zeros_like(x),
    "duplicates": lambda x, rng: x[rng.integers(len(x) // 4, size=len(x))],
    "near duplicates": lambda x, rng: x[rng.integers(len(x) // 4, size=len(x))] + 1e-7 * x,
    "huge": lambda x, rng: x * 1e30,
    "tiny": lambda x, rng: x * 1e-30,
    "outliers": lambda x, rng: x * np.where(rng.random((len(x), 1, 1)) < 0.02, 1e6, 1),
    "mixed scales": lambda x, rng: x * 10.0 ** rng.choice([-30, 0, 30], (len(x), 1, 1)),
    "zero vectors": lambda x, rng: x * (rng.random((*x.shape[:2], 1)) < 0.7),
    "one loud channel": lambda x, rng: x * np.where(np.arange(x.shape[2]) == 0, 300, 1),
}


def embed(subjects, shape, case="plain", dtype=np.float32, noise=1.5):
    rng = np.random.default_rng(0)
    people = rng.normal(size=(subjects.max() + 1, *shape))
    walks = people[subjects] + noise * rng.normal(size=(len(subjects), *shape))
    return HARD[case](walks, rng).astype(dtype)
