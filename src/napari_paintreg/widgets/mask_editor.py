"""The layers on which a cradle's mask is seen and corrected: shapes for the members, and a brush."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Shapes
from napari.utils import Colormap

from napari_paintreg.cradle.marks import Mark
from napari_paintreg.cradle.mask import cradle_mask
from napari_paintreg.images.pixels import Window
from napari_paintreg.widgets.brush import Brush
from napari_paintreg.widgets.coordinates import Follower, outlines, swapped
from napari_paintreg.widgets.cradle_findings import CandidateMarks
from napari_paintreg.widgets.cradle_work import CradleWork
from napari_paintreg.widgets.layers import activate, bind_keys, discard
from napari_paintreg.widgets.live_layer import LiveLayer

COLOURS = {
    Mark.VERTICAL: "#e66101",
    Mark.HORIZONTAL: "#2c7bb6",
    Mark.CROSSING: "#f5e642",
    Mark.PROTECTED: "#1fbf75",
}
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
            viewer,
            xray,
            f"{xray.name} mask",
            colormap=colours,
            contrast_limits=(0, len(COLOURS)),
            opacity=OPACITY,
        )
        self.shapes = Shapes(
            ndim=2, name="members", face_color="transparent", edge_color="white", opacity=0.8
        )
        self.shapes.current_edge_width = max(work.shape) / 800
        self.shapes.events.data.connect(self._reshaped)
        self.shapes.selected_data.events.items_changed.connect(lambda *_: calls["selected"]())
        bind_keys(self.shapes, keys)
        self._follower = Follower(self.shapes, xray)
        self.candidates = CandidateMarks(viewer, xray, max(work.shape))
        self._brush: Brush | None = None
        self._drawing = False

    @property
    def brush(self) -> Labels | None:
        return self._brush and self._brush.layer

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
        if (candidates := self.candidates.draw(cradle.candidates)) is not None:
            candidates.visible = visible and self.brush is None
        if self._brush:
            self._brush.fill()
            return [self.brush]
        if self.shapes.visible != visible:
            self.shapes.visible = visible
        return [mask, candidates, self.shapes] if visible else []

    def use_shapes(self, mode: str) -> None:
        self.put_brush_away()
        self.draw(True)
        activate(self._viewer, self.shapes)
        self.shapes.mode = mode

    def use_brush(self, mark: Mark) -> None:
        work = self._work
        self._brush = self._brush or Brush(
            self._viewer,
            self._xray,
            {int(mark): colour for mark, colour in COLOURS.items()},
            lambda window: cradle_mask(work.cradle, work.shape)[window],
            self._brushed,
            self._keys,
            opacity=OPACITY,
            brush_size=max(6, max(work.shape) // 80),
        )
        self.mask.show(False)
        self.shapes.visible = False
        self._brush.take(mark)

    def put_brush_away(self) -> None:
        if brush := self._brush:
            self._brush = None
            brush.close()

    def close(self) -> None:
        self.put_brush_away()
        self.mask.close()
        self.candidates.close()
        discard(self._viewer, self.shapes)

    def _reshaped(self, event: Any) -> None:
        if not self._drawing and str(event.action) in ("added", "removed", "changed"):
            self._calls["reshaped"]()

    def _brushed(self, window: Window, marks: np.ndarray, changed: np.ndarray) -> None:
        self._work.brush(window, marks, changed)
        self._calls["brushed"]()
