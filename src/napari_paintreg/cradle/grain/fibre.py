"""Separate a member's grain by its coherence along the fibre.

Growth rings run on for hundreds of pixels, so in the spectrum of a long patch they fill a thin wedge. A
Wiener filter takes from that wedge what exceeds the paint, which is judged from the directions beside the
wedge, and the panel's own grain, which is judged from the strips beside the member.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from napari_paintreg.cradle.frame import Frame
from napari_paintreg.cradle.grain.splits import ROWS, find_splits, finer_than

PATCH = (192, 96)  # rows (of ROWS px) and columns
WEDGE = 0.12  # px across per px along: fibres lie within 7 degrees of the member
BROADEST = 0.045  # of the width: anything broader is the shadow's business
PANEL = 0.7  # widths on each side where the panel's own grain is sampled
SHARED = 0.7  # weight of the whole member's spectrum against a patch's own, which follows bending fibres
CHANCE = 2.5  # times the power of the paint: only the excess is grain
SPARED = 0.35  # 0.5 would leave all the power of the panel's own grain, at the cost of more of the member's
ROUNDS = 2  # of filling in what crossings and splits hide
SLOTTED = 0.6  # a member with less of its grain at the crossings is the slotted one


@dataclass(frozen=True, eq=False)
class Sheet:
    """A member and the panel beside it, straightened; arrays are (len(u), len(v))."""

    frame: Frame
    u: np.ndarray
    v: np.ndarray
    depth: np.ndarray  # with the shadow removed
    on_member: np.ndarray
    on_panel: np.ndarray  # under no member of this direction
    crossed: np.ndarray


def fibre_grain(sheet: Sheet) -> np.ndarray:
    """The member's grain, over the whole sheet."""
    sigma = max(4, BROADEST * sheet.frame.width / sheet.frame.pixel)
    columns = np.flatnonzero(sheet.on_member.any(axis=0))
    grain = np.zeros(sheet.depth.shape, np.float32)
    if len(columns) < 8 or len(sheet.u) < 8:
        return grain
    body = np.s_[:, columns[0] : columns[-1] + 1]
    usable = sheet.on_member[body] & ~find_splits(sheet.depth[body], sheet.on_member[body])
    fine, beside = (
        finer_than(sheet.depth[body], usable, sigma),
        finer_than(sheet.depth, sheet.on_panel, sigma),
    )
    panel = _panel_grain(beside, sheet.on_panel)
    crossed = sheet.crossed[body]
    left = _left_in_slots(fine, usable, crossed, beside, sheet.on_panel)
    if left > SLOTTED:
        grain[body] = _filtered(fine, usable, panel)
    else:  # the thin bridge over a slot is other wood, with fainter grain
        for part in (crossed, ~crossed):
            grain[body] += _filtered(fine, usable & part, panel) * cv2.blur(part.astype(np.float32), (1, 2))
    return grain


def _filtered(fine: np.ndarray, usable: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """The grain in the usable part; the rest is filled in with the estimate so far."""
    found = np.zeros_like(fine)
    filled = (_patches(usable.astype(np.float32)) ** 2).sum(axis=(2, 3), keepdims=True) / (
        _window() ** 2
    ).sum()
    if not usable.any():
        return found
    gain = _gain(fft.rfft2(_patches(fine * usable)), filled, panel)
    for _ in range(ROUNDS):
        found = _joined(
            fft.irfft2(fft.rfft2(_patches(np.where(usable, fine, found))) * gain, PATCH), fine.shape
        )
    return found


def _left_in_slots(
    fine: np.ndarray, usable: np.ndarray, crossed: np.ndarray, beside: np.ndarray, on_panel: np.ndarray
) -> float:
    """How strong the grain is at crossings: all of it in a sliding member, and little in a slotted one."""

    def power(values: np.ndarray, where: np.ndarray) -> float:
        whole = cv2.erode(where.astype(np.uint8), np.ones((7, 1), np.uint8)) > 0
        slopes = cv2.Sobel(cv2.blur(values, (1, 7)), -1, 1, 0)[whole]
        return float(np.mean(np.abs(slopes))) ** 2 if len(slopes) else 0

    there, elsewhere, panel = (
        power(fine, usable & crossed),
        power(fine, usable & ~crossed),
        power(beside, on_panel),
    )
    return (
        float(np.sqrt(np.clip((there - panel) / (elsewhere - panel), 0.04, 1)))
        if elsewhere > 1.1 * panel
        else 1
    )


def _window() -> np.ndarray:
    """Its squares sum to 1 over patches that overlap by half."""
    return np.outer(*(np.sin(np.pi * (np.arange(side) + 0.5) / side) for side in PATCH)).astype(np.float32)


def _patches(values: np.ndarray) -> np.ndarray:
    padding = [
        (side // 2, side // 2 + -length % (side // 2))
        for length, side in zip(values.shape, PATCH, strict=True)
    ]
    return sliding_window_view(np.pad(values, padding), PATCH)[:: PATCH[0] // 2, :: PATCH[1] // 2] * _window()


def _wedge() -> tuple[np.ndarray, np.ndarray]:
    """Weights over a patch's spectrum: the wedge of the fibres, and the directions just beside it."""
    along, across = np.abs(fft.fftfreq(PATCH[0], ROWS))[:, None], fft.rfftfreq(PATCH[1])
    reach = along / (WEDGE * across + 1.5 / (PATCH[0] * ROWS))
    flank = (reach > 1) & (reach < 2.2)
    return (3 - 2.5 * reach).clip(0, 1).astype(np.float32), (flank / flank.sum(axis=0)).astype(np.float32)


def _smoothed(power: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter(power, 0.8, mode=("wrap", "mirror"), axes=(-2, -1), truncate=2.5)


def _panel_grain(beside: np.ndarray, on_panel: np.ndarray) -> np.ndarray:
    """The power spectrum of the panel's own grain, for a full patch."""
    filled = (_patches(on_panel.astype(np.float32)) ** 2).sum() / (_window() ** 2).sum()
    power = _smoothed((np.abs(fft.rfft2(_patches(beside))) ** 2).sum(axis=(0, 1))) / max(filled, 1e-3)
    return (power - (power * _wedge()[1]).sum(axis=0)).clip(0)


def _gain(spectra: np.ndarray, filled: np.ndarray, panel: np.ndarray) -> np.ndarray:
    wedge, flank = _wedge()
    power = _smoothed(np.abs(spectra) ** 2)
    others = (power * flank).sum(axis=2, keepdims=True) + panel * filled
    usual = ((power - others).sum(axis=(0, 1)) / filled.sum()).clip(0) * filled
    own = SHARED * usual + (1 - SHARED) * (power - CHANCE * others).clip(0)
    # A Wiener filter leaves less power than the panel has of its own, and so smooths the panel's grain.
    panel_share = panel * filled / (others + 1e-20)
    return wedge * (1 - ((others + 1e-20) / (own + others + 1e-20)) ** (1 - SPARED * panel_share))


def _joined(patches: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    patches = patches * _window()
    down, across = PATCH[0] // 2, PATCH[1] // 2
    total = np.zeros((len(patches) + 1, down, patches.shape[1] + 1, across), np.float32)
    for row in (0, 1):
        for column in (0, 1):
            quarter = patches[:, :, row * down : (row + 1) * down, column * across : (column + 1) * across]
            total[row : row + len(patches), :, column : column + patches.shape[1]] += quarter.swapaxes(1, 2)
    return total.reshape(len(total) * down, -1)[down:, across:][: shape[0], : shape[1]]
