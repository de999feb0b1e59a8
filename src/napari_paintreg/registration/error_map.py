"""The local error of an alignment, over the whole overlap."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.geometry.transform import Transform
from napari_paintreg.registration.audit import Audit, Finding

MAP_SIDE = 160  # cells of the error map along the overlap: several to each match
ERROR_COLOURS, UNMEASURED_COLOUR = ("#2c7bb6", "#ffffbf", "#d7191c"), "#b040c0"  # safe for colour blindness
SEAM_COLOUR, DOUBT_COLOUR = "#00ffff", "#ff9500"
VOUCHES = (
    1.5  # a match speaks for the paint up to this many block spacings away, unless the audit says otherwise
)


@dataclass(frozen=True, eq=False)
class ErrorMap:
    """Local held-out error in reference px, NaN where nothing was measured, on square cells of side `cell`."""

    errors: np.ndarray
    centres: np.ndarray  # (rows, columns, 2) on the reference
    cell: float

    @classmethod
    def of(
        cls, points: np.ndarray, errors: np.ndarray, reach: np.ndarray, transform: Transform, box: np.ndarray
    ) -> "ErrorMap":
        """From the (N,) errors at (N, 2) points. None speaks for another piece, or for a cell that a seam crosses."""
        cell = max(float(np.ptp(box, axis=0).max()) / MAP_SIDE, 1.0)
        centres = np.dstack(
            np.meshgrid(*(np.arange(low, high + 1, cell) + (cell - 1) / 2 for low, high in box.T))
        )
        total, weight = np.zeros((2, *centres.shape[:2]), np.float32)
        pieces, places = transform.piece_at(centres), centres @ [1, 1j]
        cells = np.rint((points - centres[0, 0]) / cell).astype(int).tolist()
        radii = np.maximum(1, np.rint(VOUCHES * reach / cell)).astype(int).tolist()
        for point, (x, y), radius, error, piece in zip(
            points @ [1, 1j], cells, radii, errors, transform.piece_at(points), strict=True
        ):
            near = np.s_[
                max(0, y - radius) : max(0, y + radius + 1), max(0, x - radius) : max(0, x + radius + 1)
            ]
            tent = np.maximum(1 - np.abs(places[near] - point) / (radius * cell), 0) * (pieces[near] == piece)
            total[near] += tent * error
            weight[near] += tent
        weight[cv2.morphologyEx(pieces.astype(np.int16), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0] = 0
        return cls(np.where(weight > 0, cv2.divide(total, weight), np.nan), centres, cell)

    def audited(self, audit: Audit, worst: float) -> "ErrorMap":
        """With an error of at least `worst` where detail disagrees, and none known where it was not confirmed."""
        findings = audit.widened.at(self.centres)
        errors = np.where(np.isin(findings, (Finding.CONFIRMED, Finding.OUTSIDE)), self.errors, np.nan)
        return ErrorMap(
            np.where(findings == Finding.DISAGREES, np.fmax(self.errors, worst), errors),
            self.centres,
            self.cell,
        )
