"""A simulated painting on canvas: its photograph, and its X-ray with stretcher bars, tacks and cusping."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.images.channels import as_type
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.sample.brushwork import brush
from napari_paintreg.sample.cracks import grow_cracks
from napari_paintreg.sample.easel import GAMMA
from napari_paintreg.sample.subject import compose
from napari_paintreg.sample.textures import smooth_noise, smoothstep, wood_grain
from napari_paintreg.sample.weave import along_threads, thread_places
from napari_paintreg.threads import one_blas_thread

PX_PER_CM, TACKS_PX = 100, 260
PER_CM = 11.0, 13.0  # vertical and horizontal threads


@dataclass(frozen=True, eq=False)
class CanvasSample:
    """All on one grid. `places` are each pixel's, counted in vertical and in horizontal threads."""

    visible: Image
    xray: Image
    bare_xray: Image  # the same without the weave
    places: tuple[np.ndarray, np.ndarray]
    tacks: np.ndarray

    @property
    def images(self) -> list[Image]:
        return [self.visible, self.xray]


@one_blas_thread()
def make_canvas_sample(
    shape: tuple[int, int] = (1500, 1200), *, rng: int | np.random.Generator = 0
) -> CanvasSample:
    """Simulate a painting on canvas, at 254 ppi, with about 11 by 13 threads/cm.

    Parameters
    ----------
    shape : (rows, columns)
    rng : int or numpy.random.Generator

    Returns
    -------
    CanvasSample
        With the true places of its threads, and its X-ray without the weave.

    Examples
    --------
    >>> visible, xray = make_canvas_sample().images
    """
    rng, (height, width) = np.random.default_rng(rng), shape
    work = brush(compose((round(0.6 * height), round(0.6 * width)), rng).picture, shape, rng)
    cracks, (y, x) = grow_cracks(shape, 60, rng, elongation=1), np.indices(shape, np.float32)
    pull = 9 * np.cos(2 * np.pi * x / TACKS_PX) * (np.exp((y - height) / 130) - np.exp(-y / 130))
    i, j = (
        thread_places(across + 2 * smooth_noise(shape, 250, rng), PX_PER_CM / count, 0.06, rng)
        for across, count in zip((x + 0.008 * y, y - 0.008 * x + pull), PER_CM, strict=True)
    )
    over = 0.25 * np.cos(np.pi * i) * np.cos(np.pi * j)
    cloth = (
        sum(
            np.cos(np.pi * own) ** 2 * (1 + 0.2 * along_threads(own, other, 10, rng))
            for own, other in ((i, j), (j, i))
        )
        + over
        - 1
    )
    tacks = np.zeros(shape, np.uint8)
    for left in range(TACKS_PX, width, TACKS_PX):
        for start, end in ((0, 70), (height, height - 70)):
            cv2.line(tacks, (left, start), (left + int(rng.normal(0, 9)), end), 255, 14, cv2.LINE_AA)
    bar = smoothstep(abs(y - height / 2), 71, 68) * (0.16 + 0.012 * wood_grain(shape[::-1], 12, rng).T)
    lead, noise = work.paint[..., 4], 0.003 * rng.standard_normal(shape, np.float32)
    mass = (0.35 + 1.5 * lead + work.relief * (0.012 + 0.12 * lead)) * (1 - 0.6 * cracks) + bar + tacks / 40
    colour = (
        cv2.pow(np.maximum(work.paint[..., :3], 1e-5), 1 / GAMMA)
        * (1 + 0.04 * work.relief + 0.04 * cloth - 0.4 * cracks)[..., None]
    )

    def picture(values: np.ndarray, modality: Modality) -> Image:
        return Image(as_type(values * 65535, np.uint16), f"canvas {modality}", modality, 2.54 * PX_PER_CM)

    xray, bare = (
        picture(0.08 + 0.85 * (1 - np.exp(-one)) + noise, Modality.XRAY)
        for one in (mass - 0.13 * cloth, mass)
    )
    return CanvasSample(picture(colour, Modality.VISIBLE), xray, bare, (i, j), tacks == 255)
