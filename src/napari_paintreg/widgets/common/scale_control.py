"""Confirm or measure the scale. Until then no millimetres are shown: a file's ppi is only a hint."""

import numpy as np
from napari.layers import Points
from qtpy.QtWidgets import QDoubleSpinBox, QWidget

from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session
from napari_paintreg.widgets.viewer.coordinates import swapped
from napari_paintreg.widgets.viewer.stage import Stage

UNKNOWN, PPI, WIDTH, RULER = "not known", "resolution", "painting's width", "two clicks on a ruler"
CROSS = 20  # px on the screen
_HINTS = {
    PPI: "Files often claim a resolution that is not the painting's. Check it, then press Set.",
    WIDTH: "Right only if the image is cropped to the painting; else click its two sides as a ruler.",
    RULER: "Click two marks on the image, enter the distance between them, and press Set.",
}


class ScaleControl(QWidget):
    """Its panel passes on `use`, `draw` and `clicked`."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._ends = session, np.zeros((0, 2))
        self._name: str | None = None
        self.source = controls.choice(
            [UNKNOWN, PPI, WIDTH, RULER], "How to turn pixels into millimetres", self._chosen
        )
        self.value = QDoubleSpinBox(
            minimum=0.1, maximum=100_000, decimals=1, toolTip="The known resolution or length"
        )
        self.set_button = controls.button("Set", "Use this scale", self._set)
        self._asking = session.tool("", "Set the scale")  # never shown: it makes other tools give way
        self._entry, self.note = controls.row(self.value, self.set_button), controls.Note()
        controls.column(controls.row("Scale", self.source), self._entry, self.note, into=self)

    @property
    def measuring(self) -> bool:
        return self._asking.isChecked() and self.source.currentText() == RULER

    def use(self, name: str | None) -> None:
        """Refresh, for an image's grid: that of the reference, if the image is aligned."""
        project, asking = self._session.project, self._asking.isChecked()
        self._name = name and (project.reference if project.placed(name) else project[name].name)
        known = self._name and project[self._name].mm_per_px
        if not asking and bool(known) == (self.source.currentText() == UNKNOWN):
            self.source.setCurrentText(PPI if known else UNKNOWN)
        self.setEnabled(name is not None)
        self._entry.setVisible(asking)
        self.set_button.setEnabled(bool(self._pixels()))
        figures = f"A pixel of {self._name} is {known:.4g} mm ({25.4 / known:.0f} ppi)." if known else ""
        self.note.say(_HINTS[self.source.currentText()] if asking else figures)

    def draw(self, stage: Stage) -> bool:
        """Show the ruler's ends, if they are being clicked."""
        if self.measuring and self._name:
            stage.image(self._name)
            looks = {"symbol": "cross", "face_color": "yellow", "canvas_size_limits": (CROSS, CROSS)}
            stage.marks("ruler", self._ends.tolist(), lambda: Points(swapped(self._ends), ndim=2, **looks))
        return self.measuring

    def clicked(self, point: np.ndarray) -> None:
        if self.measuring:
            self._ends = np.vstack([self._ends[-1:], point])
            self._session.refresh_soon()

    def _chosen(self) -> None:
        session, source, self._ends = self._session, self.source.currentText(), np.zeros((0, 2))
        assert self._name is not None
        entry = session.project[self._name]
        self.value.setSuffix(" ppi" if source == PPI else " mm")
        ppi = 25.4 / entry.mm_per_px if entry.mm_per_px else entry.image.ppi or 300
        self.value.setValue(ppi if source == PPI else 100)
        self._asking.setChecked(source != UNKNOWN)
        if source == UNKNOWN and entry.mm_per_px:
            session.edit(session.project.with_entry(self._name, mm_per_px=None), "forgetting the scale")
        session.refresh_soon()

    def _pixels(self) -> float:
        """That go with the length that is entered, or with an inch."""
        if self._name is None:
            return 0
        image = self._session.project[self._name].image
        ruler = np.linalg.norm(np.diff(self._ends, axis=0) * (1, image.aspect))
        return {PPI: self.value.value(), WIDTH: image.shape[1], RULER: float(ruler)}.get(
            self.source.currentText(), 0
        )

    def _set(self) -> None:
        assert self._name is not None
        mm = 25.4 if self.source.currentText() == PPI else self.value.value()
        self._session.edit(
            self._session.project.with_entry(self._name, mm_per_px=mm / self._pixels()), "setting the scale"
        )
        self._asking.setChecked(False)
