"""Which device a model is given, and which its result names."""

import sys
from types import ModuleType

import pytest
import torch

from gaitbench.harness import machine
from gaitbench.harness.plugin.needs import Needs, combined_needs


def test_a_gpu_is_named_only_by_a_process_that_used_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Card")
    monkeypatch.setattr(machine, "_OTHER_GPU_LIBRARIES", {"another"})
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    processor = machine.hardware("cpu")
    assert machine.hardware("cuda") == processor
    monkeypatch.setitem(sys.modules, "another", ModuleType("another"))
    assert machine.hardware("cuda") == "a GPU"
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    assert (machine.hardware("cuda"), machine.hardware("cpu")) == ("Card", processor)


@pytest.mark.parametrize(
    ("each", "shared"), [((0, 0), 0), ((0, None), None), ((0, 0.5), 0.5), ((None, 2), 2)]
)
def test_a_class_that_needs_no_gpu_takes_none_from_the_others_in_its_file(each, shared):
    assert combined_needs(Needs(gpus=gpus) for gpus in each).gpus == shared
