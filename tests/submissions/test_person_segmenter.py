"""`person-segmenter`: its logic on small random networks, and one run with the real weights."""

import socket
from types import SimpleNamespace

import cv2
import huggingface_hub as hub
import numpy as np
import pytest
import torch
from matplotlib.cbook import get_sample_data
from torchvision.ops import FrozenBatchNorm2d

from gaitbench import Detections, GaitbenchError
from gaitbench.harness.identity import hooks
from gaitbench.submissions.person_segmenter import PersonSegmenter, weights
from gaitbench.submissions.person_segmenter.image_encoder import hiera_block
from gaitbench.submissions.person_segmenter.key_frames import detect_on_key_frames
from gaitbench.submissions.person_segmenter.networks import (
    BoxNetwork,
    MaskNetwork,
    crop_around,
    fold_batch_norms,
)


@pytest.fixture
def small_sam():
    from transformers import Sam2Config, Sam2Model

    torch.manual_seed(0)
    stages = {"blocks_per_stage": [1, 1, 3, 2], "embed_dim_per_stage": [8, 16, 32, 64]}
    stages |= {"global_attention_blocks": [4]}
    vision = {
        "backbone_config": {"model_type": "sam2_hiera_det_model", "hidden_size": 8, **stages},
        "backbone_channel_list": [64, 32, 16, 8],
        "backbone_feature_sizes": [[16, 16], [8, 8], [4, 4]],
    }
    sam = Sam2Model(Sam2Config(vision_config=vision, prompt_encoder_config={"image_size": 64}))
    for parameter in sam.parameters():  # Some start at zero, which would hide their omission.
        torch.nn.init.normal_(parameter, std=0.3)
    return sam.eval()


@torch.no_grad()
def test_on_a_square_the_parts_of_sam_give_what_its_own_forward_gives(small_sam):
    pixels, corners = torch.randn(1, 3, 64, 64), np.array([[0.1, 0.2], [0.6, 0.9]])
    box = torch.tensor(corners * 64).float().view(1, 1, 4)
    own = small_sam(pixels, input_boxes=box, multimask_output=False).pred_masks[0, 0, 0].numpy()
    ours = MaskNetwork(small_sam, (64, 64), "float32").mask_logits(pixels, corners)
    np.testing.assert_allclose(ours, own, atol=1e-4 * own.std())


@pytest.mark.parametrize("shape", [(32, 32), (288, 96), (256, 480)])
@torch.no_grad()
def test_a_block_gives_what_its_own_forward_gives_however_the_windows_fit(small_sam, shape):
    tokens = torch.randn(1, shape[0] // 4, shape[1] // 4, 8)
    for block in small_sam.vision_encoder.backbone.blocks:
        ours, tokens = hiera_block(block, tokens), block(tokens)
        torch.testing.assert_close(ours, tokens, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_a_crop_gets_the_positions_of_the_middle_of_sam_s_square(small_sam):
    given = {}
    small_sam.mask_decoder.register_forward_pre_hook(
        lambda _, __, inputs: given.update(inputs), with_kwargs=True
    )
    small_sam(torch.zeros(1, 3, 64, 64), input_boxes=torch.tensor([[[24.0, 16, 48, 64]]]))
    square, backbone = dict(given), small_sam.vision_encoder.backbone
    patches = torch.nn.functional.interpolate(backbone.pos_embed, 16, mode="bicubic")
    network, tokens = MaskNetwork(small_sam, (32, 64), "float32"), []
    backbone.blocks[0].layer_norm1.register_forward_pre_hook(lambda _, args: tokens.extend(args))
    network.mask_logits(torch.zeros(1, 3, 64, 32), np.array([[0.25, 0.25], [1, 1]]))
    added = (tokens[0] - backbone.patch_embed(torch.zeros(1, 3, 64, 32))).permute(0, 3, 1, 2)
    torch.testing.assert_close(added, patches[..., 4:12] + backbone.pos_embed_window.tile(2, 1))
    cells, box = "image_positional_embeddings", "sparse_prompt_embeddings"
    torch.testing.assert_close(given[cells], square[cells][..., 1:3])
    torch.testing.assert_close(given[box], square[box])


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_any_box_gets_a_mask_of_the_image_s_size(small_sam, precision):
    network, image = MaskNetwork(small_sam, (32, 64), precision), np.zeros((50, 80, 3), np.uint8)
    for box in ([0, 0, 80, 50], [80, 50, 80, 50], [0, 0, 0, 0]):
        assert network(image, np.array(box, float)).shape == (50, 80)


def test_a_crop_s_mask_is_put_back_where_the_person_is(small_sam):
    def bright_pixels(pixels, corners):
        assert pixels.shape == (1, 3, 64, 32)
        np.testing.assert_allclose(corners, [[4 / 22, 2 / 44], [1, 42 / 44]])
        return pixels[0, 0].numpy()

    network, image = MaskNetwork(small_sam, (32, 64), "float32"), np.zeros((60, 80, 3), np.uint8)
    network.mask_logits, image[10:50, 62:] = bright_pixels, 255
    np.testing.assert_array_equal(network(image, np.array([62.0, 10, 80, 50])), image[..., 0] > 0)


def test_a_sliver_at_the_edge_gets_a_wider_crop_inside_the_picture():
    start, extent = crop_around(np.array([[0, 10], [4, 110]]), np.array([160, 120]))
    assert (start.tolist(), extent.tolist()) == ([0, 5], [39, 110])


@torch.no_grad()
def test_folding_frozen_batch_norms_keeps_the_output():
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3, bias=False), FrozenBatchNorm2d(4))
    for buffer in network.buffers():
        buffer.uniform_(0.5, 2)
    expected = network(pixels := torch.randn(1, 3, 8, 8))
    fold_batch_norms(network)
    assert isinstance(network[1], torch.nn.Identity)
    torch.testing.assert_close(network(pixels), expected)


