"""Channels and grey scales. Colour comes first (1 or 3 channels), then an optional alpha for "no data"."""

import cv2
import numpy as np
from numpy.typing import DTypeLike

from napari_paintreg.images.pixels import Pixels

OPENCV_TYPES = (np.uint8, np.uint16, np.float32)  # those that every OpenCV routine we use accepts
DIM = 0.1  # float colours that stay under this are in units of their own, and not shares of white
SENSOR_BITS = 12  # 16-bit colour that fits in so few is a camera's unscaled output, and not a black picture
MASK_SHARE = 0.8  # of a mask is clear or opaque; the rest may be its soft edge
CLIPPED_PERCENT = 0.1  # of the pixels at either end of the display range: dust and hot pixels


def has_alpha(pixels: Pixels) -> bool:
    return pixels.ndim == 3 and pixels.shape[2] in (2, 4)


def is_colour(pixels: Pixels) -> bool:
    return pixels.ndim == 3 and pixels.shape[2] >= 3


def may_lack_data(pixels: Pixels) -> bool:
    """Whether some pixels can be transparent or not a number."""
    return has_alpha(pixels) or pixels.dtype.kind == "f"


def opaque(dtype: DTypeLike) -> float:
    """The alpha of a pixel that holds data."""
    return 1.0 if np.dtype(dtype).kind == "f" else np.iinfo(np.dtype(dtype).name).max


def is_mask(band: np.ndarray) -> bool:
    """Whether a band is nearly everywhere clear or opaque, and more often opaque than between, as transparency is."""
    if band.dtype.kind not in "uif":
        return False
    full = np.count_nonzero(band == opaque(band.dtype))
    between = np.count_nonzero(band) - full
    return bool(full > between and band.size - between >= MASK_SHARE * band.size)


def without_alpha(block: np.ndarray) -> np.ndarray:
    if not has_alpha(block):
        return block
    return block[..., 0] if block.shape[2] == 2 else block[..., :3]


def with_alpha(block: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Append an alpha channel that is opaque where `present` is true."""
    alpha = present.astype(block.dtype) * block.dtype.type(opaque(block.dtype))
    if block.dtype in OPENCV_TYPES:
        return cv2.merge([block, alpha])
    return np.dstack([block, alpha])


def holds_data(block: np.ndarray) -> np.ndarray:
    """True where a pixel is mostly opaque, and a number."""
    present = block[..., -1] > opaque(block.dtype) / 2 if has_alpha(block) else np.ones(block.shape[:2], bool)
    if block.dtype.kind == "f":
        present &= np.isfinite(np.atleast_3d(block)).all(axis=2)
    return np.asarray(present)


def for_opencv(block: np.ndarray) -> np.ndarray:
    """The block in a type that OpenCV accepts, with zero in place of what is not a number."""
    block = block if block.dtype in OPENCV_TYPES else block.astype(np.float32)
    if block.dtype.kind == "f" and not np.isfinite(block).all():
        return np.nan_to_num(block, posinf=0, neginf=0)
    return block


def as_type(block: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Convert without changing the grey scale: rounded, and clipped to what the type holds."""
    dtype = np.dtype(dtype)
    if block.dtype == dtype or dtype.kind == "f":
        return block.astype(dtype, copy=False)
    limits = np.iinfo(dtype.name)
    exact = block if dtype.itemsize < 4 else block.astype(np.float64)
    return np.asarray(np.clip(np.rint(exact), limits.min, limits.max), dtype)


def to_grey(block: np.ndarray) -> np.ndarray:
    """Luminance, in the block's own type and grey scale."""
    if not is_colour(block):
        return without_alpha(block)
    return as_type(cv2.cvtColor(for_opencv(block), cv2.COLOR_RGB2GRAY), block.dtype)


def display_range(block: np.ndarray) -> tuple[float, float]:
    """The grey levels between which nearly all of a picture lies."""
    values = without_alpha(block)[holds_data(block)]
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values, [CLIPPED_PERCENT, 100 - CLIPPED_PERCENT])
    if high <= low:
        low, high = values.min(), values.max()
    return float(low), float(high) if high > low else float(low) + 1


def shown_range(block: np.ndarray) -> tuple[float, float]:
    """Black and white on the screen. Stretching would change colours, so they get their type's whole range."""
    low, high = display_range(block)
    if not is_colour(block):
        return low, high
    if block.dtype.kind == "f":
        return 0, high if 0 < high < DIM else max(high, 1)
    bits = max(8, int(without_alpha(block).max()).bit_length())
    return 0, 2 ** (bits if bits <= SENSOR_BITS else max(bits, 16)) - 1


def stretched(block: np.ndarray, limits: tuple[float, float] | None = None, gamma: float = 1) -> np.ndarray:
    """(rows, columns, 3) uint8 for the screen, black and white at `limits`: by default the block's own."""
    low, high = limits or display_range(block[::3, ::3])
    colours, gain = for_opencv(without_alpha(block)), 255 / (high - low)
    if gamma != 1:
        colours, gain, low = ((colours.astype(np.float32) - low) / (high - low)).clip(0) ** gamma, 255, 0
    levels = cv2.addWeighted(colours, gain, colours, 0, -low * gain, dtype=cv2.CV_8U)
    return levels if levels.ndim == 3 else cv2.cvtColor(levels, cv2.COLOR_GRAY2RGB)


def revealing(block: np.ndarray) -> np.ndarray:
    """A small patch as (rows, columns, 3) uint8 grey, with its shading flattened so that cracks stand out."""
    grey = for_opencv(to_grey(block)).astype(np.float32)
    present = holds_data(block)
    grey[~present] = grey[present].mean() if present.any() else 0
    detail = grey - 0.8 * cv2.GaussianBlur(grey, (0, 0), max(grey.shape) / 10)
    low, high = np.percentile(detail, [0.5, 99.5])
    return stretched(detail, (low, max(high, low + 1e-6))) * present[..., None]
