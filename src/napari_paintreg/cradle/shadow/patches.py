"""The thickness of wood that the user painted in: cleats, buttons, and members' irregular parts."""

import cv2
import numpy as np

from napari_paintreg.cradle.marks import Mark, is_member
from napari_paintreg.cradle.shadow.model import Patch, Shadow
from napari_paintreg.images.paint import TILE, Paint

NEAR, FAR = 3, 9  # px from a stroke's outline between which the two sides are compared: the hand is not exact


def fit_patches(shadow: Shadow) -> tuple[Patch, ...]:
    """Each connected stroke is as thick as the step along its outline, against the de-cradled panel around it."""
    paint, film = shadow.cradle.paint, shadow.film
    patches = []
    for rows, columns in _islands(paint, film.shape):
        x, y = (
            np.arange(columns.start, columns.stop, dtype="f4")[None],
            np.arange(rows.start, rows.stop, dtype="f4")[:, None],
        )
        marks = paint.at(x, y)
        assert marks is not None
        depth = shadow.tone.depth(film.unit(film.image.grey.level(0)[rows, columns]))
        wood, on_panel = shadow.of_members(x, y), film.on_panel(x, y)
        around = on_panel & (marks == Mark.NONE)
        for mark in (Mark.VERTICAL, Mark.HORIZONTAL, Mark.CROSSING):
            count, labels, boxes, _ = cv2.connectedComponentsWithStats((marks == mark).astype(np.uint8))
            for label, (left, top, width, height, _) in zip(range(1, count), boxes[1:], strict=True):
                box = np.s_[
                    max(0, top - 2 * FAR) : top + height + 2 * FAR,
                    max(0, left - 2 * FAR) : left + width + 2 * FAR,
                ]
                stroke = labels[box] == label
                thickness = _step(depth[box], wood[box], stroke & on_panel[box], around[box])
                place = tuple(
                    slice(a.start + b.start, a.start + b.start + n)
                    for a, b, n in zip((rows, columns), box, stroke.shape, strict=True)
                )
                patches.append(
                    Patch(Paint().painted((place[0], place[1]), stroke.astype(np.uint8)), thickness)
                )
    return tuple(patches)


def _islands(paint: Paint, shape: tuple[int, int]) -> list[tuple[slice, slice]]:
    """Windows, with a margin, around groups of tiles in which wood was painted."""
    grid = np.zeros([-(-side // TILE) for side in shape], np.uint8)
    for key, tile in paint.tiles.items():
        grid[key] = is_member(tile).any()
    return [
        (
            slice(max(0, top * TILE - 2 * FAR), min(shape[0], (top + height) * TILE + 2 * FAR)),
            slice(max(0, left * TILE - 2 * FAR), min(shape[1], (left + width) * TILE + 2 * FAR)),
        )
        for left, top, width, height, _ in cv2.connectedComponentsWithStats(grid)[2][1:].tolist()
    ]


def _step(depth: np.ndarray, wood: np.ndarray, stroke: np.ndarray, around: np.ndarray) -> float:
    inward, outward = (
        cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 3) for side in (stroke, ~stroke)
    )
    inner = stroke & (inward >= min(NEAR, inward.max())) & (inward <= FAR)
    outer = around & (outward >= NEAR) & (outward <= FAR)
    size = (4 * FAR + 1,) * 2
    total, weight = (cv2.blur(values.astype(np.float32), size) for values in ((depth - wood) * outer, outer))
    compared = inner & (weight > 0.02)
    if not compared.any():
        return float(np.median(wood[stroke])) if stroke.any() else 0
    return max(0, float(np.median(depth[compared] - total[compared] / weight[compared])))
