"""Parameters and protocols come out of a recipe's JSON exactly as they went in."""

import json
import re
from collections import OrderedDict, namedtuple
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch

from gaitbench.harness.identity.parameters import is_same
from gaitbench.harness.results.db.storable import storable_json
from gaitbench.harness.results.redo.bundle import protocol_text
from gaitbench.harness.results.redo.parameters import decode, encode
from gaitbench.protocols.protocol import all_protocols
from gaitbench.protocols.protocol_file import read_protocols
from gaitbench.runner.redo.data_recipe import protocol_recipe

VALUES = [
    *(None, True, 2**70, 0.1, -0.0, float("nan"), float("-inf"), "é", b"\0", 1j, Path("a/b")),
    *([1, (2, {3})], frozenset("ab"), {2: {"type": "name"}, (1,): None}, OrderedDict(b=1, a=2)),
    *(range(1, 9, 2), slice(None, 3), Decimal("1.10"), Fraction(1, 3), np.dtype(">i2")),
    *(np.float16(0.1), np.float64(1), np.bool_(True), np.str_("a"), np.array(2.5)),
    *(np.array([[np.nan, 0.1]], "f4"), np.eye(2).T > 0, np.zeros((0, 3)), np.array(["a", "bc"])),
    *(torch.ones(2, 1), torch.float16, torch.device("cpu"), torch.Size([2]), torch.nn.ReLU),
    *(np.mean, re.RegexFlag.DOTALL),
]


def test_parameters_keep_their_values_and_types():
    for value in VALUES:
        stored = json.loads(storable_json(encode(value, lambda text: None, None)))
        assert is_same(decode(stored, None), value), value
    with pytest.raises(TypeError, match="Pair"):
        encode([namedtuple("Pair", "a b")(1, 2)], lambda text: None, None)


def test_every_kind_of_protocol_keeps_its_definition(tmp_path):
    file = tmp_path / "own.toml"
    for protocol in all_protocols():
        file.write_text(protocol_text(protocol_recipe(replace(protocol, file=file)), "any"))
        (kind,) = read_protocols(file, own=False).protocols.values()
        assert kind.definition() == protocol.kind.definition(), protocol.name
