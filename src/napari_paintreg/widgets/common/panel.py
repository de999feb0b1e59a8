"""What all panels share. A panel shows the session's project and hands edits back; it keeps no work of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtWidgets import QComboBox, QDockWidget, QPushButton, QWidget

from napari_paintreg.project.model import Project
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.jobs import JobBar
from napari_paintreg.widgets.session import Session
from napari_paintreg.widgets.viewer.stage import Stage

NO_IMAGE = "Open an image: drop it on the window, or try the sample."


class Panel(QWidget):
    """The panel that was last brought into view is in front: it says what lies on the canvas."""

    sets_contrast = False  # if so, the sliders under the list of images make way

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.session = Session.of(napari_viewer)
        self.jobs, self.note, self.job_bar = self.session.jobs, controls.Note(), JobBar(self.session.jobs)
        self.undo_row = UndoButtons(self.session)
        self._dock: QDockWidget | None = None
        self.setMinimumWidth(controls.PANEL_WIDTH)

    @property
    def project(self) -> Project:
        return self.session.project

    def lay_out(self, *parts: QWidget, bottom: tuple[QWidget, ...] = ()) -> None:
        controls.column(controls.scrolling(*parts), *bottom, self.job_bar, self.undo_row, into=self)
        self.undo_row.setVisible(not self.session.in_application)

    def image_choice(self, tip: str) -> QComboBox:
        """A list of the images and their versions, which `offer_images` fills."""
        box: QComboBox = controls.choice([], tip, lambda: self.session.choose(box.currentText()))
        return box

    def offer_images(self, box: QComboBox, current: str | None, wanted: Callable[[str], bool] = bool) -> None:
        names = [name for entry in self.project.entries for name in self.project.versions(entry.name)]
        controls.offer(box, list(filter(wanted, names)), current)

    def entered(self) -> None:
        """It has come to the front."""

    def left(self) -> None:
        """It has gone out of view."""

    def refresh(self) -> None:
        """Bring the controls up to date. It is called after every change, so it must be quick."""

    def draw(self, stage: Stage) -> None:
        """Say what lies on the canvas. Whatever is not named again is taken away."""
        stage.chosen()

    def flip(self) -> None:
        """The user has pressed Y, to go between before and after."""

    def clicked(self, point: np.ndarray) -> None:
        """The user has clicked, without dragging, on an (x, y) pixel of the grid that is in view."""

    def showEvent(self, event: Any) -> None:
        # A widget behind another tab still counts as shown; only its dock knows better.
        if isinstance(dock := self.parentWidget(), QDockWidget) and dock is not self._dock:
            self._dock = dock
            dock.visibilityChanged.connect(self._switched)

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # closed, not minimised
            self._switched(False)

    def _switched(self, in_view: bool) -> None:
        if not self.window().isMinimized():
            self.session.set_in_view(self, in_view)


class UndoButtons(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._workspace = session.workspace
        self.undo: QPushButton = controls.button("Undo", "Ctrl+Z", session.undo)
        self.redo: QPushButton = controls.button("Redo", "Ctrl+Shift+Z", session.redo)
        controls.column(controls.row(self.undo, self.redo), into=self)
        session.refreshed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        for button, words, keys in (
            (self.undo, self._workspace.to_undo, "Ctrl+Z"),
            (self.redo, self._workspace.to_redo, "Ctrl+Shift+Z"),
        ):
            button.setEnabled(words is not None)
            button.setToolTip(f"{button.text()}: {words or 'nothing'} ({keys})")
