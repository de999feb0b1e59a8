"""Small makers of the controls that all panels use, so that they look and explain themselves alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QColor, QImage, QPixmap
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QCheckBox,
    QComboBox,
    QFrame,
    QGroupBox,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QTableWidget,
    QTableWidgetItem,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from napari_paintreg.errors import legible

PANEL_WIDTH = 350  # px: leaves room for two views on a 1366 px screen
GOOD, CAUTION, BAD = "#2e9e5b", "#d08a00", "#d9534f"  # legible on both of napari's themes
VERDICT_COLOURS = {"good": GOOD, "check": CAUTION, "refused": BAD, "not placed": BAD}
LIT = "QPushButton:checked, QToolButton:checked { background: #2f6fb5; color: white; }"


def soon(owner: QWidget, action: Callable[[], object]) -> None:
    """Call `action` once the present event is dealt with, unless `owner` is gone by then."""
    timer = QTimer(owner, singleShot=True)  # PyQt's `singleShot` takes no owner
    timer.timeout.connect(timer.deleteLater)
    timer.timeout.connect(action)
    timer.start(0)


def button(text: str, tip: str, action: Callable[[], object]) -> QPushButton:
    made = QPushButton(text, toolTip=tip)
    made.clicked.connect(lambda: action())
    return made


def toggle(text: str, tip: str, action: Callable[[bool], object]) -> QPushButton:
    made = QPushButton(text, toolTip=tip, checkable=True)
    made.setStyleSheet(LIT)
    made.toggled.connect(action)
    return made


def main_button(text: str, tip: str, action: Callable[[], object]) -> QPushButton:
    """The one to press next, which stands out."""
    made = button(text, tip, action)
    made.setStyleSheet(
        "QPushButton { padding: 6px; font-weight: bold; } QPushButton:enabled { background: #27794a; color: white; }"
    )
    return made


def tick(text: str, tip: str, action: Callable[[], object] | None = None, checked: bool = False) -> QCheckBox:
    made = QCheckBox(text, toolTip=tip, checked=checked)
    if action:
        made.toggled.connect(lambda: action())
    return made


def choice(items: Iterable[str], tip: str, action: Callable[[], object] | None = None) -> QComboBox:
    """`action` follows the user's choices only, not those made by code."""
    made = QComboBox(toolTip=tip, minimumContentsLength=3)
    made.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
    made.addItems([str(item) for item in items])
    if action:
        made.activated.connect(lambda: action())
    return made


class Note(QLabel):
    """Wrapped text that stays text, whatever a file is called. Hidden while empty."""

    def __init__(self, text: str = "") -> None:
        super().__init__(
            wordWrap=True, textFormat=Qt.PlainText, textInteractionFlags=Qt.TextSelectableByMouse
        )
        self.setText(text)

    def say(self, text: str, colour: str | None = None) -> None:
        self.setText(legible(text))
        style = f"border: none; border-left: 4px solid {colour}; padding-left: 4px;" if colour else ""
        if style != self.styleSheet():
            self.setStyleSheet(style)
        self.setVisible(bool(text))


class TextBox(QPlainTextEdit):
    """Some lines of plain text. `typed` follows the user's changes only."""

    def __init__(self, prompt: str, lines: int, typed: Callable[[str], object]) -> None:
        super().__init__(placeholderText=prompt, toolTip=prompt, tabChangesFocus=True)
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 16)
        self.setStyleSheet("QPlainTextEdit { border: 1px solid gray; }")  # else unseen in the dark theme
        self.textChanged.connect(lambda: typed(self.toPlainText()))

    def put(self, text: str) -> None:
        if text != self.toPlainText():
            self.blockSignals(True)
            self.setPlainText(text)
            self.blockSignals(False)


class _Table(QTableWidget):
    def keyPressEvent(self, event: Any) -> None:
        before = self.currentRow()
        super().keyPressEvent(event)
        if self.currentRow() != before:
            self.cellClicked.emit(self.currentRow(), 0)


