"""Which environment variables can be part of a model, and their hashes."""

import re
from collections.abc import Mapping

from ..hashing import fingerprint
from ..redaction import is_secret_name, redacted

_LAUNCHERS = re.compile(
    r"""
    (LOCAL_|GROUP_|ROLE_|NODE_)?(RANK|WORLD_SIZE) | MASTER_(ADDR|PORT)
    | (CUDA|ROCR|HIP)_VISIBLE_DEVICES
    | (SLURM|SLURMD|PBS|LSB|LSF|SGE|OMPI|PMI|PMIX|TORCHELASTIC|RAY|KUBERNETES|NCCL)_\w+
    | GAITBENCH_(HOME|CACHE_GB|DATABASE_URL)
    | (OMP|MKL|OPENBLAS)_NUM_THREADS | GOMP_SPINCOUNT | JOB_ID | HOSTNAME | TMPDIR
    | _ | SHLVL | OLDPWD | TERM | TMUX\w* | STY | SSH_\w+ | XDG_SESSION_\w+ | PYTEST_CURRENT_TEST
    """,
    re.VERBOSE,
)
"""Set by a scheduler, a launcher or a terminal. They differ between two runs of one model."""

_ARRAY_INDEX = re.compile(r"(SLURM_ARRAY|SGE)_TASK_ID|PBS_ARRAY(ID|_INDEX)|LSB_JOBINDEX")
"""A scheduler sets these too, but a sweep uses them to choose the model's settings."""

LOCATIONS = {"HOME", "PWD", "PATH", "PYTHONPATH", "USER"}
"""They say where files are looked for. The files that are found identify the model."""


def is_traced(name: str) -> bool:
    """Tell whether a variable can be an input. A secret can't, since its hash can be guessed."""
    if name in LOCATIONS or _ARRAY_INDEX.fullmatch(name):
        return True
    return not (_LAUNCHERS.fullmatch(name) or is_secret_name(name))


def variable_digest(name: str, environment: Mapping[str, str]) -> str | None:
    """Return a hash of a variable without any password in it, or None if it is not set."""
    return fingerprint(name, redacted(environment[name])) if name in environment else None


def environment_digest(environment: Mapping[str, str]) -> str:
    """Return a hash of all the variables that can be inputs."""
    return fingerprint({n: variable_digest(n, environment) for n in environment if is_traced(n)})
