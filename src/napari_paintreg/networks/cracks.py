"""The network that finds dark cracks. Bright ones are found in the inverted picture."""

from functools import cache

import numpy as np
import torch
from safetensors.torch import load_file

from napari_paintreg.networks.running import SHIPPED, as_batch, ready
from napari_paintreg.networks.unet import UNet

STRIDE = 16  # sides must be multiples of this


class CrackNet(UNet):
    """(N, 1, H, W) local contrast to logits of the same shape."""

    def __init__(self) -> None:
        super().__init__(1, (24, 40, 64, 80), 1)


@cache
def _shipped() -> CrackNet:
    return ready(CrackNet(), load_file(SHIPPED / "cracks.safetensors"))


@torch.inference_mode()
def dark_cracks(contrast: np.ndarray) -> np.ndarray:
    """The log odds of a dark crack at each pixel of (H, W) local contrast."""
    height, width = contrast.shape
    padded = np.pad(contrast, ((0, -height % STRIDE), (0, -width % STRIDE)), "reflect")
    return np.ascontiguousarray(_shipped()(as_batch(padded[None]))[0, 0, :height, :width].cpu().numpy())
