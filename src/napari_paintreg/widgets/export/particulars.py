"""What the user writes for the report: its particulars and text, and the figures' captions and sizes."""

from dataclasses import replace
from functools import partial
from typing import Any

from qtpy.QtWidgets import QFormLayout, QLineEdit, QSpinBox, QWidget

from napari_paintreg.project.hand_off import Examination
from napari_paintreg.viewing.comparison import NARROWEST_MM, WIDEST_MM
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session


class Particulars(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.lines, layout = session, {}, QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(2)
        for name, (heading, _) in Examination().particulars.items():
            self.lines[name] = QLineEdit(toolTip="For the head of the report; left out if empty")
            self.lines[name].textEdited.connect(partial(self._typed, name))
            layout.addRow(heading, self.lines[name])
        self.text = controls.TextBox("Your findings", 5, partial(self._typed, "text"))
        layout.addRow(self.text)

    def refresh(self) -> None:
        about = self._session.project.examination
        for name, line in self.lines.items():
            if line.text() != getattr(about, name):
                line.setText(getattr(about, name))
        self.text.put(about.text)

    def _typed(self, name: str, text: str) -> None:
        project = self._session.project
        about = replace(project.examination, **{name: text})
        self._session.edit(replace(project, examination=about), "the report's text", ("particular", name))


class Figures(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.choice = controls.choice([], "The figures that were kept under Compare", session.refresh_soon)
        self.width_mm = QSpinBox(
            minimum=NARROWEST_MM - 1,
            maximum=WIDEST_MM,
            suffix=" mm",
            specialValueText="page width",
            keyboardTracking=False,
            toolTip="Its width in print. The PNG is drawn for that, at 300 ppi.",
        )
        self.width_mm.valueChanged.connect(
            lambda mm: self._change(width_mm=mm if mm >= NARROWEST_MM else None)
        )
        self.remove_button = controls.button("Remove", "Forget this figure", self._remove)
        self.caption = controls.TextBox("Its caption", 2, lambda text: self._change(caption=text))
        controls.column(controls.row(self.choice, self.width_mm, self.remove_button), self.caption, into=self)

    def refresh(self) -> None:
        figures, name = self._session.project.figures, self.choice.currentText()
        controls.offer(self.choice, list(figures), name if name in figures else next(iter(figures), None))
        self.setVisible(bool(figures))
        if view := figures.get(self.choice.currentText()):
            controls.put(self.width_mm, round(view.width_mm or 0))
            self.caption.put(view.caption)

    def _change(self, **changes: Any) -> None:
        project, name = self._session.project, self.choice.currentText()
        figures = {**project.figures, name: replace(project.figures[name], **changes)}
        self._session.edit(replace(project, figures=figures), name, (name, *changes))

    def _remove(self) -> None:
        project, gone = self._session.project, self.choice.currentText()
        figures = {name: view for name, view in project.figures.items() if name != gone}
        self._session.edit(replace(project, figures=figures), f"removing {gone}")
