"""Choose a member and one of its segments, and how much of its shadow is removed."""

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QLabel, QSlider, QWidget

from napari_paintreg.cradle.members import Direction
from napari_paintreg.cradle.removal import Removal
from napari_paintreg.widgets import controls


class StrengthControl(QWidget):
    changed = Signal(int, object, float)  # member, segment or None, strength
    chosen = Signal(int)  # member

    def __init__(self) -> None:
        super().__init__()
        self._removal: Removal | None = None
        self.member = controls.choice([], "The member to adjust; or select its shape", self._member_chosen)
        self.segment = controls.choice(
            [], "The whole member, or one stretch, counted from the top or the left", self._read
        )
        self.slider = QSlider(Qt.Horizontal, maximum=150, value=100, tracking=False, pageStep=5)
        self.slider.setToolTip("Raise it if the member is still bright, and lower it if it has turned dark")
        self._percent = QLabel("100 %")
        self.slider.sliderMoved.connect(lambda value: self._percent.setText(f"{value} %"))
        self.slider.valueChanged.connect(self._moved)
        amount = controls.row("Strength", self.slider)
        amount.layout().addWidget(self._percent)
        controls.column(controls.row(self.member, self.segment), amount, into=self)

    def use(self, removal: Removal | None) -> None:
        self._removal, chosen = removal, max(0, self.member.currentIndex())
        members = removal.cradle.members if removal else ()
        self.setEnabled(bool(members))
        ranks = {
            member: f"{way} {rank}"
            for way in Direction
            for rank, member in enumerate(
                sorted(
                    (one for one in members if one.direction is way),
                    key=lambda one: one.sides()[0][:, 1].mean(),
                ),
                1,
            )
        }
        self.member.clear()
        self.member.addItems([ranks[member] for member in members])
        self.select(min(chosen, len(members) - 1), max(0, self.segment.currentIndex()))

    def select(self, number: int, segment: int = 0) -> None:
        self.member.setCurrentIndex(number)
        self.segment.clear()
        if self._removal and self.member.currentIndex() >= 0:
            count = 2 * len(self._removal.shadow.crossings(number)) + 1
            parts = [f"{('stretch', 'crossing')[index % 2]} {index // 2 + 1}" for index in range(count)]
            self.segment.addItems(["whole", *parts])
            self.segment.setCurrentIndex(segment if segment <= count else 0)
            self._read()

    def _member_chosen(self) -> None:
        self.select(self.member.currentIndex())
        self.chosen.emit(self.member.currentIndex())

    def _read(self) -> None:
        assert self._removal is not None
        member, index = self._removal.cradle.members[self.member.currentIndex()], self.segment.currentIndex()
        percent = round(
            100
            * (
                self._removal.shadow.segments(self.member.currentIndex())[1][index - 1]
                if index
                else member.strength
            )
        )
        self.slider.blockSignals(True)
        self.slider.setValue(percent)
        self.slider.blockSignals(False)
        self._percent.setText(f"{percent} %")

    def _moved(self, percent: int) -> None:
        self._percent.setText(f"{percent} %")
        index = self.segment.currentIndex()
        self.changed.emit(self.member.currentIndex(), index - 1 if index else None, percent / 100)
