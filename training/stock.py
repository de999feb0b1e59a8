"""The simulated material that both networks draw on, made once, and what a camera does to it."""

from dataclasses import dataclass
from multiprocessing import Pool
from pathlib import Path

import cv2
import numpy as np

from training.drawings import drawing
from training.lines import crack_network, fine_network, lookalikes, sketch
from training.photographs import photograph
from training.scenes import between, cracked_panel, fabric, impasto_scene, paint_scene, still_life

MAKERS = {
    paint_scene: 500,
    still_life: 40,
    crack_network: 500,
    lookalikes: 300,
    fabric: 400,
    sketch: 200,
    cracked_panel: 50,
    fine_network: 250,
    drawing: 500,
    photograph: 300,
    impasto_scene: 500,
}


@dataclass(frozen=True)
class Stock:
    scenes: np.ndarray
    still_lifes: np.ndarray
    networks: np.ndarray
    lookalikes: np.ndarray
    fabrics: np.ndarray
    sketches: np.ndarray
    panels: np.ndarray
    fine_networks: np.ndarray
    drawings: np.ndarray
    photographs: np.ndarray
    impasto: np.ndarray


def load_stock(folder: Path) -> Stock:
    folder.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    files = [folder / f"{make.__name__}.npy" for make in MAKERS]
    for file, (make, count) in zip(files, MAKERS.items(), strict=True):
        if not file.exists():
            with Pool() as pool:
                np.save(file, pool.map(make, range(count), 10))
    return Stock(*(np.load(file, mmap_mode="r") for file in files))


def piece(rng, layers, side):
    """A square of the last two axes, turned and mirrored at random, as float32."""
    top, left = rng.integers(0, layers.shape[-1] - side + 1, 2)
    cut = np.rot90(layers[..., top : top + side, left : left + side], rng.integers(4), (-2, -1))
    return np.ascontiguousarray(cut[..., :: rng.choice([-1, 1])], np.float32)


def any_of(rng, pile):
    return pile[rng.integers(len(pile))]


def through_camera(rng, picture, noise):
    """Add noise, and sometimes sharpening and JPEG blocks. `picture` is float32, 0 to 1."""
    grain = rng.standard_normal(picture.shape, np.float32)
    if rng.random() < 0.4:
        grain = 2 * cv2.GaussianBlur(grain, (0, 0), rng.uniform(0.6, 1.3))
    picture = picture + noise * grain
    if rng.random() < 0.25:
        picture += rng.uniform(0.3, 1.5) * (
            picture - cv2.GaussianBlur(picture, (0, 0), between(rng, 0.8, 2.5))
        )
    picture = (np.clip(picture, 0, 1) * 255).round().astype(np.uint8)
    if rng.random() < 0.35:
        packed = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])[1]
        picture = cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE)
    return picture.astype(np.float32) / 255
