"""The Align panel: lays out the controls, and passes what the user does to `AlignWork`."""

from pathlib import Path
from typing import Any

from napari.layers import Image as ImageLayer
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QSlider, QWidget

from napari_paintreg.geometry.transform import Model
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.registration.result import Alignment
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.align_layers import AlignedLayers, MaskLayers
from napari_paintreg.widgets.align_work import AlignWork, Results
from napari_paintreg.widgets.coordinates import fit_view, keep_in_view
from napari_paintreg.widgets.internals import kept_panel
from napari_paintreg.widgets.jobs import JobBar
from napari_paintreg.widgets.landmark_picker import LandmarkPicker
from napari_paintreg.widgets.layer_choices import VERDICT_COLOURS, LayerChoices
from napari_paintreg.widgets.layers import bring_to_top, is_picture, show_only, shown
from napari_paintreg.widgets.method_choice import MethodChoice
from napari_paintreg.widgets.panel import Panel
from napari_paintreg.widgets.region_tools import RegionTools
from napari_paintreg.widgets.scale_control import ScaleControl

_EMPTY = "Open two or more images of one painting: drop them on the window, or try File > Open Sample."
_MODEL_TIP = (
    "Similarity: turn and scale. Affine: also stretch. Homography: also perspective.\n"
    "Flexible: also lens distortion and warping, as far as the matches support it."
)


def align_panel() -> QWidget:
    return kept_panel(AlignPanel)


