"""The network that tells a canvas's weave from the paint on it."""

from functools import cache

import numpy as np
import torch
from safetensors.torch import load_file

from napari_paintreg.networks.running import SHIPPED, as_batch, ready
from napari_paintreg.networks.unet import UNet

STRIDE = 32  # sides must be multiples of this


class WeaveNet(UNet):
    """(N, 5, H, W), a picture and the two waves of its threads, to the weave (N, 1, H, W)."""

    def __init__(self) -> None:
        super().__init__(5, (32, 48, 72, 88, 88), 2)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        weave, shows = super().forward(pictures).float().chunk(2, dim=1)
        return 2 * weave * shows.sigmoid()  # so that it can be exactly nothing on a staple


@cache
def _shipped() -> WeaveNet:
    return ready(WeaveNet(), load_file(SHIPPED / "weave.safetensors"))


@torch.inference_mode()
def weave_in(planes: np.ndarray) -> np.ndarray:
    """(H, W) from (5, H, W)."""
    height, width = planes.shape[1:]
    padded = np.pad(planes, ((0, 0), (0, -height % STRIDE), (0, -width % STRIDE)))
    return _shipped()(as_batch(padded).swapaxes(0, 1))[0, 0, :height, :width].cpu().numpy()
