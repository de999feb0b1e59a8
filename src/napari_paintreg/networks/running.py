"""Load weights, and run a network on the chosen device."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from napari_paintreg.networks.device import device

SHIPPED = Path(__file__).with_name("weights")
Network = TypeVar("Network", bound=nn.Module)


def ready(network: Network, weights: Mapping[str, torch.Tensor]) -> Network:
    """The network with its weights, on the device, for use and not for training."""
    network.load_state_dict(weights)
    network.eval().requires_grad_(False)
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and [type(layer) for layer in block][:2] == [
            nn.Conv2d,
            nn.BatchNorm2d,
        ]:
            convolution: Any = block[0]
            block[0], block[1] = nn.utils.fuse_conv_bn_eval(convolution, block[1]), nn.Identity()  # type: ignore[arg-type]
    return network.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def as_batch(pictures: np.ndarray) -> torch.Tensor:
    """(N, H, W) float32 as (N, 1, H, W) on the device."""
    return torch.from_numpy(np.ascontiguousarray(pictures))[:, None].to(device())
