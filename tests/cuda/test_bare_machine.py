import os
import subprocess
import sys
from pathlib import Path

import torch

PROGRAM = """
import sys
sys.modules |= dict.fromkeys(["ray", "mlflow", "sqlmodel", "sqlalchemy", "alembic", "streamlit"])
import pytest
from benchmarks import cuda
cuda.main(["--small", "--device", sys.argv[1]])
sys.exit(pytest.main(["-q", "-n0", "-p", "no:cacheprovider", "tests/cuda/test_agreement.py"]))
"""


def test_the_benchmark_and_the_agreement_tests_need_no_ray_mlflow_database_or_streamlit():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, device],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GAITBENCH_TEST_DEVICE": device},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(rate in done.stdout for rate in ("frames/s", "probes/s", "steps/s"))
    assert "skipped" not in done.stdout
