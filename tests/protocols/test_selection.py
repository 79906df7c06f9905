import pandas as pd
import pytest

from gaitbench.protocols.selection import select

WALKS = pd.DataFrame(
    {
        "subject": ["007", "7", "10", "2", "ann"],
        "condition": ["nm", "01-bg", "NM", "cl", "02-bg-ub"],
        "run": ["01", "1", "02", "10", ""],
    }
)


@pytest.mark.parametrize(
    ("selection", "rows"),
    [
        ([{}], [0, 1, 2, 3, 4]),
        ([{"subject": ["007"]}], [0]),
        ([{"subject": ["07"]}], []),
        ([{"run": ["1"]}], [0, 1]),
        ([{"condition": ["nm"]}], [0, 2]),
        ([{"condition": ["*bg*"]}], [1, 4]),
        ([{"subject": ["2..10 by 4"]}], [2, 3]),
        ([{"subject": ["first 40%"]}], [0, 3]),
        ([{"subject": ["not first 2"]}], [1, 2, 4]),
        ([{"subject": ["1..99", "not 7"]}], [0, 2, 3]),
        ([{"condition": ["nm"], "run": ["02"]}, {"subject": ["ann"]}], [2, 4]),
    ],
)
def test_terms_choose_rows(selection, rows):
    assert select(WALKS, selection).nonzero()[0].tolist() == rows
