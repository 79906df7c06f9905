"""The values that real CASIA-A and CASIA-C must give, through the command that users type."""

import json

import numpy as np
import pytest

import gaitbench
from tests.driving import MEAN, run, submit


@pytest.fixture(scope="module")
def added(casia_a, casia_c, tmp_path_factory):
    folder = tmp_path_factory.mktemp("casia")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAITBENCH_HOME", str(folder))
        for data in (casia_a, casia_c):
            assert run("data", "add", data).returncode == 0
    return folder


@pytest.fixture(autouse=True)
def real(added, home, no_mlflow, monkeypatch):
    monkeypatch.setenv("GAITBENCH_HOME", str(added))


@pytest.mark.parametrize("options", [[], ["--workers", 0]])
def test_the_mean_silhouette_gives_the_known_values(model, options):
    done = run("submit", model(MEAN), "--json", "--fresh", *options)
    a, c = json.loads(done.stdout)["results"]
    assert (a["protocol"], a["complete"]) == ("casia-a/per-view", True)
    assert a["metrics"]["rank1/nm"]["value"] == pytest.approx(41 / 240, abs=1e-12)
    assert a["metrics"]["rank1-same-view/nm"]["value"] == pytest.approx(0.95, abs=1e-12)
    matrix = [[0.975, 0.250, 0.050], [0.350, 1.000, 0.075], [0.125, 0.175, 0.875]]
    np.testing.assert_allclose(a["matrices"]["rank1/nm"]["values"], matrix, atol=1e-12)
    assert (c["protocol"], c["complete"]) == ("casia-c/covariates", False)
    values = [c["metrics"][f"rank1/{name}"]["value"] for name in ("fn", "fs", "fq", "fb")]
    assert values == pytest.approx([52 / 52, 48 / 51, 51 / 52, 31 / 52], abs=1e-12)


def test_the_audit_finds_the_duplicate_walk_and_flags_the_leaky_split():
    audits = {
        n: gaitbench.show_protocol(f"casia-c/{n}")
        for n in ("known-covariates", "condition", "condition-paper")
    }
    (copy,) = [line for line in audits["known-covariates"].audit if "duplicates" in line]
    assert all(words in copy for words in ("005/fb-00", "005/fb-01", "the test copy is dropped"))
    assert audits["condition"].marks == ["partial copy"]
    assert audits["condition-paper"].marks == ["partial copy", "leaky split"]


def test_a_model_that_fits_is_told_to_train_elsewhere_for_casia_a():
    with pytest.raises(gaitbench.GaitbenchError, match=r"no training subjects.*--train-on"):
        submit("small-net", "casia-a/per-view")
