"""SAM 2.1's image encoder, Hiera, on a crop that is much smaller than its own square."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms.functional import center_crop

PATCH = 4  # The side of the patches that Hiera embeds, in pixels.


class CropEncoder(nn.Module):
    """Maps a crop to SAM's fine, middle and coarse feature maps.

    It treats the crop as the middle of SAM's square, with the rest left out. The position
    embeddings then keep the scale at which they were trained. Stretched over the crop, they give
    masks that lose arms and fill the gap between the legs.

    Args:
        encoder: The `vision_encoder` of transformers' model, whose layers this calls.
        square: The side of the images that SAM was trained on.
    """

    positions: Tensor

    def __init__(self, encoder: Any, square: int) -> None:
        super().__init__()
        self.backbone, self.neck = encoder.backbone, encoder.neck
        whole = functional.interpolate(self.backbone.pos_embed, square // PATCH, mode="bicubic")
        self.register_buffer("positions", whole.detach())

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tokens, window = self.backbone.patch_embed(pixels), self.backbone.pos_embed_window
        rows, columns = tokens.shape[1:3]
        tiled = window.tile(rows // window.shape[2], columns // window.shape[3])
        positions = center_crop(self.positions, [rows, columns]) + tiled
        tokens, maps = tokens + positions.permute(0, 2, 3, 1), list[Tensor]()
        for index, block in enumerate(self.backbone.blocks):
            tokens = hiera_block(block, tokens)
            if index in self.backbone.stage_ends:
                maps.append(self.neck.convs[-1 - len(maps)](tokens.permute(0, 3, 1, 2)).float())
        fine, middle, coarse, coarsest = maps
        return fine, middle, coarse + functional.interpolate(coarsest, scale_factor=2)


def hiera_block(block: Any, tokens: Tensor) -> Tensor:
    """Return what a block's own `forward` gives for `[1, rows, columns, channels]`, but sooner.

    That pads the tokens to whole windows, and in a small crop much of its work is on the padding.
    Here the padding only supplies keys and values, which for a token of zeros are the bias.
    """
    attention, normal = block.attn, block.layer_norm1(tokens)
    stride = block.query_stride[0] if block.query_stride else 1
    if block.dim != block.dim_out:
        tokens = pooled(block.proj(normal), stride)
    rows, columns = normal.shape[1:3]
    height, width = (block.window_size or rows), (block.window_size or columns)
    down, across = -(-rows // height), -(-columns // width)
    projected = attention.qkv(normal)
    if (down * height, across * width) != (rows, columns):
        padded = attention.qkv.bias.to(projected).repeat(1, down * height, across * width, 1)
        padded[:, :rows, :columns], projected = projected, padded
    windows = projected.view(down, height, across, width, -1).transpose(1, 2).flatten(0, 1)
    query, key, value = windows.chunk(3, dim=-1)
    # With one window in a direction, the padding's queries can be left out there.
    query = pooled(query[:, :rows, :columns], stride)
    heads = (
        each.flatten(1, 2).unflatten(2, (attention.num_attention_heads, -1)).transpose(1, 2)
        for each in (query, key, value)
    )
    mixed = functional.scaled_dot_product_attention(*heads).transpose(1, 2)
    mixed = mixed.reshape(down, across, *query.shape[1:]).transpose(1, 2)
    mixed = mixed.reshape(1, down * query.shape[1], across * query.shape[2], -1)
    tokens = tokens + attention.proj(mixed[:, : tokens.shape[1], : tokens.shape[2]])
    return torch.add(tokens, block.mlp(block.layer_norm2(tokens)))


def pooled(tokens: Tensor, stride: int) -> Tensor:
    if stride == 1:
        return tokens
    return functional.max_pool2d(tokens.permute(0, 3, 1, 2), stride).permute(0, 2, 3, 1)
