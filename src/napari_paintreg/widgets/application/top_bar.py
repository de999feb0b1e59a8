"""The bar along the top: the steps in the order of work, Undo, and the zoom."""

from collections.abc import Callable, Sequence
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSizePolicy, QToolBar, QWidget

from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.panel import UndoButtons
from napari_paintreg.widgets.session import Session
from napari_paintreg.widgets.viewer.coordinates import screen_pixels


class TopBar(QToolBar):
    """`steps` are the panels' names with their tips. `go` brings one up, and `help` opens the manual."""

    def __init__(
        self,
        session: Session,
        steps: Sequence[tuple[str, str]],
        go: Callable[[str], object],
        help: Callable[[], object],
    ) -> None:
        super().__init__(
            "Steps", movable=False, objectName="paintreg steps", contextMenuPolicy=Qt.PreventContextMenu
        )
        self._session = session
        self.steps = {name: controls.button(name, tip, partial(go, name)) for name, tip in steps}
        self.history, self.zoom = UndoButtons(session), QLabel(alignment=Qt.AlignCenter, minimumWidth=52)
        self.actual_button = controls.button(
            "100 %", "One pixel of the image to one of the screen", self._actual_size
        )
        self.fit_button = controls.button("Fit", "Show the whole picture", session.stage.fit)
        self.history.setSizePolicy(QSizePolicy.Maximum, QSizePolicy.Preferred)
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Expanding, QSizePolicy.Preferred)
        for button in self.steps.values():
            button.setCheckable(True)
            button.setStyleSheet(f"QPushButton {{ padding: 6px 9px; font-weight: bold; }} {controls.LIT}")
        helping = controls.button("Help", "The manual's page for this step (F1)", help)
        for part in (
            *self.steps.values(),
            gap,
            self.history,
            self.zoom,
            self.actual_button,
            self.fit_button,
            helping,
        ):
            self.addWidget(part)
        self.setStyleSheet("QToolBar { spacing: 3px; padding: 3px; border: none; }")
        session.viewer.scene.camera.events.zoom.connect(self._show_zoom)
        session.refreshed.connect(self._show_zoom)

    def light(self, name: str | None) -> None:
        for own, button in self.steps.items():
            button.setChecked(own == name)

    @property
    def _magnification(self) -> float | None:
        stage = self._session.stage
        return screen_pixels(stage.viewer, stage.grid) * self.devicePixelRatioF() if stage.has_grid else None

    def _show_zoom(self, event: object = None) -> None:
        size = self._magnification
        self.zoom.setText(f"{100 * size:.0f} %" if size else "")
        for button in (self.actual_button, self.fit_button):
            button.setEnabled(size is not None)

    def _actual_size(self) -> None:
        self._session.viewer.scene.camera.zoom /= self._magnification or 1
