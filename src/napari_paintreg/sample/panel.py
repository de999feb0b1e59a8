"""A simulated panel painting in visible light, infrared, ultraviolet and X-rays, on one pixel grid."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.sample.brushwork import Brushwork, brush
from napari_paintreg.sample.cracks import grow_cracks
from napari_paintreg.sample.damage import Damage, damage_panel
from napari_paintreg.sample.easel import GAMMA, mix
from napari_paintreg.sample.subject import Subject, compose
from napari_paintreg.sample.textures import smooth_noise, smoothstep, wood_grain

SMALLEST_SIDE_PX = 64  # below this a grape is less than a pixel in radius
SKETCH_PX = 900  # longest side up to which forms are modelled at full size; brushwork adds the finer detail
CRACK_CELL_PX = 32.0  # gives cells of about 20 to 60 px
GROWTH_RING_PX = 9.0  # slow-grown oak
HATCH_PX = 9.0  # spacing of the underdrawing's shading lines
MASK_LEVEL = 0.22  # coverage above which a pixel counts in a mask: keeps hairlines connected
VARNISH = (1.0, 0.92, 0.72)  # sRGB transmission of yellowed mastic
GRIME = (0.1, 0.075, 0.05)  # sRGB of the dirt in a crack
FLUORESCENCE = (0.5, 0.66, 0.62)  # sRGB: the milky blue-green of old natural resin
RETOUCHING_IN_UV = (0.07, 0.06, 0.14)  # sRGB: new paint does not fluoresce yet


@dataclass(frozen=True)
class Panel:
    """Four float32 images, 0 to 1, and the (H, W) bool masks of what was put in them."""

    visible: np.ndarray  # (H, W, 3) sRGB
    infrared: np.ndarray  # (H, W)
    ultraviolet: np.ndarray  # (H, W, 3) sRGB
    xray: np.ndarray  # (H, W), about 0.1 to 0.7, bright = absorbing
    cracks: np.ndarray
    losses: np.ndarray
    retouching: np.ndarray
    split: np.ndarray
    underdrawing: np.ndarray


def paint_panel(shape: tuple[int, int] = (1500, 1200), *, rng: int | np.random.Generator = 0) -> Panel:
    """Paint and age a still life of `shape` (rows, columns); the same seed gives the same pixels.

    The subject scales with the shape. Craquelure and wood grain keep their size in pixels.
    """
    if min(shape) < SMALLEST_SIDE_PX:
        raise ValueError(f"a panel needs at least {SMALLEST_SIDE_PX} px a side, not {shape}")
    rng = np.random.default_rng(rng)
    scale = min(max(SKETCH_PX / max(shape), 0.6), 1.0)
    subject = compose((round(scale * shape[0]), round(scale * shape[1])), rng)
    work = brush(subject.picture, shape, rng)
    damage = damage_panel(shape, rng)
    cracks = grow_cracks(shape, CRACK_CELL_PX, rng) * (1 - damage.losses)
    drawing = _underdraw(subject, shape, rng) * (1 - damage.losses)
    grain = wood_grain(shape, GROWTH_RING_PX, rng)
    buried_lead = cv2.resize(np.ascontiguousarray(subject.first_idea.paint[..., 4]), shape[::-1])
    colour = cv2.pow(np.maximum(work.paint[..., :3], 1e-5), 1 / GAMMA)
    return Panel(
        visible=_finish(_visible(colour, work, cracks, grain, damage, rng)),
        infrared=_finish(_infrared(work, cracks, drawing, damage)),
        ultraviolet=_finish(_ultraviolet(colour, work, cracks, damage, rng)),
        xray=_finish(_xray(work, buried_lead, cracks, grain, damage, rng)),
        cracks=cracks > MASK_LEVEL,
        losses=damage.losses > 0.5,
        retouching=damage.retouching > 0.5,
        split=damage.split > 0.5,
        underdrawing=drawing > MASK_LEVEL,
    )


def _underdraw(subject: Subject, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Black chalk, 0 to 1: freehand outlines of both ideas, and hatching in the shadows of the objects."""
    picture = subject.picture
    outline = cv2.resize(np.maximum(picture.outline, subject.first_idea.outline), shape[::-1])
    shaded = smoothstep(cv2.blur(picture.paint[..., 4], (5, 5)), 0.2, 0.1) * picture.detailed
    columns, rows = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in shape[::-1]))
    reach = min(shape) / 400
    stray_x, stray_y = (reach * smooth_noise(shape, 30 * reach, rng) for _ in range(2))
    lines = cv2.remap(outline, columns + stray_x, rows + stray_y, cv2.INTER_LINEAR)
    hatching = smoothstep(np.sin((columns + 0.8 * rows + stray_x) * (4.9 / HATCH_PX)), 0.4, 1)
    hatching *= cv2.resize(shaded, shape[::-1]) * smoothstep(stray_y, -0.6 * reach, 0.6 * reach)
    pressure = np.clip(0.85 + 0.2 * smooth_noise(shape, 14, rng), 0, 1)
    drawing: np.ndarray = np.maximum(np.minimum(1.4 * lines, 1), 0.6 * hatching) * pressure
    return drawing


