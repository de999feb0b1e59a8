"""Choose what the aligned layers are handed on as."""

from collections.abc import Callable

from qtpy.QtWidgets import QWidget

from napari_paintreg.casebook.project import Form, HandOff, Resolution
from napari_paintreg.widgets import controls

Crop = tuple[int, int, int, int] | None
_FORMS = {
    Form.TIFF: ("TIFF layers", "One file for each layer, at full depth; they stack exactly"),
    Form.PSD: ("Photoshop file", "All layers in one 16-bit PSD, or PSB if it is large"),
    Form.IIIF: ("IIIF pyramids", "Tiled 8-bit TIFFs for an image server, as the layers are shown here"),
    Form.REPORT: ("Report", "One web page with the inputs, the methods, the errors, and before and after"),
}


class HandOffChoices(QWidget):
    def __init__(self, in_view: Callable[[], Crop]) -> None:
        super().__init__()
        self._in_view, self._crop = in_view, HandOff().crop
        self.forms = {form: controls.tick(*words) for form, words in _FORMS.items()}
        self.false_colour = controls.tick(
            "Add false colour", "Infrared and reflected-ultraviolet false colour, uncalibrated"
        )
        self.resolution = controls.choice(
            Resolution, "The finest layer's keeps all its detail, and enlarges the others"
        )
        self.crop_button = controls.toggle(
            "Crop to the view", "Hand on only what is in view now; press again for the whole", self._cropped
        )
        self._area = controls.Note()
        ticks = list(self.forms.values())
        controls.column(
            controls.row(*ticks[:2]),
            controls.row(*ticks[2:]),
            self.false_colour,
            controls.row("Resolution of", self.resolution),
            controls.row(self.crop_button, self._area),
            into=self,
        )
        self.use(HandOff())

    @property
    def chosen(self) -> HandOff:
        forms = frozenset(form for form, tick in self.forms.items() if tick.isChecked())
        return HandOff(
            forms, Resolution(self.resolution.currentText()), self._crop, self.false_colour.isChecked()
        )

    def use(self, choices: HandOff) -> None:
        for form, tick in self.forms.items():
            tick.setChecked(form in choices.forms)
        self.false_colour.setChecked(choices.false_colour)
        self.resolution.setCurrentText(choices.resolution)
        self._show(choices.crop)

    def _cropped(self, on: bool) -> None:
        self._show(self._in_view() if on else None)

    def _show(self, crop: Crop) -> None:
        self._crop = crop
        self.crop_button.blockSignals(True)
        self.crop_button.setChecked(crop is not None)
        self.crop_button.blockSignals(False)
        self._area.say(f"{crop[2] - crop[0]} x {crop[3] - crop[1]} px" if crop else "the whole reference")
