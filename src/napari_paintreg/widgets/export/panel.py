"""The Export panel: one button for every form in which the work is handed on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_paintreg.export.delivery import run_project
from napari_paintreg.project.hand_off import Form, Resolution
from napari_paintreg.widgets.common import controls, dialogs
from napari_paintreg.widgets.common.panel import NO_IMAGE, Panel
from napari_paintreg.widgets.export.particulars import Figures, Particulars
from napari_paintreg.widgets.viewer.coordinates import visible_window
from napari_paintreg.widgets.viewer.stage import Stage

_FORMS = {
    Form.TIFF: ("TIFF layers", "One file for each layer, at full depth; they stack exactly"),
    Form.PSD: ("Photoshop file", "All layers in one 16-bit PSD, or PSB if it is large"),
    Form.REPORT: ("Report", "One web page to read or print: plates, figures, condition, methods and errors"),
    Form.WORD: ("Report for Word", "The same, to edit"),
    Form.VIEWER: (
        "Viewer to send",
        "Opens in any browser, with no network: deep zoom, the curtain and your notes",
    ),
    Form.IIIF: ("IIIF pyramids", "Tiled 8-bit TIFFs for an image server, as the layers are shown here"),
}
_WORTH_OPENING = ".html", ".docx", ".psd", ".psb", ".png", ".tif"


class ExportPanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._written: tuple[Path, list[Path]] | None = None
        self.forms = {form: controls.tick(*words, self._chosen) for form, words in _FORMS.items()}
        tip = "Mosaics, de-cradled X-rays, cracks and the like, each on its own grid and with its record"
        self.results = controls.tick("Each step's own files", tip, self._chosen)
        self.false_colour = controls.tick(
            "Add false colour", "Infrared and reflected-ultraviolet false colour, uncalibrated", self._chosen
        )
        self.resolution = controls.choice(
            Resolution, "The finest layer's keeps all its detail, and enlarges the others", self._chosen
        )
        self.crop_button = controls.toggle(
            "Crop to the view", "Hand on only what is in view now; press again for the whole", self._cropped
        )
        self._area, self.particulars, self.figures = (
            controls.Note(),
            Particulars(self.session),
            Figures(self.session),
        )
        self.export_button = controls.main_button(
            "Export…", "Choose a folder, and write all that is ticked", self._export
        )
        self.open_button = controls.button("Open", "Open the report, or else the first picture", self._open)
        self.folder_button = controls.button(
            "Show folder",
            "Show the files",
            lambda: dialogs.show_in_system(self._folder),
        )
        self._after = controls.row(self.open_button, self.folder_button)
        self.lay_out(
            self.note,
            controls.column(*self.forms.values(), self.results, title="Hand on"),
            controls.column(
                controls.row("Resolution of", self.resolution),
                controls.row(self.crop_button, self._area),
                self.false_colour,
                title="Layers",
            ),
            controls.folded("The report's particulars and text", self.particulars),
            self.figures,
            bottom=(self.export_button,),
        )
        self.layout().addWidget(self._after)
        self.session.workspace.replaced.connect(self._forget)

    @property
    def _folder(self) -> Path:
        return self._written[0] if self._written else self.session.folder

    def refresh(self) -> None:
        project, choices = self.project, self.project.hand_off
        self.particulars.refresh()
        self.figures.refresh()
        for form, tick in self.forms.items():
            controls.put(tick, form in choices.forms)
        for control, value in (
            (self.results, choices.results),
            (self.false_colour, choices.false_colour),
            (self.crop_button, bool(choices.crop)),
        ):
            controls.put(control, value)
        self.resolution.setCurrentText(choices.resolution)
        crop = choices.crop
        self._area.say(f"{crop[2] - crop[0]} x {crop[3] - crop[1]} px" if crop else "the whole reference")
        loose = [
            entry.name
            for entry in project.entries
            if entry.name != project.reference and not project.placed(entry.name)
        ]
        if not project.entries:
            self.note.say(NO_IMAGE)
        else:
            self.note.say(
                f"Not aligned, and so not among the layers: {', '.join(loose)}." * bool(loose),
                controls.CAUTION,
            )
        self.export_button.setEnabled(bool(project.entries) and not self.jobs.busy)
        self.crop_button.setEnabled(bool(project.entries))
        self._after.setVisible(self._written is not None)

    def draw(self, stage: Stage) -> None:
        """On the reference, to which the crop belongs."""
        if self.project.placed(chosen := self.session.chosen_version):
            stage.image(chosen or "")
        elif self.project.reference:
            stage.image(
                chosen
                if chosen and self.project[chosen].name == self.project.reference
                else self.project.reference
            )

    def _set(self, **changes: Any) -> None:
        self.session.edit(
            replace(self.project, hand_off=replace(self.project.hand_off, **changes)), "what to export"
        )

    def _chosen(self) -> None:
        self._set(
            forms=frozenset(form for form, tick in self.forms.items() if tick.isChecked()),
            resolution=self.resolution.currentText(),
            false_colour=self.false_colour.isChecked(),
            results=self.results.isChecked(),
        )

    def _cropped(self, on: bool) -> None:
        rows, columns = visible_window(self.session.viewer, self.session.stage.grid)
        left, top, right, bottom = map(int, (columns.start, rows.start, columns.stop, rows.stop))
        self._set(crop=(left, top, right, bottom) if on and left < right and top < bottom else None)

    def _forget(self) -> None:
        self._written = None

    def _export(self) -> None:
        workspace = self.session.workspace
        project, results = workspace.named, workspace.results

        def done(folder: Path, files: list[Path]) -> None:
            self._written = folder, files
            self.jobs.say(f"Saved {len(files)} files in {folder}.", controls.GOOD)

        if folder := dialogs.ask_folder("Folder for the outputs", self._folder):
            self._written = None
            self.jobs.run_with_consent(
                lambda replace, progress: run_project(
                    project, folder, replace=replace, results=results, progress=progress
                ),
                lambda files: done(folder, files),
            )

    def _open(self) -> None:
        assert self._written is not None
        folder, files = self._written
        dialogs.show_in_system(
            next(
                (
                    path
                    for suffix in _WORTH_OPENING
                    for path in sorted(files, key=lambda one: len(one.parts))
                    if path.suffix == suffix
                ),
                folder,
            )
        )