def _visible(
    colour: np.ndarray,
    work: Brushwork,
    cracks: np.ndarray,
    grain: np.ndarray,
    damage: Damage,
    rng: np.random.Generator,
) -> np.ndarray:
    sound = 1 - damage.retouching
    lead = work.paint[..., 4]
    # The warm ground shows in the furrows of thin paint; ridges of thick paint catch the light.
    thin = np.clip(0.03 - 0.022 * work.relief + 0.008 * grain, 0, 1) * sound
    image = mix(colour, _rgb((0.6, 0.42, 0.22)), thin)
    ridges = cv2.Sobel(work.relief, cv2.CV_32F, 1, 0) + cv2.Sobel(work.relief, cv2.CV_32F, 0, 1)
    tone = 1 + sound * (0.04 * work.relief + 0.009 * ridges * lead) - 0.025 * damage.retouching
    image *= tone[..., None]
    image = mix(image, _rgb(GRIME), np.maximum(0.46 * cracks, 0.45 * damage.split) * sound)
    yellowing = 0.9 + 0.09 * smooth_noise(cracks.shape, min(cracks.shape) / 7, rng)
    return mix(image, image * _rgb(VARNISH) + _rgb((0.035, 0.026, 0.012)), yellowing)


def _infrared(work: Brushwork, cracks: np.ndarray, drawing: np.ndarray, damage: Damage) -> np.ndarray:
    """Varnish and most paints are clear, so the chalk ground lightens the darks and the drawing shows."""
    image = (0.12 + 0.88 * work.paint[..., 3]) * (1 + 0.022 * work.relief * (1 - damage.losses))
    image *= 1 - drawing * (0.58 - 0.25 * work.paint[..., 4])
    image *= (1 - 0.3 * cracks) * (1 - 0.55 * damage.split) * (1 - 0.2 * damage.retouching)
    reflectogram: np.ndarray = image
    return reflectogram


def _ultraviolet(
    colour: np.ndarray, work: Brushwork, cracks: np.ndarray, damage: Damage, rng: np.random.Generator
) -> np.ndarray:
    """The varnish veils the picture in its own glow, streaked by the brush that spread it."""
    shape = cracks.shape
    side = min(shape)
    varnish = 0.035 * smooth_noise(shape, side / 5, rng) + 0.014 * smooth_noise(
        shape, (side / 4, side / 70), rng
    )
    glow = 0.5 + varnish + 0.35 * work.paint[..., 4] - 0.012 * work.relief
    image = glow[..., None] * _rgb(FLUORESCENCE) + colour * _rgb((0.2, 0.24, 0.34))
    image *= (1 - 0.38 * cracks)[..., None]
    dabs = 0.88 + 0.05 * smooth_noise(shape, 4, rng)
    return mix(image, _rgb(RETOUCHING_IN_UV), np.maximum(damage.retouching, damage.split) * dabs)


def _xray(
    work: Brushwork,
    buried_lead: np.ndarray,
    cracks: np.ndarray,
    grain: np.ndarray,
    damage: Damage,
    rng: np.random.Generator,
) -> np.ndarray:
    """Everything adds up: wood, a priming swept on with a wide brush, and the lead of both ideas."""
    shape = cracks.shape
    priming = 0.007 * smooth_noise(shape, (14, 260), rng) + 0.02 * smooth_noise(shape, min(shape) / 4, rng)
    lead = 1.7 * work.paint[..., 4] + 0.4 * buried_lead
    paint = 0.24 + priming + lead + work.relief * (0.012 + 0.13 * lead)
    paint = paint * (1 - 0.9 * cracks) * (1 - damage.losses) + 1.3 * damage.lead_fills
    thickness = (0.06 + 0.034 * grain + paint) * (1 - 0.9 * damage.split)
    radiograph: np.ndarray = 0.1 + 0.65 * (1 - np.exp(-1.1 * np.maximum(thickness, 0)))
    return radiograph


def _rgb(colour: tuple[float, float, float]) -> np.ndarray:
    return np.array(colour, np.float32)


def _finish(image: np.ndarray) -> np.ndarray:
    clipped: np.ndarray = np.clip(image, 0, 1).astype(np.float32, copy=False)
    return clipped
