"""Choose the model of an alignment, and what finds its pose."""

from dataclasses import replace
from typing import Any

from qtpy.QtWidgets import QDoubleSpinBox, QWidget

from napari_paintreg.descriptors.interface import Kind
from napari_paintreg.geometry.transform import Model
from napari_paintreg.registration.cascade import AUTO, STRUCTURE
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.widgets.common import controls, dialogs
from napari_paintreg.widgets.session import Session

_METHODS: dict[str, str] = {"automatic": AUTO, "structure": STRUCTURE} | {kind.label: kind for kind in Kind}
_METHOD_TIP = "Automatic tries the structure search, then SuperPoint, then MFD on crack masks"
_MODEL_TIP = (
    "Similarity: turn and scale. Affine: also stretch. Homography: also perspective.\n"
    "Flexible: also lens distortion and warping, as far as the matches support it."
)


class MethodChoice(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.model = controls.choice(
            reversed(Model), _MODEL_TIP, lambda: self._set(model=self.model.currentText())
        )
        self.method = controls.choice(_METHODS, _METHOD_TIP, self._method_chosen)
        self.on_cracks = controls.tick(
            "On cracks",
            "Describe the crack masks, not the images",
            lambda: self._tune(on_cracks=self.on_cracks.isChecked()),
        )
        self.patch = QDoubleSpinBox(
            maximum=5000, decimals=1, specialValueText="automatic", keyboardTracking=False
        )
        self.patch.setToolTip(
            "The side of a descriptor's patch. Compare descriptors, under Matches, finds the best."
        )
        self.patch.valueChanged.connect(
            lambda size: self._tune(patch_px=size / (session.project.mm_per_px or 1) or None)
        )
        self.weights_button = controls.button(
            "", "Use another file of weights than our own, or ours again", self._choose_weights
        )
        self._settings = controls.row("Patch", self.patch, self.on_cracks)
        rows = controls.row("Model", self.model), controls.row("Method", self.method)
        controls.column(*rows, self._settings, self.weights_button, into=self)

    @property
    def _matcher(self) -> Matcher | None:
        method = self._session.project.method
        return (
            None
            if method in (AUTO, STRUCTURE)
            else method
            if isinstance(method, Matcher)
            else Matcher(Kind(method))
        )

    def refresh(self) -> None:
        project, matcher = self._session.project, self._matcher
        self.model.setCurrentText(project.model)
        self.method.setCurrentIndex(
            list(_METHODS.values()).index(matcher.kind if matcher else str(project.method))
        )
        self._settings.setVisible(matcher is not None)
        self.weights_button.setVisible(bool(matcher and matcher.kind is Kind.SUPERPOINT))
        if matcher:
            self.weights_button.setText(
                controls.literal(matcher.weights.name) if matcher.weights else "Other weights…"
            )
            controls.put(self.on_cracks, matcher.on_cracks)
            self.patch.setSuffix(" mm" if project.mm_per_px else " px")
            controls.put(self.patch, (matcher.patch_px or 0) * (project.mm_per_px or 1))

    def _set(self, **changes: Any) -> None:
        self._session.edit(replace(self._session.project, **changes), "an option of aligning")
        if self._session.project.aligned:
            self._session.jobs.say("Align again to use this.")

    def _method_chosen(self) -> None:
        method = _METHODS[self.method.currentText()]
        self._set(method=Matcher(method) if isinstance(method, Kind) else method)

    def _tune(self, **changes: Any) -> None:
        if matcher := self._matcher:
            self._set(method=replace(matcher, **changes))

    def _choose_weights(self) -> None:
        other = self._matcher and self._matcher.weights
        self._tune(
            weights=None if other else dialogs.ask_to_open("SuperPoint's weights", self._session.folder, "")
        )
