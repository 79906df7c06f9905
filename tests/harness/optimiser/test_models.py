"""Models that an optimiser could break. Each must give what it gives in plain torch."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from gaitbench.harness.optimiser.mode import Optimiser
from gaitbench.harness.optimiser.steps import CHANNELS_LAST, CHUNKS, FALLBACKS, FUSION, WINOGRAD
from tests.harness.optimiser.comparing import assert_close, same, trained


@pytest.fixture
def frames():
    return torch.randn(7, 8, 12, 10)


@pytest.fixture
def conv():
    return nn.Conv2d(8, 8, 3, padding=1)


@pytest.fixture
def norm():
    return trained(nn.BatchNorm2d(8))


@pytest.mark.parametrize("steps", FALLBACKS)
def test_a_residual_block_takes_the_steps_that_are_allowed(frames, conv, norm, steps):
    taken = same(lambda x: norm(conv(x)).add_(x).relu_(), frames, optimiser=Optimiser(steps))
    assert taken == {CHANNELS_LAST, FUSION, CHUNKS, WINOGRAD} & set(steps)


def test_a_convolution_whose_output_is_used_twice(frames, conv, norm):
    def run(x):
        maps = conv(x)
        return norm(maps).relu() + maps

    assert FUSION not in same(run, frames)


def test_an_output_that_is_read_after_the_layers_that_follow_it_have_run(frames, conv, norm):
    def run(x):
        maps = conv(x)
        pending = maps * 2
        return norm(maps).relu_().sum(dim=0), maps, pending

    assert same(run, frames)


def test_a_convolution_that_is_added_to_itself(frames, conv):
    assert same(lambda x: (maps := conv(x)) + maps, frames)


def test_shared_weights_before_different_batch_norms(frames, conv):
    norms = [trained(nn.BatchNorm2d(8)) for _ in range(6)]
    optimiser = Optimiser()
    for _ in range(2):
        taken = same(lambda x: [norm(conv(x)) for norm in norms], frames, optimiser=optimiser)
    assert FUSION in taken


def test_a_view_of_a_feature_map(frames, conv):
    assert same(lambda x: conv(x).relu().view(7, 8, -1).view(7, -1), frames)
    with Optimiser(), pytest.raises(RuntimeError, match="view size is not compatible"):
        conv(frames).permute(0, 2, 3, 1).view(7, -1)


def test_a_view_that_needs_channels_last_maps(frames, conv, norm):
    conv.to(memory_format=torch.channels_last)
    assert same(lambda x: F.max_pool2d(norm(conv(x)), 2).permute(0, 2, 3, 1).view(7, -1), frames)


def test_writing_through_a_view_changes_the_maps_and_no_copy(frames, conv):
    def run(x):
        maps = conv(x)
        whole, earlier = maps.unsqueeze(0).transpose(1, 2), maps.clone()
        whole.relu_()
        later = maps + 1
        maps[:, :4].mul_(3)
        maps[0] = 5
        return maps, whole, earlier, later

    assert same(run, frames)


def test_hooks_see_and_replace_outputs(frames, conv, norm):
    network, seen = nn.Sequential(conv, norm, nn.ReLU(inplace=True)), []
    conv.register_forward_hook(lambda _, inputs, output: seen.append(output))
    norm.register_forward_pre_hook(lambda _, inputs: inputs[0] * 0.5)
    norm.register_forward_hook(lambda _, inputs, output: output - output.mean())
    assert same(network, frames)
    assert len(seen) == 2
    assert_close(seen[1], seen[0])


def test_a_branch_that_depends_on_the_data(frames, conv, norm):
    def run(x):
        maps = conv(x)
        return norm(maps) if maps.abs().mean() > 2 else maps.relu()

    optimiser = Optimiser()
    for scale in (1, 100, 1):
        assert same(run, frames * scale, optimiser=optimiser)
    assert conv(frames).abs().mean() < 2 < conv(frames * 100).abs().mean()


CHANGES = {
    "data": lambda conv, norm: conv.weight.data.mul_(2),
    "one number, through NumPy": lambda conv, norm: conv.weight.detach().numpy().put(5, 9),
    "bias": lambda conv, norm: conv.bias.data.add_(1),
    "replaced": lambda conv, norm: setattr(conv.weight, "data", -conv.weight.data),
    "transposed": lambda conv, norm: setattr(conv.weight, "data", conv.weight.data.mT),
    "statistics": lambda conv, norm: norm.running_var.data.mul_(3),
    "epsilon": lambda conv, norm: setattr(norm, "eps", 0.5),
    "stride": lambda conv, norm: setattr(conv, "stride", (2, 2)),
    "training": lambda conv, norm: norm.train(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_weights_that_change_between_calls(frames, conv, norm, change):
    optimiser, network = Optimiser(), nn.Sequential(conv, norm)
    assert FUSION in same(network, frames, optimiser=optimiser)
    before = network(frames)
    CHANGES[change](conv, norm)
    same(network, frames, optimiser=optimiser)
    assert not torch.equal(before, network(frames))


def test_weights_and_inputs_that_change_before_the_output_is_read(frames, conv, norm):
    def run(x):
        network, reused = copy.deepcopy(nn.Sequential(conv, norm)), x.numpy()
        maps = network(torch.from_numpy(reused))
        reused[:] = 0
        network[0].weight.data.zero_()
        network[1].running_mean.add_(1)
        return maps

    assert FUSION in same(run, frames)


def test_the_models_modules_are_left_as_they_were(frames, conv, norm):
    network = nn.Sequential(conv, norm)
    before = {name: (each.clone(), each.stride()) for name, each in network.state_dict().items()}
    assert same(network, frames)
    for name, values in network.state_dict().items():
        assert torch.equal(values, before[name][0])
        assert values.stride() == before[name][1]


def test_a_weight_that_is_computed_for_each_call(frames, conv):
    assert WINOGRAD not in same(nn.utils.parametrizations.weight_norm(conv), frames)


def test_gradients_flow_if_the_model_turns_them_on(frames, conv):
    def run(x):
        maps = conv(x)
        with torch.enable_grad():
            return torch.autograd.grad(conv(maps).square().sum(), conv.weight)

    assert same(run, frames)


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(_, maps):
        return maps * 2


def in_another_thread(maps):
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(torch.square, [maps, maps + 1]))


READERS = {
    "numpy": lambda maps: torch.from_numpy(np.asarray(maps)),
    "list": lambda maps: torch.tensor(maps.tolist()),
    "pickle": lambda maps: pickle.loads(pickle.dumps(maps)),
    "deepcopy": copy.deepcopy,
    "constructor": lambda maps: torch.as_tensor(maps, dtype=torch.float64),
    "dlpack": torch.from_dlpack,
    "loop": lambda maps: torch.stack(list(maps)),
    "data": lambda maps: maps.data,
    "function": Doubled.apply,
    "vmap": torch.vmap(torch.sin),
    "thread": in_another_thread,
    "out": lambda maps: torch.add(maps, maps, out=torch.empty(maps.shape)),
    "alpha": lambda maps: maps.add(maps.relu(), alpha=3),
    "new shape": lambda maps: (maps.unsqueeze_(0), maps.new_ones(maps.shape) * maps)[1],
    "indices": lambda maps: torch.cat([part.max(0)[1] for part in maps.split(4)], -1),
}


@pytest.mark.parametrize("reader", READERS)
def test_every_way_to_read_the_maps_gets_their_values(frames, conv, reader):
    assert same(lambda x: READERS[reader](conv(x)), frames)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_torchscript_between_plain_layers(frames, conv, norm):
    scripted = torch.jit.trace(nn.Sequential(conv, norm), frames)
    for _ in range(3):  # TorchScript optimises a module after a few calls.
        assert same(lambda x: conv(scripted(conv(x))), frames)


def test_inference_mode_on_two_threads(frames, conv, norm):
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        for mode in (torch.inference_mode, torch.no_grad):
            assert CHUNKS in same(mode()(lambda x: norm(conv(x)).view(7, -1).add_(1)), frames)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_autocast_gives_the_same_types(frames, conv, norm):
    def run(x):
        maps = norm(conv(x)).relu()
        return maps, conv(maps + x), F.max_pool3d(maps[None].transpose(1, 2), (1, 2, 2))

    with torch.autocast("cpu", torch.bfloat16):
        taken = same(run, frames, tolerance=0.03)
    assert FUSION in taken
    assert WINOGRAD not in taken


@pytest.mark.parametrize("steps", FALLBACKS)
def test_a_nan_is_not_hidden(frames, conv, steps):
    frames[3, 0, 0, 0] = torch.nan
    with Optimiser(steps):
        broken = conv(frames).relu().flatten(1).isnan().any(dim=1)
    assert broken.tolist() == [index == 3 for index in range(7)]


def test_a_few_frames_and_float64_run_as_they_are(frames, conv):
    assert not same(conv, frames[:3])
    assert not same(conv.double(), frames.double())


def test_a_wrong_call_raises_torchs_own_error(frames, conv):
    with Optimiser(), pytest.raises(RuntimeError, match="to have 8 channels"):
        conv(conv(frames)[:, :4])
