"""Choose the reference and the layers to align, each with its modality."""

from collections.abc import Callable
from typing import Any

from napari.layers import Image as ImageLayer
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QComboBox, QTableWidgetItem, QWidget

from napari_paintreg.images.image import Modality
from napari_paintreg.verdict import Verdict
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.layers import is_picture, shown

VERDICT_COLOURS = {
    Verdict.GOOD: controls.GOOD,
    Verdict.CHECK: controls.CAUTION,
    Verdict.REFUSED: controls.BAD,
}


class LayerChoice(QComboBox):
    """A list of the viewer's pictures that keeps up with it. Until the user picks, it prefers one modality."""

    changed = Signal()  # the choice, or the list

    def __init__(self, viewer: Any, prefer: Modality, tip: str) -> None:
        super().__init__(toolTip=tip, minimumContentsLength=4)
        self.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self._viewer, self._prefer = viewer, prefer
        self.layers: list[ImageLayer] = []
        self.layer: ImageLayer | None = None
        self.settled = False  # picked, or worked with
        self.activated.connect(lambda index: self.choose(self.layers[index]))
        for event in (viewer.layers.events.inserted, viewer.layers.events.removed):
            event.connect(self._on_list)
        self._fill()

    def choose(self, layer: ImageLayer) -> None:
        self.layer, self.settled = layer, True
        self._fill()

    def _on_list(self, event: Any) -> None:
        if is_picture(event.value):
            self._fill()

    def _fill(self, event: object = None) -> None:
        self.layers = [layer for layer in self._viewer.layers if is_picture(layer)]
        if not (self.settled and self.layer in self.layers):
            preferred = [layer for layer in self.layers if shown(layer).modality is self._prefer]
            if self._prefer is Modality.XRAY:  # else the grey picture of no known kind that was opened last
                preferred += [
                    one for one in self.layers[::-1] if shown(one).modality is Modality.OTHER and not one.rgb
                ]
            self.layer, self.settled = next(iter(preferred or self.layers), None), False
        self.clear()
        for layer in self.layers:
            self.addItem(layer.name)
            layer.events.name.connect(self._fill)
        self.setCurrentIndex(self.layers.index(self.layer) if self.layer else -1)
        self.changed.emit()


class LayerChoices(QWidget):
    changed = Signal()  # the reference, the list or the ticks
    selected = Signal()  # by the user
    renamed = Signal(str, str)

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.reference = LayerChoice(viewer, Modality.VISIBLE, "The image that stays as it is")
        self._modality = _modality_choice(lambda: self.reference.layer)
        self.table = controls.table(
            ["Layer", "Modality", "Verdict"],
            "Tick the layers to align. Select one to see it, or to place landmarks.",
            108,
            lambda _: self.selected.emit(),
        )
        self.layers: list[ImageLayer] = []
        self._viewer, self._names = viewer, dict[ImageLayer, str]()
        self._unticked: set[ImageLayer] = set()
        self.table.itemChanged.connect(self._ticked)
        self.reference.changed.connect(self._fill)
        top = controls.row("Reference", self.reference, self._modality)
        top.layout().setStretch(1, 2)
        controls.column(top, self.table, into=self)
        self._fill()

    @property
    def ticked(self) -> list[ImageLayer]:
        return [layer for layer in self.layers if layer not in self._unticked]

    @property
    def current(self) -> ImageLayer | None:
        return self.layers[max(0, self.table.currentRow())] if self.layers else None

    def select(self, layer: ImageLayer) -> None:
        if layer in self.layers:
            self.table.selectRow(self.layers.index(layer))

    def show_verdicts(self, verdicts: dict[ImageLayer, Verdict]) -> None:
        for index, layer in enumerate(self.layers):
            item = self.table.item(index, 2)
            item.setText(verdicts.get(layer, ""))
            item.setForeground(QColor(VERDICT_COLOURS[verdicts.get(layer, Verdict.GOOD)]))

    def _follow_names(self) -> None:
        """The layers that the panels have added for an image are named after it."""
        before, self._names = self._names, {layer: layer.name for layer in self.reference.layers}
        for image, name in self._names.items():
            if (old := before.get(image, name)) != name:
                rivals = tuple(f"{other} " for other in self._names.values() if other.startswith(f"{old} "))
                for layer in self._viewer.layers:
                    if (
                        not is_picture(layer)
                        and layer.name.startswith(f"{old} ")
                        and not layer.name.startswith(tuple(set(rivals) - {f"{name} "}))
                    ):
                        layer.name = name + layer.name.removeprefix(old)
                self.renamed.emit(old, name)

    def _fill(self) -> None:
        self._follow_names()
        current, reference = self.current, self.reference.layer
        self.layers = [layer for layer in reversed(self.reference.layers) if layer is not reference]
        self._unticked &= set(self.reference.layers)
        self._modality.setCurrentText(shown(reference).modality if reference else Modality.VISIBLE)
        self.table.setRowCount(0)
        self.table.setRowCount(len(self.layers))
        for index, layer in enumerate(self.layers):
            name = QTableWidgetItem(layer.name)
            name.setCheckState(Qt.Unchecked if layer in self._unticked else Qt.Checked)
            modality = _modality_choice(lambda layer=layer: layer)  # type: ignore[misc]
            modality.setCurrentText(shown(layer).modality)
            modality.setFocusPolicy(Qt.NoFocus)  # focus would select its row
            self.table.setItem(index, 0, name)
            self.table.setCellWidget(index, 1, modality)
            self.table.setItem(index, 2, QTableWidgetItem())
        if self.layers:
            self.select(current if current in self.layers else self.layers[0])
        self.changed.emit()

    def _ticked(self, item: QTableWidgetItem) -> None:
        layer = self.layers[item.row()]
        if item.column() == 0 and (item.checkState() == Qt.Unchecked) != (layer in self._unticked):
            self._unticked ^= {layer}
            self.changed.emit()


def _modality_choice(layer: Callable[[], ImageLayer | None]) -> QComboBox:
    def chosen() -> None:
        if (target := layer()) is not None:
            shown(target).modality = Modality(made.currentText())

    made = controls.choice(
        Modality, "What kind of image this is; guessed from its name, and saved in the record", chosen
    )
    return made
