"""Choose what finds the pose."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtWidgets import QDoubleSpinBox, QWidget

from napari_paintreg.descriptors.interface import Kind
from napari_paintreg.registration.cascade import AUTO, STRUCTURE
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.widgets import controls

_METHODS: dict[str, str] = {"automatic": AUTO, "structure": STRUCTURE} | {kind.label: kind for kind in Kind}
_TIP = "Automatic tries the structure search, then SuperPoint, then MFD on crack masks"


class MethodChoice(QWidget):
    def __init__(self, mm_per_px: Callable[[], float | None]) -> None:
        super().__init__()
        self._mm_per_px = mm_per_px
        self.method = controls.choice(_METHODS, _TIP, self.refresh)
        self.on_cracks = controls.tick("On cracks", "Describe the crack masks, not the images")
        self.patch = QDoubleSpinBox(maximum=5000, decimals=1, specialValueText="automatic")
        self.patch.setToolTip(
            "The side of a descriptor's patch. Compare descriptors, in the Matches panel, finds the best."
        )
        self._settings = controls.row("Patch", self.patch, self.on_cracks)
        self._weights: Path | None = None
        self.weights_button = controls.toggle(
            "", "Use another file of weights than our own", self._choose_weights
        )
        controls.column(controls.row("Method", self.method), self._settings, self.weights_button, into=self)
        self.refresh()

    @property
    def chosen(self) -> Matcher | str:
        if not isinstance(method := _METHODS[self.method.currentText()], Kind):
            return method
        return Matcher(
            method,
            self.on_cracks.isChecked(),
            self.patch.value() / (self._mm_per_px() or 1) or None,
            self._weights if method is Kind.SUPERPOINT else None,
        )

    def use(self, method: Matcher | str) -> None:
        self.method.setCurrentIndex(
            list(_METHODS.values()).index(method.kind if isinstance(method, Matcher) else method)
        )
        self._weights = method.weights if isinstance(method, Matcher) else None
        self.refresh()
        if isinstance(method, Matcher):
            self.on_cracks.setChecked(method.on_cracks)
            self.patch.setValue((method.patch_px or 0) * (self._mm_per_px() or 1))

    def _choose_weights(self, on: bool) -> None:
        if on != bool(self._weights):
            self._weights = controls.ask_file(self, "SuperPoint's weights", suffix="*") if on else None
            self.refresh()

    def refresh(self) -> None:
        self.weights_button.setVisible(_METHODS[self.method.currentText()] is Kind.SUPERPOINT)
        self.weights_button.setChecked(bool(self._weights))
        self.weights_button.setText(
            self._weights.name.replace("&", "&&") if self._weights else "Other weights…"
        )
        self._settings.setVisible(isinstance(_METHODS[self.method.currentText()], Kind))
        if (unit := " mm" if self._mm_per_px() else " px") != self.patch.suffix():
            self.patch.setSuffix(unit)
            self.patch.setValue(0)
