"""The layers on which a cradle's mask is seen and corrected: shapes for the members, and a brush."""

from collections.abc import Callable, Mapping
from typing import Any

import cv2
import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Shapes
from napari.utils import Colormap, DirectLabelColormap

from napari_paintreg.cradle.mask import cradle_mask
from napari_paintreg.cradle.paint import Mark
from napari_paintreg.geometry.transform import scaling
from napari_paintreg.images.pixels import Window
from napari_paintreg.widgets.coordinates import Follower, outlines, swapped, to_pixel
from napari_paintreg.widgets.cradle_work import CradleWork
from napari_paintreg.widgets.layers import bring_to_top, discard
from napari_paintreg.widgets.live_layer import LiveLayer

COLOURS = {
    Mark.VERTICAL: "#e66101",
    Mark.HORIZONTAL: "#2c7bb6",
    Mark.CROSSING: "#f5e642",
    Mark.PROTECTED: "#1fbf75",
}
BRUSH_WINDOW = 3072  # px: a Labels layer does not scale, so the brush works on this much around the view
OPACITY = 0.3


class MaskEditor:
    """Of `calls`, `reshaped` and `selected` follow the shapes, and `brushed` comes once a stroke is in the work."""

    def __init__(
        self,
        viewer: Any,
        xray: ImageLayer,
        work: CradleWork,
        calls: Mapping[str, Callable[[], None]],
        keys: Mapping[str, Callable[[], None]],
    ) -> None:
        self._viewer, self._xray, self._work, self._calls, self._keys = viewer, xray, work, calls, keys
        steps = np.r_[0, np.arange(len(COLOURS)) + 0.5, len(COLOURS)] / len(COLOURS)
        colours = Colormap(
            ["#00000000", *COLOURS.values()], controls=steps, interpolation="zero", name="cradle"
        )
        self.mask = LiveLayer(
            viewer, xray, "mask", colormap=colours, contrast_limits=(0, len(COLOURS)), opacity=OPACITY
        )
        self.shapes = Shapes(
            ndim=2, name="members", face_color="transparent", edge_color="white", opacity=0.8
        )
        self.shapes.current_edge_width = max(work.shape) / 800
        self.shapes.events.data.connect(self._reshaped)
        self.shapes.selected_data.events.items_changed.connect(lambda *_: calls["selected"]())
        self._followers = [self._prepared(self.shapes)]
        self.brush: Labels | None = None
        self._window: Window = np.s_[0:0, 0:0]
        self._drawing = False
        viewer.scene.camera.events.center.connect(self._view_moved)

    def _prepared(self, layer: Any) -> Follower:
        for key, action in self._keys.items():
            layer.bind_key(key, lambda layer, action=action: action(), overwrite=True)
        return Follower(layer, self._xray)

    def outlines(self) -> list[np.ndarray]:
        return outlines(self.shapes, self._xray)

    def draw(self, visible: bool) -> list[Any]:
        """Bring the layers up to date with the work, and return those to be seen, from the lowest up."""
        cradle = self._work.cradle
        wanted, drawn = [member.outline for member in cradle.members], self.outlines()
        if len(wanted) != len(drawn) or not all(
            a.shape == b.shape and np.allclose(a, b, atol=0.02) for a, b in zip(wanted, drawn, strict=True)
        ):
            self._drawing = True
            self.shapes.data = []
            if wanted:
                self.shapes.add_polygons([swapped(outline) for outline in wanted])
            self._drawing = False
        self.mask.set(lambda step: cradle_mask(cradle, self._work.shape, step))
        mask = self.mask.show(visible and self.brush is None)
        if self.brush is not None:
            self._fill_brush()
            return [self.brush]
        if self.shapes.visible != visible:
            self.shapes.visible = visible
        return [mask, self.shapes] if visible else []

    def use_shapes(self, mode: str) -> None:
        self.put_brush_away()
        self.draw(True)
        self._activate(self.shapes)
        self.shapes.mode = mode

    def use_brush(self, mark: Mark) -> None:
        if self.brush is None:
            named: dict[int | None, str] = {int(mark): colour for mark, colour in COLOURS.items()}
            colours = DirectLabelColormap(color_dict=named | {None: "transparent"})
            self.brush = Labels(np.zeros((1, 1), np.uint8), name="brush", colormap=colours, opacity=OPACITY)
            self.brush.brush_size = max(6, max(self._work.shape) // 80)
            self.brush.events.paint.connect(self._stroke)
            self._followers[1:] = [self._prepared(self.brush)]
            self._centre_brush()
        self.mask.show(False)
        self.shapes.visible = False
        self._activate(self.brush)
        self.brush.selected_label = int(mark) or 1
        self.brush.mode = "paint" if mark else "erase"

    def put_brush_away(self) -> None:
        brush, self.brush = self.brush, None
        discard(self._viewer, brush)

    def close(self) -> None:
        self.put_brush_away()
        self.mask.close()
        discard(self._viewer, self.shapes)

    def _activate(self, layer: Any) -> None:
        bring_to_top(self._viewer, layer)
        layer.visible = True
        self._viewer.layers.selection.active = layer

    def _reshaped(self, event: Any) -> None:
        if not self._drawing and str(event.action) in ("added", "removed", "changed"):
            self._calls["reshaped"]()

    def _wanted_window(self) -> Window:
        x, y = to_pixel(self._xray, self._viewer.scene.camera.center)
        top, left = (
            int(np.clip(middle - BRUSH_WINDOW / 2, 0, max(0, side - BRUSH_WINDOW)))
            for middle, side in zip((y, x), self._work.shape, strict=True)
        )
        return np.s_[
            top : min(top + BRUSH_WINDOW, self._work.shape[0]),
            left : min(left + BRUSH_WINDOW, self._work.shape[1]),
        ]

    def _view_moved(self, event: object = None) -> None:
        if self.brush is not None:
            away = max(
                abs(a.start - b.start) for a, b in zip(self._wanted_window(), self._window, strict=True)
            )
            at_end = any(
                a != b and (a.start == 0 or a.stop == side)
                for a, b, side in zip(self._wanted_window(), self._window, self._work.shape, strict=True)
            )
            if away > BRUSH_WINDOW / 5 or at_end:
                self._centre_brush()

    def _centre_brush(self) -> None:
        self._window = self._wanted_window()
        self._followers[1].place(scaling(1, (self._window[1].start, self._window[0].start)))
        self._fill_brush()

    def _fill_brush(self) -> None:
        assert self.brush is not None
        self._unbrushed = cradle_mask(self._work.cradle, self._work.shape)[self._window]
        self.brush.data = self._unbrushed.copy()

    def _stroke(self, event: object) -> None:
        assert self.brush is not None
        marks = np.minimum(self.brush.data, Mark.PROTECTED)
        changed = marks != self._unbrushed
        if changed.any():
            left, top, width, height = cv2.boundingRect(changed.view(np.uint8))
            box = np.s_[max(0, top - 16) : top + height + 16, max(0, left - 16) : left + width + 16]
            top, left = (a.start + b.start for a, b in zip(self._window, box, strict=True))
            height, width = marks[box].shape
            self._work.brush(np.s_[top : top + height, left : left + width], marks[box], changed[box])
            self._unbrushed = marks
            self._calls["brushed"]()
