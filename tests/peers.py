"""What OpenGait and torchreid return for our seeded inputs, kept in `tests/fixtures/peers`.

The tests compare gaitbench with these recorded outputs, so they need no checkout. If
`GAITBENCH_TEST_DATA` holds a checkout, the peer also runs, and must still give what is recorded.

After you change a test's input, record again with both checkouts in place:

    GAITBENCH_RECORD_PEERS=1 pytest TEST_FILE

The files hold only numbers and hashes. OpenGait's outputs are from its commit 0efafd47.
"""

import hashlib
import os
from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).parent / "fixtures" / "peers"


def from_opengait(name, run):
    """Return the recorded result of `run(checkout)`, which is a dictionary of arrays."""
    return _recorded("OpenGait", FIXTURES / "opengait" / f"{name}.npz", run)


def from_torchreid(name, run):
    """Return the recorded result of `run(checkout)`, which is a dictionary of arrays."""
    return _recorded("deep-person-reid", FIXTURES / "torchreid" / f"{name}.npz", run)


def digest(lines):
    """Return the SHA-256 of some lines of text, as a list of numbers."""
    return list(hashlib.sha256("\n".join(lines).encode()).digest())


def _recorded(folder, file, run):
    checkout = Path(os.environ.get("GAITBENCH_TEST_DATA", os.devnull)) / folder
    outputs = run(checkout) if checkout.exists() else None
    if os.environ.get("GAITBENCH_RECORD_PEERS"):
        assert outputs is not None, f"To record, put {folder} in GAITBENCH_TEST_DATA."
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(file, **outputs)
    with np.load(file) as saved:
        recorded = dict(saved)
    if outputs is not None:
        message = f"{folder} no longer gives what {file.name} holds. See tests/peers.py."
        assert outputs.keys() == recorded.keys(), message
        for key, value in recorded.items():
            np.testing.assert_allclose(outputs[key], value, rtol=1e-6, atol=1e-7, err_msg=message)
    return recorded
