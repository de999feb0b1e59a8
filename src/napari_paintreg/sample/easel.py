"""The picture while it is being painted, and the light that models its forms.

Scene coordinates: x runs right from the middle of the panel, y runs down from the table's front edge, and
one unit is about the shorter side of the panel.
"""

from dataclasses import dataclass

import cv2
import numpy as np

LIGHT = (-0.62, -0.55, 0.56)  # unit vector to a high window on the left, as in a Dutch studio
HALFWAY = (-0.45, -0.33, 0.83)  # unit normal that mirrors the window to the viewer
TILT = 0.26  # height over width of a circle that lies on the table
TABLE_EDGE = 0.76  # fraction of the height: leaves room for the hanging cloth
GAMMA = 2.2  # exponent from sRGB to light, close enough for paint


@dataclass(frozen=True)
class Pigment:
    """A paint in full light: its sRGB colour, and the rest on a scale of 0 to 1."""

    colour: tuple[float, float, float]
    infrared: float  # reflectance
    lead: float  # X-ray absorption

    def lit(self, light: np.ndarray) -> np.ndarray:
        """Return (..., 5) linear red, green, blue, infrared and lead under `light` (1 = full)."""
        # Shadows are warm earths: they lose blue first, stay fairly clear in infrared, and hold no lead.
        light = np.maximum(light, 1e-3)
        root = np.sqrt(light)
        red, green, blue = (channel**GAMMA for channel in self.colour)
        cool = np.minimum(0.55 + 0.5 * root, 1)
        channels = red * light, green * light * (0.6 + 0.4 * cool), blue * light * cool
        return np.stack([*channels, self.infrared * (0.35 + 0.65 * root), self.lead * light], axis=-1)


LEAD_WHITE = Pigment((0.95, 0.94, 0.9), 0.88, 1.0)


@dataclass(frozen=True)
class Patch:
    """A rectangle of the picture; `x` and `y` are (h, w) scene offsets from the point it was cut around."""

    window: tuple[slice, slice]
    x: np.ndarray
    y: np.ndarray


