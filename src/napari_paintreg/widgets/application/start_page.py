"""The page that covers the canvas while nothing is open."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import QFrame, QLabel, QVBoxLayout, QWidget

from napari_paintreg.project.recovery import recent_projects
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.jobs import JobBar
from napari_paintreg.widgets.project.recovery_offer import RecoveryOffer
from napari_paintreg.widgets.session import Session

WIDTH = 420  # px


class StartPage(QFrame):
    """Files that are dropped on it reach the widget that it covers."""

    def __init__(self, session: Session, covered: QWidget, join: Callable[[], object]) -> None:
        super().__init__(covered)
        self._files = files = session.files
        self.images_button = controls.main_button(
            "Open images…",
            "The photograph, infrared, ultraviolet and X-ray of one painting",
            files.ask_for_images,
        )
        self.join_button = controls.button(
            "Join plates or frames…", "Make one image of overlapping tiles", join
        )
        self.project_button = controls.button(
            "Open a project…", "Go on with saved work", files.ask_for_project
        )
        self.sample_button = controls.button(
            "Try the sample", "A simulated panel painting with a cradle", files.open_sample
        )
        self.canvas_button = controls.button(
            "Try the canvas sample", "A simulated painting on canvas", partial(files.open_sample, True)
        )
        self.offer, self.recent = RecoveryOffer(session), controls.column()
        title = QLabel("Paintreg", styleSheet="font-size: 28px;")
        words = controls.Note(
            "Align, clean and examine the technical images of a painting.\nDrop its files here, or:"
        )
        buttons = (
            self.images_button,
            self.join_button,
            self.project_button,
            self.sample_button,
            self.canvas_button,
        )
        for button in buttons:
            button.setMinimumHeight(32)
        body = controls.column(title, words, *buttons, self.offer, JobBar(session.jobs), self.recent)
        body.setFixedWidth(WIDTH)
        body.layout().setSpacing(10)
        QVBoxLayout(self).addWidget(body, alignment=Qt.AlignCenter)
        covered.installEventFilter(self)
        self.hide()

    def showEvent(self, event: Any) -> None:
        for old in self.recent.findChildren(QWidget):
            old.deleteLater()
        paths = recent_projects()
        self.recent.layout().addWidget(QLabel("Recent projects" if paths else ""))
        for path in paths:
            self.recent.layout().addWidget(
                controls.button(controls.literal(path.stem), str(path), partial(self._files.open, [path]))
            )
        self.setGeometry(self.parentWidget().rect())
        self.raise_()

    def eventFilter(self, covered: QWidget, event: Any) -> bool:
        if event.type() == QEvent.Resize:
            self.setGeometry(covered.rect())
        return False
