from tests.cluster.campaign import VICTIMS, campaign


def test_one_kill_of_each_sort_changes_no_score(walkers, tmp_path):
    assert set(+campaign(tmp_path, len(VICTIMS))) == set(VICTIMS)
