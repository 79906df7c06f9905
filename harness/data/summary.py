"""What a walk table holds and lacks."""

import pandas as pd

from .recordings import LABELS

_PLANNED = 10  # Where a subject has under a tenth of the kinds of walk, they are no plan.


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

    Data from the wild has no plan that all subjects follow, and gives a table with no columns.
    """
    subject, *others = labels = list(LABELS)
    subjects, takes = walks[[subject]].drop_duplicates(), walks[others].drop_duplicates()
    if len(subjects) * len(takes) > _PLANNED * len(walks):
        return pd.DataFrame()
    expected = subjects.merge(takes, how="cross").merge(walks[labels], how="left", indicator=True)
    missing = expected.loc[expected["_merge"] == "left_only", labels]
    return missing.sort_values(labels, ignore_index=True)