def table(headings: list[str], tip: str, height: int, chosen: Callable[[int], object]) -> QTableWidget:
    """Whole rows are selected, one at a time; the first column takes the spare width.

    `chosen` follows the user's choice of a row, by mouse or by key.
    """
    made = _Table(0, len(headings), toolTip=tip)
    made.cellClicked.connect(lambda index, _: chosen(index))
    made.setHorizontalHeaderLabels(headings)
    made.verticalHeader().hide()
    made.verticalHeader().setDefaultSectionSize(24)
    made.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeToContents)
    made.horizontalHeader().setSectionResizeMode(0, QHeaderView.Stretch)
    made.setSelectionBehavior(QAbstractItemView.SelectRows)
    made.setSelectionMode(QAbstractItemView.SingleSelection)
    made.setEditTriggers(QAbstractItemView.NoEditTriggers)
    made.setFixedHeight(height)
    made.setDragEnabled(True)  # else dragging over the rows would select one without a click
    return made


def row(*parts: QWidget | str) -> QWidget:
    """Side by side; a string is a label."""
    made = QWidget()
    layout = QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        layout.addWidget(QLabel(part) if isinstance(part, str) else part, 0 if isinstance(part, str) else 1)
    return made


def column(*parts: QWidget, title: str | None = None, into: QWidget | None = None) -> QWidget:
    made = into or (QGroupBox(title) if title else QWidget())
    layout = QVBoxLayout(made)
    layout.setContentsMargins(*((4, 10, 4, 4) if title else (0, 0, 0, 0)))
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part)
    return made


def folded(title: str, *parts: QWidget) -> QWidget:
    """Settings that few need, hidden until their heading is clicked."""
    heading = QToolButton(
        text=title, toolTip="Show or hide these settings", checkable=True, arrowType=Qt.RightArrow
    )
    heading.setToolButtonStyle(Qt.ToolButtonTextBesideIcon)
    body = column(*parts)
    made = column(heading, body)
    body.hide()
    heading.toggled.connect(body.setVisible)
    heading.toggled.connect(lambda on: heading.setArrowType(Qt.DownArrow if on else Qt.RightArrow))
    return made


def pixmap(colours: np.ndarray) -> QPixmap:
    """From contiguous (rows, columns, 3) uint8."""
    height, width = colours.shape[:2]
    return QPixmap.fromImage(QImage(colours.data, width, height, 3 * width, QImage.Format_RGB888))


def scrolling(*parts: QWidget) -> QScrollArea:
    made = QScrollArea(widgetResizable=True, frameShape=QFrame.NoFrame)
    made.setHorizontalScrollBarPolicy(Qt.ScrollBarAlwaysOff)
    made.setWidget(column(*parts))
    made.widget().layout().addStretch(1)
    made.widget().layout().setContentsMargins(4, 4, 4, 0)
    made.widget().layout().setSpacing(6)
    made.widget().setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)  # never wider than the panel
    return made


def slider(low: int, high: int, value: int, tip: str, action: Callable[[int], object]) -> QSlider:
    """`action` follows every change that is not made by `put`."""
    made = QSlider(
        Qt.Horizontal,
        minimum=low,
        maximum=high,
        value=value,
        toolTip=tip,
        pageStep=max(1, (high - low) // 20),
    )
    made.valueChanged.connect(lambda value: action(value))
    return made


def put(control: Any, value: float) -> None:
    """Show a value, without that counting as the user's doing."""
    control.blockSignals(True)
    control.setChecked(bool(value)) if isinstance(control, QAbstractButton) else control.setValue(value)
    control.blockSignals(False)


def offer(box: QComboBox, items: Sequence[str], current: str | None) -> None:
    """Fill a list of choices, unless it already holds these."""
    if [box.itemText(index) for index in range(box.count())] != list(items):
        box.clear()
        box.addItems(list(items))
    box.setCurrentIndex(items.index(current) if current in items else -1)


def fill(table: QTableWidget, rows: Sequence[Sequence[str]]) -> None:
    """Show rows of text. A column that stays empty is hidden, and a verdict gets its colour."""
    table.setRowCount(len(rows))
    for column in range(table.columnCount()):
        table.setColumnHidden(column, column > 0 and not any(row[column] for row in rows))
        for number, row in enumerate(rows):
            if (item := table.item(number, column)) is None or item.text() != row[column]:
                table.setItem(number, column, item := QTableWidgetItem(row[column]))
                if column and row[column] in VERDICT_COLOURS:
                    item.setForeground(QColor(VERDICT_COLOURS[row[column]]))


def literal(text: str) -> str:
    """For a button or a menu, in which & would mark a shortcut."""
    return text.replace("&", "&&")