class Easel:
    """Paint (H, W, 5; see `Pigment.lit`), with the brush direction and drawing that go with it."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.unit = min(shape[1], shape[0] / 1.02)  # pixels per scene unit
        self.paint = np.zeros((*shape, 5), np.float32)
        self.direction = np.zeros(shape, np.float32)  # radians from the x axis
        self.detailed = np.zeros(shape, bool)  # where the small brush is used
        self.outline = np.zeros(shape, np.float32)

    def patch(self, x: float, y: float, half_width: float, half_height: float) -> Patch:
        """Cut a patch around a scene point; it keeps at least one pixel when it lies off the panel."""
        rows, down = self._span(TABLE_EDGE * self.shape[0] + y * self.unit, half_height, self.shape[0])
        columns, right = self._span(self.shape[1] / 2 + x * self.unit, half_width, self.shape[1])
        across, along = np.meshgrid(right, down)
        return Patch((rows, columns), across, along)

    def cover(self, inside: np.ndarray, softness: float = 0.0022) -> np.ndarray:
        """Turn the distance inside an edge into coverage, 0 to 1; both arguments are in scene units."""
        coverage: np.ndarray = np.clip(0.5 + inside / max(softness, 2 / self.unit), 0, 1)
        return coverage

    def lay(
        self,
        patch: Patch,
        coverage: np.ndarray,
        paint: np.ndarray,
        direction: np.ndarray | float,
        *,
        lift: float = 0.0,
        detailed: bool = True,
    ) -> None:
        """Paint a form and outline it. It casts a shadow `lift` scene units long on what is behind it."""
        coverage = coverage.astype(np.float32)
        if lift:
            reach = lift * self.unit
            shift = np.array([[1, 0, reach], [0, 1, 0.8 * reach]])
            moved = cv2.warpAffine(coverage, shift, coverage.shape[::-1])
            size = 2 * int(0.8 * reach) + 1
            self.darken(patch, 0.75 * cv2.blur(cv2.blur(moved, (size, size)), (size, size)))
        self.glaze(patch, coverage, paint)
        solid = coverage > 0.5
        np.copyto(self.direction[patch.window], direction, where=solid)
        self.detailed[patch.window][solid] = detailed
        edge = cv2.morphologyEx(coverage, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
        self.outline[patch.window] = np.maximum(self.outline[patch.window] * (1 - coverage), edge)

    def glaze(self, patch: Patch, coverage: np.ndarray, paint: np.ndarray) -> None:
        """Blend paint over a patch, leaving the drawing and the brush direction as they are."""
        self.paint[patch.window] = mix(self.paint[patch.window], paint, coverage)

    def highlight(self, patch: Patch, coverage: np.ndarray) -> None:
        """Touch in pure lead white."""
        self.glaze(patch, np.clip(coverage, 0, 1), LEAD_WHITE.lit(np.ones(1, np.float32)))

    def darken(self, patch: Patch, shadow: np.ndarray) -> None:
        """Take away the fraction `shadow` of the light."""
        self.paint[patch.window] *= 1 - shadow[..., None] * np.array([0.97, 1, 1, 0.5, 0.9], np.float32)

    def ground(self, x: float, y: float, radius: float, length: float) -> None:
        """Cast the shadow of a round thing that stands at (x, y), `length` scene units to the right."""
        patch = self.patch(x, y, 2 * (radius + length), radius + 0.3 * length)
        across = (patch.x - 0.6 * length) / (0.7 * radius + 0.6 * length)
        along = (patch.y + 0.1 * patch.x) / (0.36 * radius)
        self.darken(patch, 0.8 * np.exp(-((across**2 + along**2) ** 2)))
        self.darken(patch, 0.8 * np.exp(-(((patch.x / radius) ** 2 + (patch.y / (0.3 * radius)) ** 2) ** 2)))

    def _span(self, centre: float, half: float, size: int) -> tuple[slice, np.ndarray]:
        start = int(np.clip(centre - half * self.unit - 2, 0, size - 1))
        stop = int(np.clip(centre + half * self.unit + 3, start + 1, size))
        return slice(start, stop), ((np.arange(start, stop) - centre) / self.unit).astype(np.float32)


def mix(under: np.ndarray, over: np.ndarray, amount: np.ndarray) -> np.ndarray:
    """Blend two (h, w, C) paints by (h, w) `amount`."""
    blend: np.ndarray = under + (over - under) * amount[..., None]
    return blend


def model(nx: np.ndarray, ny: np.ndarray, gloss: float = 40.0) -> tuple[np.ndarray, np.ndarray]:
    """Return diffuse light and highlight, about 0 to 1, for the x and y parts of unit normals."""
    nz = np.sqrt(np.clip(1 - nx**2 - ny**2, 0, 1))
    facing = np.clip(LIGHT[0] * nx + LIGHT[1] * ny + LIGHT[2] * nz, 0, 1)
    reflected = 0.07 * np.clip(0.7 * nx + 0.7 * ny, 0, 1) ** 2
    mirrored = np.clip(HALFWAY[0] * nx + HALFWAY[1] * ny + HALFWAY[2] * nz, 0, 1)
    return 0.035 + 0.95 * facing**1.8 + reflected, np.exp(gloss * np.maximum(mirrored - 1, -20 / gloss))


def paint_cord(
    easel: Easel, path: np.ndarray, radius: float, pigment: Pigment, *, shine: float = 0.3, lift: float = 0.0
) -> None:
    """Paint a handle, stalk or rod along (N, 2) scene points."""
    centre, half = (path.max(0) + path.min(0)) / 2, np.ptp(path, axis=0) / 2 + radius + 3 * lift
    patch = easel.patch(centre[0], centre[1], half[0], half[1])
    dx, dy = np.ones_like(patch.x), np.ones_like(patch.x)
    for (x, y), (run, rise) in zip((path - centre).tolist(), np.diff(path, axis=0).tolist(), strict=False):
        along = np.clip(((patch.x - x) * run + (patch.y - y) * rise) / (run**2 + rise**2), 0, 1)
        off_x, off_y = patch.x - x - along * run, patch.y - y - along * rise
        nearer = off_x**2 + off_y**2 < dx**2 + dy**2
        dx, dy = np.where(nearer, off_x, dx), np.where(nearer, off_y, dy)
    distance = np.hypot(dx, dy)
    light, gleam = model(dx / np.maximum(distance, radius), dy / np.maximum(distance, radius), 30)
    coverage = easel.cover(radius - distance)
    easel.lay(patch, coverage, pigment.lit(light), np.arctan2(dx, -dy), lift=lift)
    easel.highlight(patch, shine * gleam * coverage)
