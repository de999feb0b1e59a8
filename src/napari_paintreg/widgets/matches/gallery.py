"""A table of patches: a row for each match, and a column for each aligned modality."""

from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt, Signal
from qtpy.QtGui import QColor, QPixmap
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_paintreg.geometry.patches import patch_picture
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.images.image import Image
from napari_paintreg.registration.review import MatchList
from napari_paintreg.widgets.common import controls

SIDE = 68  # px on the screen
MATCHED = 3  # the column of what a wrong match took for the true place, which is in the column before
ORDERS = {
    "worst first": lambda found: np.lexsort((-found.errors, ~found.accepted)),
    "best first": lambda found: np.lexsort((found.errors, ~found.accepted)),
    "rejected first": lambda found: np.lexsort((-found.errors, found.accepted)),
    "top to bottom": lambda found: np.lexsort(found.reference.T),
}
Column = tuple[Image, Transform]


class _Patches(QAbstractTableModel):
    """Patches are cut only for the rows in view."""

    def __init__(self) -> None:
        super().__init__()
        self.found: MatchList | None = None
        self.order = np.zeros(0, int)
        self.columns: list[Column] = []
        self.drawn: dict[tuple[int, int], QPixmap] = {}

    def rowCount(self, parent: object = None) -> int:
        return len(self.order)

    def columnCount(self, parent: object = None) -> int:
        return len(self.columns) + 1

    def headerData(self, section: int, orientation: Any, role: int = Qt.DisplayRole) -> str | None:
        if orientation != Qt.Horizontal or role not in (Qt.DisplayRole, Qt.ToolTipRole):
            return None
        short = role == Qt.DisplayRole
        if section in (0, MATCHED):
            return (("px", "Error, in px of the reference"), ("Wrong", "What a rejected match chose"))[
                section > 0
            ][not short]
        image = self.columns[section - 1][0]
        return str(image.modality) if short and image.modality != "other" else image.name

    def data(self, index: QModelIndex, role: int = Qt.DisplayRole) -> Any:
        assert self.found is not None
        found, number, column = self.found, int(self.order[index.row()]), index.column()
        if column == 0:
            if role == Qt.ForegroundRole and not found.accepted[number]:
                return QColor(controls.BAD)
            error = found.errors[number]
            return f"{error:.{2 if error < 10 else 0}f}" if role == Qt.DisplayRole else None
        if role != Qt.DecorationRole or (column == MATCHED and found.accepted[number]):
            return None
        if (number, column) not in self.drawn:
            image, transform = self.columns[column - 1]
            centre = (
                transform.to_reference(found.moving[number])[0]
                if column == MATCHED
                else found.reference[number]
            )
            self.drawn[number, column] = controls.pixmap(
                patch_picture(image, transform, centre, found.sizes[number], SIDE)
            )
        return self.drawn[number, column]


class Gallery(QTableView):
    chosen = Signal(int)  # the number of a match

    def __init__(self) -> None:
        super().__init__(toolTip="Each row is one place, in every aligned layer. Click it to go there.")
        self._patches = _Patches()
        self.setModel(self._patches)
        self.setIconSize(QSize(SIDE, SIDE))
        self.setSelectionBehavior(QAbstractItemView.SelectRows)
        self.setSelectionMode(QAbstractItemView.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(SIDE + 3)
        self.setMinimumHeight(2 * SIDE)
        self.selectionModel().selectionChanged.connect(
            lambda: self.current is None or self.chosen.emit(self.current)
        )

    @property
    def current(self) -> int | None:
        rows = self.selectionModel().selectedRows()
        return int(self._patches.order[rows[0].row()]) if rows else None

    def fill(self, found: MatchList | None, order: str, columns: list[Column]) -> None:
        """`columns` are the reference, the matched image, and any others."""
        patches = self._patches
        patches.beginResetModel()
        patches.found, patches.drawn = found, {}
        patches.order = np.zeros(0, int) if found is None else ORDERS[order](found)
        patches.columns = columns[:2] + columns[1:]
        patches.endResetModel()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.Stretch)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.Fixed)
        self.horizontalHeader().setMinimumSectionSize(SIDE // 2)
        self.setColumnWidth(0, 42)
        self.setColumnHidden(
            MATCHED, found is None or not order.startswith("rejected") or bool(found.accepted.all())
        )

    def select(self, number: int) -> None:
        row = int(np.flatnonzero(self._patches.order == number)[0])
        self.selectRow(row)
        self.scrollTo(self._patches.index(row, 0))
