"""A small VGG-style U-Net."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """From so many channels to so many, by way of `widths` at 1/2, 1/4, ... of the picture's size.

    Each 2 x 2 px is folded into four channels, which loses nothing and is far quicker on a CPU.
    """

    def __init__(self, inputs: int, widths: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(before, width), _convolution(width, width))
            for before, width in pairwise((4 * inputs, *widths))
        )
        self.narrow = nn.ModuleList(nn.Conv2d(deep, width, 1) for deep, width in pairwise(widths[::-1]))
        self.up = nn.ModuleList(_convolution(width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 4 * outputs, 3, padding=1)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        features = functional.pixel_unshuffle(pictures, 2).contiguous(memory_format=torch.channels_last)
        skipped: list[torch.Tensor] = []
        for stage in self.down:
            features = stage(functional.max_pool2d(features, 2) if skipped else features)
            skipped.append(features)
        for narrow, stage, skip in zip(self.narrow, self.up, skipped[-2::-1], strict=True):
            features = stage(skip + functional.interpolate(narrow(features), scale_factor=2))
        return functional.pixel_shuffle(self.head(features), 2)
