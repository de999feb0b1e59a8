"""The tools with which a cradle's mask is corrected: shapes for the members, and a brush."""

from collections.abc import Callable
from functools import partial

import numpy as np
from napari.utils import Colormap
from qtpy.QtWidgets import QWidget

from napari_paintreg.cradle.marks import Mark
from napari_paintreg.cradle.mask import cradle_mask
from napari_paintreg.images.pixels import Window
from napari_paintreg.project import members
from napari_paintreg.steps.cradle import CradleStep
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.cradle.findings import candidate_marks
from napari_paintreg.widgets.session import Session
from napari_paintreg.widgets.viewer.brush import Brush, BrushSize
from napari_paintreg.widgets.viewer.props import Outlines
from napari_paintreg.widgets.viewer.stage import Stage

COLOURS = {
    Mark.VERTICAL: "#e66101",
    Mark.HORIZONTAL: "#2c7bb6",
    Mark.CROSSING: "#f5e642",
    Mark.PROTECTED: "#1fbf75",
}
OPACITY = 0.3
_MASK_COLOURS = Colormap(
    ["#00000000", *COLOURS.values()],
    controls=np.r_[0, np.arange(len(COLOURS)) + 0.5, len(COLOURS)] / len(COLOURS),
    interpolation="zero",
    name="cradle",
)
_SHAPE_TOOLS = {
    "Move": ("select", "Drag, stretch or rotate a member; Delete removes it"),
    "Corners": ("direct", "Drag a member's corners one by one"),
    "Add": ("add_rectangle", "Draw a new member"),
}
_BRUSHES = {
    "Vertical": (Mark.VERTICAL, "Paint in vertical wood that no member covers"),
    "Horizontal": (Mark.HORIZONTAL, "Paint in horizontal wood that no member covers"),
    "Erase": (Mark.NONE, "Rub out part of the mask"),
    "Protect": (Mark.PROTECTED, "Paint nails, labels and inserts, to keep them out of fitting and removal"),
}


class MaskEditor(QWidget):
    """`step` gives the step to edit, which need not be in the project yet."""

    def __init__(self, session: Session, step: Callable[[], CradleStep]) -> None:
        super().__init__()
        self._session, self._step = session, step
        self.brush: Brush | None = None
        self.tools = {name: session.tool(name, tip) for name, (_, tip) in (_SHAPE_TOOLS | _BRUSHES).items()}
        self.size_control = BrushSize(24, session.refresh_soon)
        tools = list(self.tools.values())
        controls.column(
            controls.row("Members", *tools[:3]),
            controls.row("Brush", *tools[3:]),
            self.size_control,
            into=self,
        )

    @property
    def in_hand(self) -> str | None:
        return next((name for name, tool in self.tools.items() if tool.isChecked()), None)

    @property
    def _shape(self) -> tuple[int, int]:
        return self._session.project[self._step().source].image.shape

    def refresh(self) -> None:
        self.size_control.setVisible(self.in_hand in _BRUSHES)

    def draw(self, stage: Stage) -> None:
        """Add the mask, and the tool in hand, to a stage that shows the X-ray."""
        cradle, shape, tool = members.cradle_of(self._step()), self._shape, self.in_hand
        if tool in _BRUSHES:
            colours = {int(mark): colour for mark, colour in COLOURS.items()}
            self.brush = stage.put(
                "brush",
                self,
                lambda: Brush(stage.viewer, stage.grid, colours, self._read, self._brushed, OPACITY),
            )
            return self.brush.use(_BRUSHES[tool][0], self.size_control.px, cradle)
        looks = {"colormap": _MASK_COLOURS, "contrast_limits": (0, len(COLOURS)), "opacity": OPACITY}
        stage.picture("cradle's mask", cradle, partial(cradle_mask, cradle, shape), **looks)
        if cradle.candidates:
            stage.marks(
                "may be paint", cradle.candidates, partial(candidate_marks, cradle.candidates, max(shape))
            )
        if tool in _SHAPE_TOOLS:
            shapes = stage.put(
                "members",
                None,
                partial(Outlines, stage.viewer, stage.grid, "members", self._reshaped, edge_color="white"),
            )
            shapes.show([member.outline for member in cradle.members], edge_width=max(shape) / 800)
            shapes.mode = _SHAPE_TOOLS[tool][0]
        return None

    def _read(self, window: Window) -> np.ndarray:
        return cradle_mask(members.cradle_of(self._step()), self._shape)[window]

    def _brushed(self, window: Window, marks: np.ndarray, changed: np.ndarray) -> None:
        self._session.set_step(
            members.with_stroke(self._step(), self._shape, window, marks, changed), "a brush stroke"
        )

    def _reshaped(self, outlines: list[np.ndarray]) -> None:
        self._session.refresh_soon()  # which takes back a shape that is refused
        with self._session.jobs.reporting():
            if (step := members.with_outlines(before := self._step(), outlines, self._shape)) is not before:
                self._session.set_step(step, "changing a member")
