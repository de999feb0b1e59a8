"""The device that torch computes on."""

import os

from napari_paintreg.errors import UsageError

VARIABLE = "PAINTREG_DEVICE"


def device() -> str:
    """The CPU, unless the user asks for CUDA, whose pixels differ slightly.

    Apple's MPS is not offered: we call torch from several threads, and there that kills the process.
    """
    chosen = os.environ.get(VARIABLE) or "cpu"
    if chosen not in ("cpu", "cuda"):
        raise UsageError(f"{VARIABLE} is '{chosen}', but it must be cpu or cuda.")
    if chosen == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise UsageError(f"{VARIABLE} is cuda, but torch finds no such device.")
    return chosen
