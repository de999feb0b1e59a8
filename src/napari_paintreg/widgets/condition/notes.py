"""The list of notes, samples and measurements, and the text of whichever mark is chosen."""

from collections.abc import Callable
from dataclasses import replace

from qtpy.QtWidgets import QHeaderView, QWidget

from napari_paintreg.condition.marks import Mark
from napari_paintreg.condition.survey import Survey
from napari_paintreg.project.marking import changed
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session


class Notes(QWidget):
    """`go_to` is called with a mark that the user has clicked in the list."""

    def __init__(self, session: Session, go_to: Callable[[Mark], object]) -> None:
        super().__init__()
        self._session, self._go_to = session, go_to
        self._chosen: Mark | None = None
        self._listed: list[Mark] = []
        self.table = controls.table(["No.", "Size", "Note"], "Click one to go to it", 102, self._clicked)
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeToContents)
        self.table.horizontalHeader().setSectionResizeMode(2, QHeaderView.Stretch)
        self.title, self.text = controls.Note(), controls.TextBox("Your note on it", 2, self._typed)
        self.delete_button = controls.button("Delete", "Remove the chosen mark", lambda: self._change(None))
        self._editor = controls.column(heading := controls.row(self.title, self.delete_button), self.text)
        heading.layout().setStretch(0, 4)
        controls.column(self._editor, self.table, into=self)

    @property
    def chosen(self) -> Mark | None:
        """The project's present form of the chosen mark, which is another once its text has changed."""
        marks = self._session.project.condition.marks
        return next((mark for mark in marks if self._chosen and mark.points is self._chosen.points), None)

    def choose(self, mark: Mark | None, typing: bool = False) -> None:
        self._chosen = mark
        if typing:
            self._editor.show()
            self.text.put("")
            self.text.setFocus()
        self._session.refresh_soon()

    def refresh(self, survey: Survey | None) -> None:
        self._listed, mark = survey.numbered if survey else [], self.chosen
        rows = [
            [one.label, survey.figure(one), " ".join(one.text.split()) or one.kind]
            for one in self._listed
            if survey
        ]
        controls.fill(self.table, rows)
        self.table.setVisible(bool(rows))
        self.table.selectRow(
            self._listed.index(mark)
        ) if mark in self._listed else self.table.clearSelection()
        self._editor.setVisible(mark is not None)
        if mark:
            size = survey.figure(mark) if survey else ""
            self.title.say(
                " ".join(
                    filter(
                        None,
                        (
                            mark.category or mark.kind.capitalize(),
                            mark.label,
                            f"({size})" * bool(size),
                            f"on {mark.on}",
                        ),
                    )
                )
            )
            self.text.put(mark.text)

    def _clicked(self, row: int) -> None:
        self.choose(self._listed[row])
        self._go_to(self._listed[row])

    def _typed(self, text: str) -> None:
        if mark := self.chosen:
            self._change(replace(mark, text=text))

    def _change(self, new: Mark | None) -> None:
        if old := self.chosen:
            words, merge = ("a note's text", ("text", id(old.points))) if new else ("deleting a mark", None)
            self._session.edit(changed(self._session.project, old, new), words, merge)
