"""Counts of the walks in a table, and a list of those that are missing."""

import pandas as pd

from .recordings import LABELS, PASS_IN_RUN

_MOST_EXPECTED = 10  # No gaps are listed where subjects have under a tenth of the kinds of walk.


def counts(walks: pd.DataFrame) -> pd.DataFrame:
    """Return a row per `condition`: its `subjects`, `runs`, `views`, `walks` and `frames`."""
    named = walks.assign(subject=walks["subject"].replace("", None))
    return named.groupby("condition", as_index=False).agg(
        subjects=("subject", "nunique"),
        runs=("run", "nunique"),
        views=("view", "nunique"),
        walks=("frames", "size"),
        frames=("frames", "sum"),
    )


def gaps(walks: pd.DataFrame) -> pd.DataFrame:
    """Return the labels of the walks that a subject lacks, though another subject has them.

    Where subjects don't follow one recording plan, as in the wild, the table has no columns.
    """
    subject, *others = labels = list(LABELS)
    walks = walks.assign(run=walks["run"].str.replace(PASS_IN_RUN, "", regex=True))
    subjects, kinds = walks[[subject]].drop_duplicates(), walks[others].drop_duplicates()
    if len(subjects) * len(kinds) > _MOST_EXPECTED * len(walks):
        return pd.DataFrame()
    expected = subjects.merge(kinds, how="cross").merge(walks[labels], how="left", indicator=True)
    missing = expected.loc[expected["_merge"] == "left_only", labels]
    return missing.sort_values(labels, ignore_index=True)
