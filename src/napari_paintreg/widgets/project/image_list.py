"""The list of images: one row for each, with its versions under it while it is the chosen one."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from napari_paintreg.steps.step import Gives
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session

Row = tuple[str, str, str, bool]
"""Its text, its remark, the name that it stands for, and whether that is wanted as it was captured."""
AS_CAPTURED, ALIGNED, STALE = "as captured", "aligned", "out of date"


class ImageList(QTreeWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(
            columnCount=2, headerHidden=True, indentation=14, rootIsDecorated=False, itemsExpandable=False
        )
        self.setToolTip(
            "Click an image, or one of its versions, to see it and work on it. Double-click to rename."
        )
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(0, QHeaderView.Stretch)
        self.header().setSectionResizeMode(1, QHeaderView.ResizeToContents)
        self.setTextElideMode(Qt.ElideMiddle)
        self.setStyleSheet("QTreeView::item { padding: 3px 0; }")
        self._session = session
        self._rows: list[list[Row]] = []
        self._items: dict[tuple[str, bool], QTreeWidgetItem] = {}
        self.currentItemChanged.connect(self._chosen)
        self.itemChanged.connect(self._renamed)

    def _rows_of(self, name: str) -> list[Row]:
        """An entry's own row, and then those of its versions."""
        session, project = self._session, self._session.project
        result = project.alignment(name)
        rows: list[Row] = [
            (
                name,
                "reference" if name == project.reference else result.verdict if result else "",
                name,
                False,
            )
        ]
        if project[session.chosen or ""].name != name:
            return rows
        versions: list[Row] = [(ALIGNED, "", name, False)] if project.placed(name) else []
        for step in project.steps:
            if project[step.name].name == name and step.gives is not Gives.NOTHING:
                stale = not session.is_current(step) and session.workspace.results.latest(project, step)
                versions.append(
                    (step.name.removeprefix(f"{name} "), STALE if stale else "", step.name, False)
                )
        return [*rows, (AS_CAPTURED, "", name, True), *versions] if versions else rows

    def refresh(self) -> None:
        session = self._session
        self.blockSignals(True)
        if (rows := [self._rows_of(entry.name) for entry in session.project.entries]) != self._rows:
            self._rows, self._items = rows, {}
            self.clear()
            for own, *versions in rows:
                top = self._item(self, own)
                top.setFlags(top.flags() | Qt.ItemIsEditable)
                for row in versions:
                    self._item(top, row)
            self.expandAll()
        name = session.chosen or ""
        as_captured = session.as_captured or not session.project.placed(name)
        if item := self._items.get((name, as_captured)) or self._items.get((name, False)):
            self.setCurrentItem(item)
        self.blockSignals(False)

    def _item(self, parent: QTreeWidget | QTreeWidgetItem, row: Row) -> QTreeWidgetItem:
        text, remark, name, as_captured = row
        item = self._items[name, as_captured] = QTreeWidgetItem(parent, [text, str(remark)])
        item.setData(0, Qt.UserRole, name)
        item.setData(1, Qt.UserRole, as_captured)
        item.setForeground(1, QColor(controls.VERDICT_COLOURS.get(remark, "gray")))
        return item

    def _chosen(self, item: QTreeWidgetItem | None) -> None:
        if item is not None:
            self._session.choose(item.data(0, Qt.UserRole), item.data(1, Qt.UserRole))

    def _renamed(self, item: QTreeWidgetItem) -> None:
        old, new, self._rows = item.data(0, Qt.UserRole), item.text(0).strip(), []
        if new and new != old:
            self._session.sources.rename(old, new)
        self._session.refresh_soon()
