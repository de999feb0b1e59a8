"""Train the crack network: `python -m training.cracks`."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from napari_paintreg.networks.contrast import local_contrast
from napari_paintreg.networks.cracks import CrackNet
from napari_paintreg.sample.textures import smooth_noise
from training.loop import options, train
from training.scenes import between
from training.stock import any_of, piece, through_camera

CROP, BATCH = 128, 8
SHAPE = (CROP, CROP)
DOUBT = 0.5  # extra weight of sound paint: a false crack misleads more than a missed one
FAINTEST = 1.3  # contrast of a crack, in units of the fine detail around it, below which it need not be found


def open_cracks(rng, network, widest):
    """Cover (0 to 1) and half-width in px of a piece of a network, `widest` px wide at most."""
    distance, strength, _ = network
    shape = distance.shape
    width = widest * strength ** rng.uniform(0.3, 1.5)
    width *= np.exp(rng.uniform(0, 0.3) * smooth_noise(shape, between(rng, 6, 70), rng))
    width = np.maximum(width, 0.9)
    ragged = distance + rng.uniform(0, 0.1) * (width - 0.9) * smooth_noise(shape, 3, rng)
    cover = np.exp2(-(np.abs(2 * ragged / (width + 0.4)) ** (2 if rng.random() < 0.6 else 4)))
    depth = 1 + rng.uniform(0.05, 0.35) * smooth_noise(shape, between(rng, 5, 50), rng)
    return cover, np.clip(depth * strength ** rng.uniform(0, 1), 0.15, 1.4), width / 2


def from_panel(stock, rng):
    """The sample painting, mostly in infrared: there the drawing runs through the craquelure."""
    layers = any_of(rng, stock.panels)[[max(0, rng.integers(-4, 4)), 4]]
    cut = piece(rng, layers, int(CROP / between(rng, 0.65, 1.4))) / 255
    paint, truth = (cv2.resize(layer, SHAPE) for layer in cut)
    if rng.random() < 0.08:
        paint, truth = 1 - paint, 0 * truth
    return through_camera(rng, paint, between(rng, 0.001, 0.01)), truth, 2 - truth


def sound_paint(stock, rng):
    """A picture (0 to 1) without cracks, but with much that looks like them."""
    zoom = between(rng, 0.6, 2.4)
    source = any_of(rng, stock.photographs if rng.random() < 0.25 else any_of(rng, stock.scenes))
    paint = piece(rng, source, int(CROP * zoom)) / 255
    paint = cv2.resize(paint, SHAPE, interpolation=cv2.INTER_AREA if zoom > 1 else cv2.INTER_CUBIC)
    paint = 1 - paint if rng.random() < 0.4 else paint  # bright cracks are sought in inverted pictures
    paint = rng.uniform(0.25, 0.8) + (paint - paint.mean()) * between(rng, 0.15, 1.3)
    if rng.random() < 0.3:
        paint += between(rng, 0.005, 0.06) * smooth_noise(SHAPE, between(rng, 1.5, 5), rng)
    if rng.random() < 0.4:
        texture = piece(rng, any_of(rng, stock.fabrics), CROP) * rng.choice([-1, 1]).astype(np.float32)
        paint += between(rng, 0.005, 0.09) * texture
    paint = np.clip(paint, 0.03, 1)
    if rng.random() < 0.33:  # a painter's contours and cast shadows follow the edges of the forms
        forms = smooth_noise(SHAPE, between(rng, 40, 250), rng)
        forms -= forms[tuple(rng.integers(CROP, size=2))]
        beyond = forms / (np.hypot(*np.gradient(forms)) + 1e-3)
        inner, outer = between(rng, 0.6, 3), between(rng, 0.8, 8)
        shade = np.exp(-(np.abs(beyond / np.where(beyond > 0, outer, inner)) ** rng.uniform(1, 2)))
        shade *= np.clip(0.7 + 0.4 * smooth_noise(SHAPE, 40, rng), 0, 1)
        paint *= (1 - between(rng, 0.08, 0.8) * shade) * (1 - rng.uniform(0, 0.4) * (1 + np.tanh(beyond)) / 2)
    if rng.random() < 0.08:  # the gap beside a cradle's member, or a frame's edge
        angle = rng.normal(0, 0.03) + rng.integers(2) * np.pi / 2
        beyond = np.tensordot([np.cos(angle), np.sin(angle)], np.indices(SHAPE), 1) - rng.uniform(
            10, CROP - 10
        )
        gap = between(rng, 0.05, 0.6) * np.exp(-((beyond / between(rng, 0.7, 4)) ** 2))
        paint *= (1 - gap) * (1 + rng.uniform(-0.15, 0.15) * np.tanh(beyond))
    marks = rng.random()
    if marks < 0.22:
        cover = piece(rng, any_of(rng, stock.lookalikes), CROP) / 255 * between(rng, 0.1, 1)
        paint += (float(rng.random() < 0.2) - paint) * cover
    elif marks < 0.28:
        paint *= 1 - piece(rng, any_of(rng, stock.sketches), CROP) / 255 * between(rng, 0.12, 0.8)
    elif marks < 0.52:
        cover = piece(rng, any_of(rng, stock.drawings), CROP) / 255 * between(rng, 0.2, 1)
        paint += (float(rng.random() < 0.1) - paint) * cover
    return paint


def example(stock, rng):
    """A picture (0 to 1), where its dark cracks are, and how much each pixel counts."""
    if rng.random() < 0.22:
        return from_panel(stock, rng)
    paint, noise = sound_paint(stock, rng), between(rng, 0.002, 0.025)
    if rng.random() < 0.22:  # smooth, light paint, whose hairlines are a few grey levels deep
        paint, noise = (
            rng.uniform(0.5, 0.85) + (paint - paint.mean()) * between(rng, 0.04, 0.3),
            between(rng, 0.001, 0.005),
        )
    busy = cv2.blur(np.abs(paint - cv2.blur(paint, (7, 7))), (15, 15)) + noise / 2
    fine = rng.random() < 0.27
    blur = between(rng, 0.4, 1.4) if rng.random() < (0.7 if fine else 0.4) else 0

    truth, weight = np.zeros(SHAPE, np.float32), np.ones(SHAPE, np.float32)
    if rng.random() < 0.8:
        pieces = [piece(rng, any_of(rng, stock.networks), CROP) for _ in range(2)]
        network = pieces[0] if pieces[0][0].min() < 1 and pieces[0][2, 0, 0] > 30 else pieces[1]
        if fine:
            network = piece(rng, any_of(rng, stock.fine_networks), CROP)
        cell = network[2, 0, 0]
        widest = between(rng, 1, min(max(cell / 7, 2.2), 10 if rng.random() < 0.35 else 3.5))
        cover, depth, half = open_cracks(rng, network, widest)
        # A long lone crack can be followed where it is faint. A faint dense network is just another texture.
        faintest = FAINTEST * (1 + 15 / cell) * busy * (1 + blur / widest) ** 0.5
        least = np.clip(1.2 * faintest.mean() / paint.mean(), 0.015, 0.9)
        opacity = between(rng, least, min(1, least * rng.choice([3, 30])))
        bright = rng.random() < 0.08
        change = (float(bright) - paint) * np.minimum(opacity * depth, 1)
        if rng.random() < 0.2:  # a raised lip catches the light
            shift = np.float32([[1, 0, 0], [0, 1, 0]])
            shift[:, 2] = rng.normal(0, 0.5 + widest / 2, 2)
            paint -= rng.uniform(0.1, 0.5) * change * cv2.warpAffine(cover, shift, SHAPE) * (1 - cover)
        paint += change * cover
        if not bright:
            reach = np.maximum(half, 1.1)
            truth = np.clip(reach + 0.5 - network[0], 0, 1)
            weight -= (network[0] < reach + 1) * (cv2.blur(-change, (9, 9)) < 0.7 * faintest)
    if blur:
        paint = cv2.GaussianBlur(paint, (0, 0), blur)
    return through_camera(rng, paint.astype(np.float32), noise), truth, weight


def loss_of(network, stock, rng):
    pictures, truth, weight = zip(*(example(stock, rng) for _ in range(BATCH)), strict=True)
    pictures, truth, weight = (
        torch.from_numpy(np.array(stack, np.float32))[:, None]
        for stack in ([local_contrast(picture) for picture in pictures], truth, weight)
    )
    logits = network(pictures)
    found = torch.sigmoid(logits) * weight
    # Dice picture by picture, so that one lone crack counts as much as a dense network.
    shared, total = ((each.sum((1, 2, 3)) + 40) for each in (2 * found * truth, found + truth * weight))
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, weight * (1 + DOUBT * (1 - truth)))
    return {"entropy": 3 * entropy, "dice": (1 - shared / total).mean()}


if __name__ == "__main__":
    train(
        CrackNet,
        loss_of,
        options(__doc__, 14000, Path("src/napari_paintreg/networks/weights/cracks.safetensors")),
    )
