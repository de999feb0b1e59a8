"""A lens's radial distortion. Unlike a free field, it tells where the corners lie from matches in the middle."""

from dataclasses import dataclass

import numpy as np

from napari_paintreg.geometry.transform import project

RESTRAINT = 0.1  # the fourth-order term is expected to be about this large


@dataclass(frozen=True, eq=False)
class Lens:
    """On an image of `shape`, an ideal lens would show at `r (1 + k1 r² + k2 r⁴)` what this one shows at `r`.

    `r` is 1 in the corners. `matrix` leads from that ideal view to the other image.
    """

    shape: tuple[int, int]
    terms: np.ndarray
    matrix: np.ndarray

    def to_other(self, points: np.ndarray) -> np.ndarray:
        return project(self.matrix, points + _powers(points, self.shape) @ self.terms)

    def from_other(self, points: np.ndarray) -> np.ndarray:
        centre = _centre(self.shape)
        offsets = project(np.linalg.inv(self.matrix), points) - centre
        radii = np.linspace(0, 3, 3000)
        gains = 1 + _gains(radii) @ self.terms
        ideal = np.linalg.norm(offsets, axis=1) / np.linalg.norm(centre)
        return np.asarray(
            centre + offsets / np.interp(ideal, np.maximum.accumulate(radii * gains), gains)[:, None]
        )


def _centre(shape: tuple[int, int]) -> np.ndarray:
    return (np.array(shape[::-1]) - 1) / 2


def _gains(radii: np.ndarray) -> np.ndarray:
    """(N, 2): r² and r⁴. Beyond the corners they are such that the distortion runs on straight, and cannot fold."""
    beyond = (1 - 1 / np.maximum(radii, 1))[:, None]
    return np.asarray(np.minimum(radii, 1)[:, None] ** [2, 4] + beyond * [2, 4])


def _powers(points: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(N, 2, 2): how far each point moves in x and y for a unit of each term."""
    offsets = points - (centre := _centre(shape))
    return np.asarray(
        offsets[:, :, None] * _gains(np.linalg.norm(offsets, axis=1) / np.linalg.norm(centre))[:, None]
    )


def fit_lens(
    own: np.ndarray, other: np.ndarray, shape: tuple[int, int], matrix: np.ndarray, weights: np.ndarray
) -> Lens:
    """The lens of the image on which the (N, 2) points `own` lie. `matrix` leads roughly from them to `other`."""
    centre = _centre(shape)
    radius = float(np.linalg.norm(centre))
    to_unit = np.array(
        [[1 / radius, 0, -centre[0] / radius], [0, 1 / radius, -centre[1] / radius], [0, 0, 1]]
    )
    source, seen = project(to_unit @ np.linalg.inv(matrix), other), project(to_unit, own)
    powers, rows = _powers(own, shape) / radius, np.column_stack([source, np.ones(len(source))])
    root, zeros = np.sqrt(weights / weights.mean()), np.zeros_like(rows)
    solution, noise = np.zeros(10), 0.0
    for _ in range(3):  # a homography's linear equations, with the last round's ideal places and depths
        ideal, depth = seen + powers @ solution[8:], 1 + source @ solution[6:8]
        terms = (
            np.block(
                [
                    [rows, zeros, -ideal[:, :1] * source, -powers[:, 0]],
                    [zeros, rows, -ideal[:, 1:] * source, -powers[:, 1]],
                ]
            )
            * np.tile(root / depth, 2)[:, None]
        )
        wanted = seen.T.ravel() * np.tile(root / depth, 2)
        normal = terms.T @ terms + np.diag([*[1e-12] * 9, 30 * (noise / RESTRAINT) ** 2 + 1e-12])
        solution = np.linalg.solve(normal, terms.T @ wanted)
        noise = float(np.std(terms @ solution - wanted))
    correction = np.linalg.inv(to_unit) @ np.r_[solution[:8], 1].reshape(3, 3) @ to_unit
    return Lens(shape, solution[8:], matrix @ np.linalg.pinv(correction))