class AlignPanel(Panel):
    changed = Signal()  # the choices or the results

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = viewer
        self.masks, self.aligned = MaskLayers(viewer), AlignedLayers(viewer)
        self.work = AlignWork(self.masks.polygons)
        self.choices, self.jobs, self.scale = LayerChoices(viewer), JobBar(), ScaleControl(viewer)
        self.align_button = controls.button("Align automatically", "Align every ticked layer", self._align)
        self.pick_button = controls.toggle("Place landmarks", "Align the selected layer by hand", self._pick)
        self.refine_button = controls.button(
            "Refine", "Carry on automatically from the landmarks", self._refine
        )
        self.picker = LandmarkPicker(viewer, self.work, self.refine_button, self.jobs)
        self.regions = RegionTools(viewer, self.work, self.jobs)
        self.verdict, self.legend = controls.Note(), controls.Note()
        self.blend = QSlider(
            Qt.Horizontal, maximum=100, value=50, toolTip="Fade from the reference to the aligned layer"
        )
        self.blend.valueChanged.connect(self._show)
        self.errors = controls.tick(
            "Error map", "Show local error, and where nothing was measured", self._show
        )
        self.forget_button = controls.button(
            "Forget", "Drop this layer's alignment; its landmarks stay", self._forget
        )
        self.model = controls.choice(reversed(Model), _MODEL_TIP, self._model_chosen)
        tip = "Draw rectangles over rulers, charts and labels, to keep them out of the matching"
        self.mask_buttons = (
            controls.button("on reference", tip, lambda: self._mask(self.work.reference)),
            controls.button("on layer", tip, lambda: self._mask(self.choices.current)),
        )
        self.export_button = controls.button(
            "Export…", "Save each ticked, aligned layer with its record", self._export
        )
        self.method = MethodChoice(
            lambda: shown(self.work.reference).mm_per_px if self.work.reference else None
        )
        self._options = controls.column(
            self.scale,
            controls.row("Mask", *self.mask_buttons),
            controls.folded("Options", controls.row("Model", self.model), self.method),
        )
        self._looking = controls.row("Blend", self.blend, self.errors, self.forget_button)
        body = controls.scrolling(
            self.choices,
            controls.row(self.align_button, self.pick_button),
            self.picker,
            self.verdict,
            self._looking,
            self.legend,
            self.regions,
            self._options,
        )
        controls.column(body, self.jobs, self.export_button, into=self)

        self.choices.changed.connect(self._choices_changed)
        self.choices.selected.connect(self._selected)
        self.choices.reference.activated.connect(self._reference_picked)
        self.picker.edited.connect(self._landmarks_edited)
        self.regions.revised.connect(self.results_changed)
        self.regions.picking.connect(self._region_tool)
        self.scale.measuring.connect(lambda: self._show_alone(self.work.reference))
        self.jobs.changed.connect(self._refresh)
        self.scale.changed.connect(self.results_changed)
        self.scale.changed.connect(self.method.refresh)
        viewer.layers.events.removed.connect(self._layer_removed)
        self._choices_changed()

    def show_results(self, results: dict[str, Alignment]) -> None:
        """Show alignments that were made elsewhere, by the name of their layer."""
        self.work.take(
            self.work.reference, {self.viewer.layers[name]: result for name, result in results.items()}
        )
        self.results_changed()

    def restore(self, model: Model, method: Matcher | str) -> None:
        self.work.model = model
        self.model.setCurrentText(model)
        self.method.use(method)

    def uses(self, layer: ImageLayer) -> bool:
        return is_picture(layer) and bool(
            self.work.uses(layer) or self.masks.polygons(layer) or shown(layer).mm_per_px
        )

    def entered(self) -> None:
        if self.work.results:
            self._show()
            keep_in_view(self.viewer, self.work.reference)

    def left(self) -> None:
        self.pick_button.setChecked(False)
        self.scale.stop_measuring()
        self.masks.hide()
        self.regions.put_down()
        self.regions.outline(False)

    def _align(self) -> None:
        self.pick_button.setChecked(False)
        self._start(self.choices.ticked, by_hand=False)

    def _refine(self) -> None:
        self._start([self.choices.current], by_hand=True)

    def _start(self, layers: list[ImageLayer], *, by_hand: bool) -> None:
        self.regions.put_down()
        reference, self.choices.reference.settled = self.work.reference, True
        self.work.method = self.method.chosen

        def done(results: Results) -> None:
            present = {layer: result for layer, result in results.items() if layer in self.viewer.layers}
            if spared := self.work.take(reference, present):
                names = ", ".join(layer.name for layer in spared)
                self.jobs.note.say(
                    f"No match was found for {names}; the earlier alignment stays.", controls.CAUTION
                )
            if self.choices.current not in present and (
                listed := [one for one in present if one in self.choices.layers]
            ):
                self.choices.select(listed[0])
            self.results_changed()
            if not by_hand and reference in self.viewer.layers:
                fit_view(self.viewer, reference)

        self.jobs.run(self.work.aligning(layers, by_hand=by_hand), done)

    def _pick(self, on: bool) -> None:
        self.picker.stop()
        self._options.setVisible(not on)
        reference, moving = self.work.reference, self.choices.current

        def start(pair: Pair) -> None:
            if self.pick_button.isChecked() and (reference, moving) == (
                self.work.reference,
                self.choices.current,
            ):
                self.picker.start(reference, moving, pair)
                self._show()

        if on:
            self.regions.put_down()
            self.choices.reference.settled = True
            self.scale.stop_measuring()
            self.jobs.run(self.picker.prepare(reference, moving), start)

    def _region_tool(self, taken: bool) -> None:
        picking = taken and self.regions.correct_button.isChecked()
        for part in (self.choices, self._options):
            part.setVisible(not picking)
        if taken:
            self.pick_button.setChecked(False)
            self.scale.stop_measuring()
            self._show()

    def _landmarks_edited(self) -> None:
        shown_before = self.aligned.of(self.choices.current)
        self.work.follow_landmarks(self.choices.current)
        self.aligned.update(self.work.reference, self.work.results)
        if self.aligned.of(self.choices.current) is not shown_before or self.errors.isChecked():
            self._show()
        self._refresh()

    def _model_chosen(self) -> None:
        self.work.model = Model(self.model.currentText())
        if self.work.results:
            self.jobs.note.say("Align again to use this model.")

    def _mask(self, layer: ImageLayer) -> None:
        self._show_alone(layer)
        self.masks.draw_on(layer)
        fit_view(self.viewer, layer)
        self.jobs.note.say("Drag over whatever is not the painting, then align.")

    def _show_alone(self, layer: ImageLayer) -> None:
        self.pick_button.setChecked(False)
        self.masks.hide()
        self.regions.put_down()
        self.regions.outline(False)
        show_only(self.viewer, layer)

    def _export(self) -> None:
        layers = [layer for layer in self.choices.ticked if self.work.accepted(layer)]

        def done(paths: list[Path]) -> None:
            names = ", ".join(path.name for path in paths if path.suffix == ".tif")
            self.jobs.note.say(f"Saved {names} in {paths[0].parent}.", controls.GOOD)

        if folder := controls.ask_folder(self, "Folder for the aligned images"):
            self.jobs.run_with_consent(
                self.work.exporting(layers, folder, self.choices.reference.layers), done
            )

    def _choices_changed(self) -> None:
        self.work.reference = self.choices.reference.layer
        self.scale.use(self.work.reference)
        for layer in self.choices.reference.layers:
            layer.events.data.connect(self._data_replaced)
        if [marks.image for marks in self.picker.marks] not in (
            [],
            [self.work.reference, self.choices.current],
        ):
            self.pick_button.setChecked(False)
        self._prune()

    def _reference_picked(self) -> None:
        reference = self.work.reference
        self._show() if self.work.results else self._show_alone(reference)
        keep_in_view(self.viewer, reference)
        elsewhere = not self.work.results and any(map(self.work.all_of, self.choices.reference.layers))
        self.jobs.note.say(
            "Align to this reference. The earlier alignments come back with theirs." * elsewhere
        )

    def _selected(self) -> None:
        if self.picker.marks and self.picker.marks[1].image is not self.choices.current:
            if self.jobs.busy:
                self.pick_button.setChecked(False)
            else:
                self._pick(True)
        self.results_changed()

    def _data_replaced(self, event: Any) -> None:
        self.pick_button.setChecked(False)
        self.work.forget(event.source)
        self.results_changed()

    def _layer_removed(self, event: Any) -> None:
        if any(event.value is marks.layer for marks in self.picker.marks):
            self.pick_button.setChecked(False)
        if any(event.value in (marks.layer, marks.image) for marks in self.regions.picker.marks):
            self.regions.put_down()
        if is_picture(event.value):
            self.work.forget(event.value)
            self._prune()

    def _forget(self) -> None:
        self.work.drop(self.choices.current)
        self.results_changed()

    def _prune(self) -> None:
        """Take away what no longer has a result behind it, and leave the rest of the view as it is."""
        self.aligned.update(self.work.reference, self.work.results)
        if not self.aligned.maps(self.work.results.get(self.choices.current)):
            self.errors.setChecked(False)
        self._refresh()

    def results_changed(self) -> None:
        self.aligned.update(self.work.reference, self.work.results)
        if self.in_front:
            self._show()
        self._refresh()
        self.picker.refresh()

    def _show(self) -> None:
        """The reference, with the selected layer's result over it; before there is one, that layer itself."""
        reference, moving = self.work.reference, self.choices.current
        overlay = self.aligned.of(moving)
        mapped = self.work.results[moving] if overlay and self.errors.isChecked() else None
        maps = self.aligned.error_layers(reference, mapped)
        self.masks.hide()
        if overlay:
            overlay.visible = True
        show_only(
            self.viewer,
            reference if overlay or self.picker.marks or moving is None else moving,
            overlay,
            *maps,
        )
        if overlay:
            overlay.opacity = self.blend.value() / 100
            if overlay not in (layers := self.viewer.layers) or layers.index(overlay) < layers.index(
                reference
            ):
                bring_to_top(self.viewer, overlay)
        self.regions.refresh(moving)
        self.regions.outline(overlay is not None)
        for marks in (self.picker.marks or self.regions.picker.marks)[:1]:
            marks.activate()
        self.legend.say(
            f"Blue: exact. Red: {mapped.error_scale:.2g} px or more. Purple: not measured." if mapped else ""
        )

    def _refresh(self) -> None:
        work, moving, idle = self.work, self.choices.current, not self.jobs.busy
        self.choices.show_verdicts({layer: result.verdict for layer, result in work.results.items()})
        if moving is None:
            self.verdict.say(_EMPTY)
        elif problem := work.problem(moving):
            self.verdict.say(problem, controls.BAD)
        elif result := work.results.get(moving):
            self.verdict.say(
                result.describe(shown(work.reference).mm_per_px), VERDICT_COLOURS[result.verdict]
            )
        else:
            self.verdict.say("")
        self.regions.refresh(moving)
        self._looking.setVisible(work.accepted(moving))
        self.align_button.setEnabled(idle and bool(self.choices.ticked))
        self.pick_button.setEnabled(idle and moving is not None)
        self.refine_button.setEnabled(
            idle and not work.problem(moving) and work.landmarks(moving) is not None
        )
        self.export_button.setEnabled(idle and any(map(work.accepted, self.choices.ticked)))
        self._options.setEnabled(moving is not None)
        self.changed.emit()
