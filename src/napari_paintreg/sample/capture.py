"""Photograph the simulated panel: each modality gets its own framing, lens, depth and noise."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_paintreg.geometry.field import Field
from napari_paintreg.geometry.transform import Transform, scaling
from napari_paintreg.images.channels import as_type, opaque
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.sample.cradle import lay_cradle
from napari_paintreg.sample.panel import Panel, paint_panel
from napari_paintreg.threads import one_blas_thread

PPI = 150.0  # of the visible photograph: the default panel is 20 x 25 cm
BACKDROP = 0.04  # grey level (0 to 1) around the panel


@dataclass(frozen=True)
class Camera:
    scale: float = 1.0  # its px per px of the panel
    degrees: float = 0.0
    mirrored: bool = False
    keystone: float = 0.0  # change of scale from one side to the other
    bending: float = 0.0  # px of smooth distortion
    margin: float = 0.03  # of the panel's size; negative crops
    noise: float = 0.004  # of the grey range
    dtype: type = np.uint16


@dataclass(frozen=True, eq=False)
class Capture:
    image: Image
    truth: Transform  # from the visible photograph to this image


@dataclass(frozen=True, eq=False)
class Sample:
    """`panel` holds the clean layers and the masks of cracks and losses, on the grid of `visible`."""

    panel: Panel
    visible: Image
    infrared: Capture
    ultraviolet: Capture
    xray: Capture
    bare_xray: Image  # the same picture without the cradle
    members: np.ndarray  # true where the cradle lies on it

    @property
    def images(self) -> list[Image]:
        return [self.visible, self.infrared.image, self.ultraviolet.image, self.xray.image]


def photograph(picture: np.ndarray, camera: Camera, modality: Modality, rng: np.random.Generator) -> Capture:
    """Take a picture of a layer of the panel (float, 0 to 1), and keep the true transform."""
    size = np.array(picture.shape[1::-1])
    turn = np.eye(3)
    turn[:2] = cv2.getRotationMatrix2D((0, 0), camera.degrees, camera.scale)
    turn[:, 0] *= -1 if camera.mirrored else 1
    frame = np.rint(np.abs(turn[:2, :2]) @ size * (1 + 2 * camera.margin)).astype(int)
    turn[2, :2] = camera.keystone * np.array([0.6, 0.8]) / size
    field = (
        Field((0, 0), size.max() / 3, rng.normal(0, 2 * camera.bending, (6, 6, 2)))
        if camera.bending
        else None
    )
    truth = Transform(scaling(1, (frame - 1) / 2) @ turn @ scaling(1, -(size - 1) / 2), field)

    every = 8  # px between exactly computed places
    sparse = np.dstack(
        np.meshgrid(*((np.arange(-1, side // every + 2) + 0.5) * every - 0.5 for side in frame))
    )
    places = truth.to_reference(sparse).reshape(sparse.shape).astype(np.float32)
    places = cv2.resize(places, None, fx=every, fy=every)[every:, every:][: frame[1], : frame[0]]
    if camera.scale < 1:
        picture = cv2.GaussianBlur(picture, (0, 0), 0.45 / camera.scale)
    seen = cv2.remap(picture, places, None, cv2.INTER_CUBIC, borderValue=(BACKDROP,) * 3)
    seen += camera.noise * rng.standard_normal(seen.shape, np.float32)
    pixels = as_type(seen.clip(0, 1) * opaque(camera.dtype), camera.dtype)
    return Capture(Image(pixels, f"sample {modality}", modality, PPI * camera.scale), truth)


@one_blas_thread()
def make_sample(shape: tuple[int, int] = (1500, 1200), *, rng: int | np.random.Generator = 0) -> Sample:
    """Simulate a cradled panel painting in visible light, infrared, ultraviolet and X-ray.

    Parameters
    ----------
    shape : (rows, columns)
        Of the visible image, in px.
    rng : int or numpy.random.Generator

    Returns
    -------
    Sample
        With its true transforms and masks.

    Examples
    --------
    >>> visible, infrared, ultraviolet, xray = make_sample().images
    """
    rng = np.random.default_rng(rng)
    panel = paint_panel(shape, rng=rng)
    infrared = Camera(0.8, rng.uniform(2, 5), keystone=0.03, bending=1.0)
    ultraviolet = Camera(0.92, rng.uniform(-4, -1), keystone=-0.04, noise=0.008, dtype=np.uint8)
    xray = Camera(1.1, rng.uniform(-0.8, 0.8), bending=1.5, margin=-0.015)
    bare = photograph(panel.xray, xray, Modality.XRAY, rng)
    cradled, members = lay_cradle(bare.image.pixels[:, :] / np.float32(opaque(xray.dtype)), rng)
    pixels = as_type(cradled * opaque(xray.dtype), xray.dtype)
    return Sample(
        panel,
        photograph(panel.visible, Camera(margin=0, noise=0.002), Modality.VISIBLE, rng).image,
        photograph(panel.infrared, infrared, Modality.INFRARED, rng),
        photograph(panel.ultraviolet, ultraviolet, Modality.ULTRAVIOLET, rng),
        Capture(replace(bare.image, pixels=pixels), bare.truth),
        bare.image,
        members,
    )
