"""The device that torch computes on."""

from functools import cache
from importlib.metadata import version


@cache
def device() -> str:
    """A build without GPU support says so in its version, which spares importing it."""
    if version("torch").endswith("+cpu"):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