def test_boxes_are_in_pixels_without_duplicates_and_scores_lose_detr_s_bias():
    shares = torch.tensor(
        [[0.5, 0.5, 0.2, 0.6], [0.51, 0.5, 0.2, 0.6], *[[0.05, 0.5, 0.2, 0.2]] * 3]
    )
    # The odds of another object, a person, and no object.
    odds = torch.tensor([[0, 90.0, 1], [0, 40, 1], [0, 10, 1], [90, 1, 1], [0, 1, 1]])
    model = torch.nn.Module()
    model.forward = lambda x: sizes.append(x.shape[2:]) or SimpleNamespace(last_hidden_state=odds)
    detr = SimpleNamespace(
        device=torch.device("cpu"),
        config=SimpleNamespace(eos_coefficient=0.1, label2id={"person": 1}),
        model=model,
        class_labels_classifier=lambda _: odds.log(),
        bbox_predictor=lambda _: shares.logit(),
        to=lambda **_: detr,
    )
    sizes, network = [], BoxNetwork(detr, None, "float32")
    found = network(np.zeros((100, 200, 3), np.uint8))
    np.testing.assert_allclose(found.boxes, [[80, 20, 120, 80], [0, 40, 30, 60]], atol=1e-4)
    np.testing.assert_allclose(found.scores, [0.9, 0.5], atol=1e-6)
    for shape in ((300, 400, 3), (900, 1800, 3), (2, 4000, 3)):
        network(np.zeros(shape, np.uint8))
    assert sizes == [(240, 480), (300, 400), (800, 1600), (1, 960)]


@pytest.mark.parametrize(
    ("lefts", "detected"),
    [
        (lambda frame: [], [0, 4, 8, 10]),
        (lambda frame: [frame, 100 - frame], [0, 4, 8, 10]),
        (lambda frame: [frame] if frame >= 6 else [], [0, 4, 5, 6, 8, 10]),
        (lambda frame: [frame**3], [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]),
    ],
    ids=["nobody", "steady", "enters", "fast"],
)
def test_frames_are_skipped_only_where_the_boxes_can_be_interpolated(lefts, detected):
    def boxes(frame):
        return np.array([[x, 0, x + 12, 60] for x in lefts(frame)], float).reshape(-1, 4)

    def detect(image):
        seen.append(frame := int(image[0, 0]) // 20)
        found = Detections(boxes=boxes(frame), scores=np.ones(len(lefts(frame))))
        return found[np.roll(np.arange(len(found)), len(seen))]

    seen = []
    images = (np.full((8, 8), 20 * frame, np.uint8) for frame in range(11))
    results = [
        (int(image[0, 0]) // 20, one) for image, one in detect_on_key_frames(images, detect, 4)
    ]
    assert [frame for frame, _ in results] == list(range(11))
    for frame, found in results:
        np.testing.assert_allclose(np.sort(found.boxes, axis=0), boxes(frame))
    assert sorted(seen) == detected


@pytest.mark.parametrize("light", [1, 0.1])
def test_an_empty_scene_is_detected_again_only_when_something_enters(light):
    rng, seen = np.random.default_rng(0), []
    frames = np.linspace(80, 160, 60) + rng.normal(0, 3, (40, 40, 60))
    frames[22:, 30:34, :3] -= 40  # A foot.
    frames = list(np.uint8(frames * light))

    def detect(image):
        seen.append(frame := next(n for n, each in enumerate(frames) if each is image))
        return Detections(boxes=np.array([[0.0, 30, 3, 34]]), scores=np.ones(1))[
            np.array([frame >= 22])
        ]

    counts = [len(found) for _, found in detect_on_key_frames(iter(frames), detect, 4)]
    assert counts == [0] * 22 + [1] * 18
    assert sorted(seen) == [0, 22, 24, 28, 32, 36, 39]


@pytest.mark.parametrize("name", ["side", "crop", "detect_every"])
def test_a_bad_parameter_is_named(name):
    with pytest.raises(GaitbenchError, match=f"{name} is 0. Give"):
        PersonSegmenter(**{name: 0})


def test_with_no_network_and_no_cache_the_error_says_what_to_download(tmp_path, monkeypatch):
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(hub, "hf_hub_download", lambda *_, **__: pytest.fail("It would retry."))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        refusing = f"http://127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setattr(hub, "hf_hub_url", lambda *_, **__: refusing)
        with pytest.raises(GaitbenchError, match="Can't download the weights") as caught:
            PersonSegmenter()
    for name, revision in weights.REVISIONS.items():
        assert f"{name} config.json model.safetensors --revision {revision}" in str(caught.value)
    assert str(tmp_path) in str(caught.value)
    assert hub.constants.HF_HUB_DISABLE_TELEMETRY


def test_the_real_networks_outline_the_person_in_a_photograph():
    photograph = cv2.imread(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))[..., ::-1]
    image = cv2.resize(photograph, (128, 150), interpolation=cv2.INTER_AREA)
    found = PersonSegmenter().segment(image)
    (mask,) = found.masks[found.scores >= 0.5]
    hat, face, jacket, flag, wall = mask[[20, 55, 130, 30, 30], [65, 65, 100, 10, 120]]
    assert [hat, face, jacket, flag, wall] == [True, True, True, False, False]


def test_weights_are_traced_even_if_transformers_was_imported_first(monkeypatch):
    import safetensors._safetensors_rust as compiled
    from transformers import modeling_utils

    monkeypatch.setattr(modeling_utils, "safe_open", compiled.safe_open)
    hooks._wrap_module(modeling_utils)
    assert hasattr(modeling_utils.safe_open, "gaitbench_traced")
