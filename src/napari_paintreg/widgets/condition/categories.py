"""The table of categories: it chooses the one to draw with, and shows the totals."""

from dataclasses import replace

from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QWidget

from napari_paintreg.condition.marks import Category, Condition
from napari_paintreg.condition.survey import Survey
from napari_paintreg.widgets.common import controls, dialogs
from napari_paintreg.widgets.session import Session

GOLDEN_DEGREES = 137  # between the hues of new categories


class Categories(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._row = session, 0
        self.table = controls.table([""] * 5, "Click the category to draw with", 174, self._chosen)
        self.new_button = controls.button("New…", "Add a category of your own", self._new)
        self.rename_button = controls.button("Rename…", "Rename the chosen category", self._rename)
        self.colour_button = controls.button(
            "Colour…", "Give the chosen category another colour", self._recolour
        )
        self.remove_button = controls.button(
            "Remove", "Remove the chosen category and its marks", self._remove
        )
        buttons = controls.row(self.new_button, self.rename_button, self.colour_button, self.remove_button)
        controls.column(self.table, buttons, into=self)

    @property
    def _condition(self) -> Condition:
        return self._session.project.condition

    @property
    def current(self) -> Category | None:
        categories = self._condition.categories
        return categories[min(self._row, len(categories) - 1)] if categories else None

    def refresh(self, survey: Survey | None) -> None:
        """`survey` may be a moment out of date."""
        categories = self._condition.categories
        headings, *rows = survey.rows() if survey else [["Category", "", "", "", ""]]
        known = {row[0]: row for row in rows}
        self.table.setHorizontalHeaderLabels(headings)
        controls.fill(self.table, [known.get(one.name, [one.name, "", "", "", ""]) for one in categories])
        for row, one in enumerate(categories):
            (swatch := QPixmap(12, 12)).fill(QColor(one.colour))
            (icon := QIcon(swatch)).addPixmap(swatch, QIcon.Selected)
            self.table.item(row, 0).setIcon(icon)
        self.table.selectRow(min(self._row, len(categories) - 1))
        for button in (self.rename_button, self.colour_button, self.remove_button):
            button.setEnabled(bool(categories))

    def _chosen(self, row: int) -> None:
        self._row = row
        self._session.refresh_soon()

    def _set(self, name: str, colour: str, instead_of: str | None = None) -> None:
        with self._session.jobs.reporting():
            changed = self._condition.with_category(Category(name, colour), instead_of)
            self._session.edit(replace(self._session.project, condition=changed), f"the category {name}")

    def _new(self) -> None:
        if name := dialogs.ask_text("Name of the new category", ""):
            names = list(self._condition.colours)
            self._row = [*names, name].index(name)
            self._set(name, QColor.fromHsv((GOLDEN_DEGREES * self._row - 70) % 360, 220, 255).name())
            self._session.refresh_soon()

    def _rename(self) -> None:
        if (old := self.current) and (name := dialogs.ask_text("Name of the category", old.name)):
            self._set(name, old.colour, old.name)

    def _recolour(self) -> None:
        if (old := self.current) and (colour := dialogs.ask_colour(old.colour)):
            self._set(old.name, colour, old.name)

    def _remove(self) -> None:
        if not (old := self.current):
            return
        marks = sum(mark.category == old.name for mark in self._condition.marks)
        if not marks or dialogs.ask_which(f"{old.name} has {marks} marks.", ["Remove them too"]):
            changed = self._condition.without_category(old.name)
            self._session.edit(replace(self._session.project, condition=changed), f"removing {old.name}")
