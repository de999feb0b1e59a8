"""SuperPoint (DeTone et al. 2018, doi:10.1109/CVPRW.2018.00060), at any width.

Layers are named as in the MIT-licensed weights of github.com/rpautrat/SuperPoint, so that those load.
"""

from collections import OrderedDict
from itertools import pairwise

import torch
from torch import nn

CELL = 8  # px a side that share one descriptor
# Channels of the four stages, of the hidden layers of the two heads, and of the descriptor.
NARROW = (8, 24, 48, 96, 32, 160, 128)


def _block(inputs: int, outputs: int, size: int = 3) -> nn.Sequential:
    """The 1 x 1 blocks are the ends of the heads, and have no ReLU."""
    return nn.Sequential(
        OrderedDict(
            conv=nn.Conv2d(inputs, outputs, size, padding=size // 2),
            activation=nn.ReLU(inplace=True) if size > 1 else nn.Identity(),
            bn=nn.BatchNorm2d(outputs, eps=1e-3),
        )
    )


class SuperPointNet(nn.Module):
    """(N, 1, H, W) to logits (N, 65, H/8, W/8), the last for "no point", and descriptors (N, D, H/8, W/8)."""

    def __init__(self, widths: tuple[int, ...] = NARROW) -> None:
        super().__init__()
        *stages, detecting, describing, length = widths
        self.backbone = nn.Sequential()
        for index, (before, width) in enumerate(pairwise((1, *stages))):
            pooling = [nn.MaxPool2d(2)] if index < len(stages) - 1 else []
            self.backbone.append(nn.Sequential(_block(before, width), _block(width, width), *pooling))
        self.detector = nn.Sequential(_block(stages[-1], detecting), _block(detecting, CELL**2 + 1, 1))
        self.descriptor = nn.Sequential(_block(stages[-1], describing), _block(describing, length, 1))

    def forward(self, pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.backbone(pictures)
        return self.detector(features), self.descriptor(features)


def widths_of(weights: dict[str, torch.Tensor]) -> tuple[int, ...]:
    layers = [f"backbone.{stage}.0" for stage in range(4)] + ["detector.0", "descriptor.0", "descriptor.1"]
    return tuple(len(weights[f"{layer}.conv.weight"]) for layer in layers)


def sample_descriptors(dense: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """Unit vectors (N, K, D) at (N, K, 2) x, y in px."""
    size = CELL * points.new_tensor([dense.shape[3], dense.shape[2]])
    grid = (2 * (points + 0.5) / size - 1)[:, None]
    sampled = nn.functional.grid_sample(dense, grid, align_corners=False, padding_mode="border")
    return nn.functional.normalize(sampled[:, :, 0].transpose(1, 2), dim=-1)
