"""ICC profiles: convert colours for showing them. The images themselves are never converted."""

from functools import lru_cache

import imagecodecs
import numpy as np

from napari_paintreg.images.channels import is_colour

SRGB = (
    imagecodecs.cms_profile("srgb")[:24] + bytes(12) + imagecodecs.cms_profile("srgb")[36:]
)  # without its date
RELATIVE_COLORIMETRIC = 1


def _converted(colours: np.ndarray, profile: bytes, target: bytes) -> np.ndarray:
    return imagecodecs.cms_transform(
        np.ascontiguousarray(colours),
        profile,
        target,
        colorspace="rgb",
        outcolorspace="rgb",
        intent=RELATIVE_COLORIMETRIC,
    )


@lru_cache(16)
def differs(profile: bytes | None, target: bytes | None = None) -> bool:
    """Whether the same values look different under two profiles. None, and one that is no use, count as sRGB."""
    probe = np.indices((6, 6, 6), np.uint8).reshape(3, 1, -1).transpose(1, 2, 0) * np.uint8(51)
    try:
        return (
            profile != target
            and np.abs(_converted(probe, profile or SRGB, target or SRGB) - probe.astype(int)).max() > 1
        )
    except imagecodecs.CmsError:
        return False


def in_colours_of(block: np.ndarray, profile: bytes | None, target: bytes | None = None) -> np.ndarray:
    """Pixels under `profile`, as values that look the same under `target`. Grey and alpha stay as they are."""
    if not (
        is_colour(block)
        and block.size
        and block.dtype in (np.uint8, np.uint16, np.float32)
        and differs(profile, target)
    ):
        return block
    colours = _converted(block[..., :3], profile or SRGB, target or SRGB)
    return colours if block.shape[2] == 3 else np.dstack([colours, block[..., 3]])
