"""The places of an alignment that deserve a look, for the panel's list and the report's."""

from dataclasses import dataclass

import numpy as np

from napari_paintreg.registration.result import Alignment, length_in_words


@dataclass(frozen=True, eq=False)
class Place:
    """A `point` on the reference, and the `size` in px that is worth seeing around it: 0 for pixel for pixel."""

    title: str
    figure: str
    point: np.ndarray
    size: float = 0
    is_seam: bool = False


def places_of(alignment: Alignment, mm_per_px: float | None) -> list[Place]:
    """The doubtful regions, then the seams, each with the largest first."""
    places = [
        Place(
            f"{'Detail disagrees' if doubt.disagrees else 'No match'}, {alignment.place(doubt.middle)}",
            f"{doubt.share:.1%} of the detail",
            doubt.middle,
            float(np.ptp(np.concatenate(doubt.outlines), axis=0).max()),
        )
        for doubt in alignment.doubts
    ]
    return places + [
        Place(
            f"Seam, {alignment.place(seam.middle)}",
            f"jumps {length_in_words(seam.px, mm_per_px)}",
            seam.middle,
            is_seam=True,
        )
        for seam in alignment.seams
    ]
