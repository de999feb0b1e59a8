"""The Bands panel: browse a stack, make a composite of three bands, and click for a spectrum."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Points
from qtpy.QtWidgets import QLabel

from napari_paintreg.condition.marks import Kind, Mark
from napari_paintreg.geometry.transform import inside
from napari_paintreg.images.channels import holds_data, with_alpha
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import converted
from napari_paintreg.progress import Progress
from napari_paintreg.project.marking import add_mark
from napari_paintreg.project.model import Entry
from napari_paintreg.steps.stack import BandsStep
from napari_paintreg.viewing.layers import Aligned
from napari_paintreg.viewing.stack_pictures import bands_image, spectra_picture
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.panel import Panel
from napari_paintreg.widgets.viewer.coordinates import swapped
from napari_paintreg.widgets.viewer.live_layer import Picture, held
from napari_paintreg.widgets.viewer.stage import Stage

CHART = 325, 210  # px
_EMPTY = "Open a stack: a TIFF of many pages, the header of an ENVI cube, or the files of one scan."


class BandsPanel(Panel):
    sets_contrast = True

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        session = self.session
        self._spot: tuple[Image, np.ndarray] | None = None
        self._listed: object = None
        self.choice = self.image_choice("The stack to browse")
        self.open_button = controls.button(
            "Open the files of one scan…", "Each file becomes a band", session.files.ask_for_scan
        )
        self.bands = [
            controls.choice([], tip, session.refresh_soon)
            for tip in ("The band, or the red one", "The green band", "The blue band")
        ]
        self.slider = controls.slider(0, 1, 0, "Move through the bands", self._slid)
        self.composite = controls.tick(
            "Composite of three",
            "As red, green and blue, each stretched to its own range",
            session.refresh_soon,
        )
        self.keep_button = controls.main_button(
            "Keep as a layer", "To compare, tone and export what is shown", self._keep
        )
        self.chart = QLabel()
        self.pin_button = controls.button(
            "Keep this spectrum", "It becomes a note on the condition map, and is exported", self._pin
        )
        self.on_reference = controls.tick(
            "Export all bands on the reference's grid",
            "That can be very large. Otherwise the reference is laid on the stack's grid.",
            self._export_chosen,
        )
        self._others = controls.column(
            controls.row("Green", self.bands[1]), controls.row("Blue", self.bands[2])
        )
        self._browsing = controls.column(
            controls.row("Stack", self.choice),
            self.slider,
            controls.row("Band", self.bands[0]),
            self._others,
            self.composite,
            self.keep_button,
        )
        self.lay_out(
            self._browsing, self.note, self.chart, self.pin_button, self.on_reference, self.open_button
        )

    @property
    def entry(self) -> Entry | None:
        """The chosen stack, or else the last."""
        chosen = [self.project[name] for name in [self.session.chosen] if name]
        return next((one for one in (*chosen, *self.project.entries[::-1]) if one.image.bands), None)

    @property
    def shown(self) -> tuple[str, ...]:
        return tuple(box.currentText() for box in self.bands[: 3 if self.composite.isChecked() else 1])

    @property
    def spot(self) -> np.ndarray | None:
        """The (x, y) that was last clicked on this stack."""
        return (
            self._spot[1]
            if self._spot and self.entry and self._spot[0].pixels is self.entry.image.pixels
            else None
        )

    def refresh(self) -> None:
        entry, spot, chart = self.entry, self.spot, None
        if entry and (stack := entry.image.bands):
            self.offer_images(
                self.choice,
                entry.name,
                lambda name: bool(self.project[name].image.bands) and not self.project.step(name),
            )
            if stack is not self._listed:
                self._listed = stack
                for number, box in enumerate(self.bands):
                    controls.offer(box, stack.names, stack.names[number * (len(stack.names) - 1) // 2])
            self.slider.blockSignals(True)
            self.slider.setMaximum(len(stack.names) - 1)
            controls.put(self.slider, self.bands[0].currentIndex())
            self.note.say(
                f"{len(stack.names)} bands. Click the picture for a spectrum."
                if spot is None
                else f"At {spot[0]:.0f}, {spot[1]:.0f}:"
            )
            if spot is not None:
                chart = self.session.computed(
                    "spectrum",
                    (stack, spot.tolist()),
                    lambda _: spectra_picture(stack, {"": stack.spectrum(*spot)}, CHART),
                    stale=True,
                )
        else:
            self.note.say(_EMPTY)
        if chart is not None:
            self.chart.setPixmap(controls.pixmap(chart))
        for part, visible in (
            (self._browsing, entry),
            (self.on_reference, entry),
            (self._others, self.composite.isChecked()),
            (self.chart, chart is not None),
            (self.pin_button, chart is not None),
        ):
            part.setVisible(bool(visible))
        controls.put(self.on_reference, self.project.hand_off.stacks_on_reference)

    def draw(self, stage: Stage) -> None:
        if (entry := self.entry) is None:
            return stage.chosen()
        scan, bands = entry.image, self.shown

        def work(progress: Progress) -> Picture:
            layer = Aligned(bands_image(scan, bands))

            def on_screen(block: np.ndarray) -> np.ndarray:
                return with_alpha(layer.displayed(block), holds_data(block))

            return held(
                lambda step: converted(layer.image.pyramid.level(step.bit_length() - 1), on_screen), progress
            )

        stage.use_grid(entry.name)
        if picture := self.session.computed(
            ("bands", id(scan.pixels)), (scan.bands, bands), work, stale=True
        ):
            stage.picture("band", picture, picture, contrast_limits=(0, 255))
        if (spot := self.spot) is not None:
            stage.marks(
                "spectrum",
                spot.tolist(),
                lambda: Points(
                    swapped([spot]), symbol="cross", face_color="yellow", canvas_size_limits=(14, 14)
                ),
            )
        return None

    def clicked(self, point: np.ndarray) -> None:
        if (entry := self.entry) and inside(point, entry.image.shape, 0.01):
            self._spot = entry.image, point
            self.session.refresh_soon()

    def _slid(self, index: int) -> None:
        self.bands[0].setCurrentIndex(index)
        self.session.refresh_soon()

    def _keep(self) -> None:
        if entry := self.entry:
            self.session.set_step(step := BandsStep(entry.name, self.shown), "keeping bands as a layer")
            self.session.choose(step.name)
            self.jobs.say(f"Kept as {step.name}.", controls.GOOD)

    def _pin(self) -> None:
        if (entry := self.entry) and (spot := self.spot) is not None:
            project = add_mark(
                self.project, Mark(Kind.NOTE, entry.name, spot[None], text=f"Spectrum of {entry.name}")
            )
            self.session.edit(project, "keeping a spectrum")
            self.jobs.say(f"Kept as note {project.condition.marks[-1].label}.", controls.GOOD)

    def _export_chosen(self) -> None:
        choices = replace(self.project.hand_off, stacks_on_reference=self.on_reference.isChecked())
        self.session.edit(replace(self.project, hand_off=choices), "what to export")
