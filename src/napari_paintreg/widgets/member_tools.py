"""The buttons with which a cradle's members are counted, drawn and painted."""

from collections.abc import Callable
from functools import partial

from qtpy.QtWidgets import QPushButton, QSpinBox

from napari_paintreg.cradle.marks import Mark
from napari_paintreg.cradle.members import MOST_MEMBERS, Direction
from napari_paintreg.widgets import controls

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


class Count(QSpinBox):
    def __init__(self, direction: Direction) -> None:
        super().__init__(minimum=-1, maximum=MOST_MEMBERS // 2, value=-1, specialValueText="auto")
        self.setToolTip(f"How many {direction} members there are, if detection gets it wrong")

    @property
    def given(self) -> int | None:
        return None if self.value() < 0 else self.value()


def tool_buttons(
    use_shapes: Callable[[str], None], use_brush: Callable[[Mark], None]
) -> dict[str, QPushButton]:
    """By name: three for the shapes, then the brushes."""
    shapes = {
        name: controls.button(name, tip, partial(use_shapes, mode))
        for name, (mode, tip) in _SHAPE_TOOLS.items()
    }
    return shapes | {
        name: controls.button(name, tip, partial(use_brush, mark)) for name, (mark, tip) in _BRUSHES.items()
    }
