"""A small VGG-style U-Net that finds dark cracks. Bright ones are found in the inverted picture."""

from functools import cache
from itertools import pairwise

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from napari_paintreg.networks.running import SHIPPED, as_batch, ready

WIDTHS = (24, 40, 64, 80)  # channels at 1/2, 1/4, 1/8 and 1/16 of the picture's size
STRIDE = 16  # sides must be multiples of this


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class CrackNet(nn.Module):
    """(N, 1, H, W) local contrast to logits of the same shape.

    Each 2 x 2 px is folded into four channels, which loses nothing and is far quicker on a CPU.
    """

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(before, width), _convolution(width, width))
            for before, width in pairwise((4, *WIDTHS))
        )
        self.narrow = nn.ModuleList(nn.Conv2d(deep, width, 1) for deep, width in pairwise(WIDTHS[::-1]))
        self.up = nn.ModuleList(_convolution(width, width) for width in WIDTHS[-2::-1])
        self.head = nn.Conv2d(WIDTHS[0], 4, 3, padding=1)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        features = functional.pixel_unshuffle(pictures, 2).contiguous(memory_format=torch.channels_last)
        skipped: list[torch.Tensor] = []
        for stage in self.down:
            features = stage(functional.max_pool2d(features, 2) if skipped else features)
            skipped.append(features)
        for narrow, stage, skip in zip(self.narrow, self.up, skipped[-2::-1], strict=True):
            features = stage(skip + functional.interpolate(narrow(features), scale_factor=2))
        return functional.pixel_shuffle(self.head(features), 2)


@cache
def _shipped() -> CrackNet:
    return ready(CrackNet(), load_file(SHIPPED / "cracks.safetensors"))


@torch.inference_mode()
def dark_cracks(contrast: np.ndarray) -> np.ndarray:
    """The log odds of a dark crack at each pixel of (H, W) local contrast."""
    height, width = contrast.shape
    padded = np.pad(contrast, ((0, -height % STRIDE), (0, -width % STRIDE)), "reflect")
    return np.ascontiguousarray(_shipped()(as_batch(padded[None]))[0, 0, :height, :width].cpu().numpy())
