"""Train SuperPoint on two modalities of one patch, related by a homography: `python -m training.superpoint`.

Nothing is labelled. A descriptor must pick its own place out of all those in the batch, and the detector
must fire where both modalities have a corner.
"""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from napari_paintreg.geometry.transform import project
from napari_paintreg.networks.contrast import local_contrast
from napari_paintreg.networks.superpoint import CELL, SuperPointNet, sample_descriptors
from training.cracks import open_cracks
from training.loop import options, train
from training.scenes import SIDE, between
from training.stock import any_of, piece, through_camera

CROP, BATCH = 96, 8
SOURCE = 120  # px of the patch from which both views are cut
PLACES = 7  # descriptors a side that are compared
TEMPERATURE = 0.07
NEAR_PX = 9  # places closer than this are neither a match nor a mismatch


def views(stock, rng):
    """Two modalities of a patch on one grid, each with marks of its own."""
    scene = any_of(rng, stock.still_lifes if rng.random() < 0.1 else stock.scenes)
    second = rng.choice([1, 2, 3, 4], p=[0.1, 0.2, 0.2, 0.5])
    layers = scene[[0 if rng.random() < 0.8 else 2, second]]
    layers = any_of(rng, stock.impasto) if rng.random() < 0.4 else layers
    side = min(int(SOURCE * between(rng, 0.8, 3.6)), SIDE)
    pair = [_resized(view) for view in piece(rng, layers, side) / 255]
    cracks = None
    if rng.random() < 0.4:
        cover, depth, _ = open_cracks(rng, piece(rng, any_of(rng, stock.networks), side), between(rng, 1, 4))
        cracks = _resized(cover * depth)
    for view in pair:
        view = 0.5 + (view - view.mean()) * between(rng, 0.3, 1.5)
        detail = float(np.abs(view - cv2.blur(view, (9, 9))).mean()) + 0.003
        if cracks is not None:
            view += cracks * (detail * between(rng, 1, 25) * (1 if rng.random() < 0.2 else -1))
        if rng.random() < 0.5:  # an earlier picture, a stretcher, grime
            other = _resized(piece(rng, any_of(rng, any_of(rng, stock.scenes)), side) / 255)
            other -= other.mean()
            view += other * (
                detail / (np.abs(other - cv2.blur(other, (9, 9))).mean() + 0.003) * between(rng, 0.1, 1)
            )
        if rng.random() < 0.25:
            view += piece(rng, any_of(rng, stock.lookalikes), SOURCE) / 255 * rng.normal(0, 6 * detail)
        if rng.random() < 0.4:
            view = cv2.GaussianBlur(view, (0, 0), between(rng, 0.4, 1.5))
        view = 1 - view if rng.random() < 0.2 else view
        yield through_camera(rng, view.astype(np.float32), detail * between(rng, 0.05, 0.6))


def _resized(picture):
    return cv2.resize(picture, (SOURCE, SOURCE), interpolation=cv2.INTER_AREA)


def common_corners(pair):
    """(N, 2) x, y, weakest first."""
    response = np.prod(
        [cv2.cornerMinEigenVal(cv2.GaussianBlur(view, (0, 0), 1.3), 5) for view in pair], axis=0
    )
    peaks = (response == cv2.dilate(response, np.ones((9, 9), np.uint8))) & (
        response > np.median(response) * 2
    )
    return np.argwhere(peaks)[np.argsort(response[peaks]), ::-1].astype(float)


def homography(rng):
    """From the patch to one view of it."""
    square = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    seen = square * np.exp(rng.normal(0, 0.055) + 1j * rng.normal(0, 0.055)) * CROP / 2
    seen += complex(*rng.uniform(-7, 7, 2)) + SOURCE / 2 * (1 + 1j) + rng.normal(0, 1, (4, 2)) @ [1, 1j]
    corners = (
        np.column_stack([z.real, z.imag]).astype(np.float32) for z in (seen, (square + 1 + 1j) * CROP / 2)
    )
    return cv2.getPerspectiveTransform(*corners)


def example(stock, rng):
    """For each of two views: its pixels, its places, and the detector's label in each cell."""
    pair = [local_contrast(view) for view in views(stock, rng)]
    corners = common_corners(pair)
    steps = (np.arange(PLACES) - PLACES // 2) * 10.0 + SOURCE / 2
    places = np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2) + rng.uniform(-3, 3, (PLACES**2, 2))
    for view in pair:
        matrix = homography(rng)
        labels = np.full((CROP // CELL,) * 2, CELL**2)
        seen = np.rint(project(matrix, corners)).astype(int)
        x, y = seen[((seen >= 0) & (seen < CROP)).all(axis=1)].T
        labels[y // CELL, x // CELL] = y % CELL * CELL + x % CELL
        pixels = cv2.warpPerspective(view, matrix, (CROP, CROP), borderMode=cv2.BORDER_REFLECT)
        yield pixels[None], project(matrix, places).astype(np.float32), labels


def loss_of(network, stock, rng):
    both = [view for _ in range(BATCH) for view in example(stock, rng)]
    pixels, places, labels = (torch.from_numpy(np.array(stack)) for stack in zip(*both, strict=True))
    logits, dense = network(pixels)
    vectors = sample_descriptors(dense, places)
    likeness = vectors[::2].flatten(0, 1) @ vectors[1::2].flatten(0, 1).T / TEMPERATURE
    near = torch.block_diag(*(torch.cdist(places[::2], places[::2]) < NEAR_PX)).fill_diagonal_(False)
    likeness = likeness.masked_fill(near, -1e4)
    own = torch.arange(len(likeness))
    describing = (functional.cross_entropy(likeness, own) + functional.cross_entropy(likeness.T, own)) / 2
    return {"descriptor": describing, "detector": 0.6 * functional.cross_entropy(logits, labels)}


if __name__ == "__main__":
    weights = Path("src/napari_paintreg/networks/weights/superpoint.safetensors")
    train(SuperPointNet, loss_of, options(__doc__, 8000, weights), {"input": "local contrast"})
