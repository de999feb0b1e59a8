"""The Mosaic panel: join tiles, see how well they join, and place one by hand."""

from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Image as ImageLayer
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QTableWidgetItem, QWidget

from napari_paintreg.casebook.mosaics import mosaic_outputs, save_mosaic
from napari_paintreg.casebook.outputs import check_outputs
from napari_paintreg.casebook.project import Tiles
from napari_paintreg.errors import LandmarkError, UsageError
from napari_paintreg.geometry.transform import Model
from napari_paintreg.images.image import Image
from napari_paintreg.images.usable_area import UsableArea, find_usable_area
from napari_paintreg.mosaic.assembly import named_apart
from napari_paintreg.mosaic.result import Mosaic
from napari_paintreg.progress import Progress
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.verdict import Verdict
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.align_panel import AlignPanel
from napari_paintreg.widgets.align_work import AlignWork
from napari_paintreg.widgets.area_editor import AreaEditor
from napari_paintreg.widgets.coordinates import fit_view, keep_in_view, look_at
from napari_paintreg.widgets.history import History
from napari_paintreg.widgets.internals import kept_panel, panels_of
from napari_paintreg.widgets.jobs import JobBar
from napari_paintreg.widgets.landmark_picker import LandmarkPicker
from napari_paintreg.widgets.layer_choices import VERDICT_COLOURS
from napari_paintreg.widgets.layers import discard, image_of, make_layer, show_only, shown
from napari_paintreg.widgets.mosaic_marks import MosaicMarks
from napari_paintreg.widgets.mosaic_work import MosaicWork
from napari_paintreg.widgets.panel import Panel

LOOK_PX = 420  # on the screen, of a tile when one goes to it
_EMPTY = "Press Add files and choose all the frames or plates, in any order. They need to overlap by a tenth."
_AREA = (
    "What lies outside the green outline, or inside a red shape, is used only where no other tile shows the "
    "painting. Correct them, then press Join."
)


def mosaic_panel() -> QWidget:
    return kept_panel(MosaicPanel)


class MosaicPanel(Panel):
    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.jobs, self.note, self.work = viewer, JobBar(), controls.Note(), MosaicWork()
        self._align = kept_panel(AlignPanel, viewer)
        self.layer: ImageLayer | None = None
        self.marks: MosaicMarks | None = None
        self._picks = AlignWork(lambda _: ())
        self._picks.model = Model.SIMILARITY
        self._draft: tuple[object, ImageLayer | None] = None, None
        self._placing: tuple[int, ImageLayer] | None = None

        self.add_button = controls.button("Add files…", "Choose the tiles", self._add_files)
        self.layers_button = controls.button(
            "Add layers", "Take the layers selected on the left as tiles", self._add_layers
        )
        self.new_button = controls.button(
            "New", "Keep this mosaic as a layer, and start another", self.start_afresh
        )
        self.remove_button = controls.button("Remove", "Take the selected tile off the list", self._remove)
        tip = "Each tile, with the mean gap along its worst join. Click one to go to it."
        self.table = controls.table(["Tile", "Gap", "Verdict"], tip, 160, self._go_to)
        self.anchor = controls.tick(
            "", "Give the mosaic the shape of the reference chosen in the Align panel"
        )
        self.balance = controls.tick(
            "Balance exposure",
            "Even out exposure and vignetting; untick to keep the grey levels",
            checked=True,
        )
        self.join_button = controls.button(
            "Join", "Find where each tile lies, and make the mosaic", self.join
        )
        self.pick_button = controls.toggle(
            "Place by hand", "Place or correct the selected tile with landmarks", self._pick
        )
        self.undo_button = controls.button("Undo", "Take back the last placing by hand", self._undo)
        self.place_button = controls.button(
            "Place", "Join again, with the tile where the landmarks put it", self._place
        )
        self.picker = LandmarkPicker(viewer, self._picks, self.place_button, self.jobs)
        self.area_editor: AreaEditor | None = None
        self.area_button = controls.toggle(
            "Usable area", "See and correct which part of the selected tile is picture", self._edit_area
        )
        self.area_tools = {
            name: controls.button(name, tip, partial(self._use_area_tool, mode))
            for name, mode, tip in (
                ("Corners", "direct", "Drag the corners of the green outline"),
                ("Leave out", "add_rectangle", "Draw around a label"),
                ("Select", "select", "Move a shape; the Delete key removes it"),
            )
        }
        self.reset_button = controls.button("Reset", "Go back to the area that was found", self._reset_area)
        self._area_row = controls.row(*self.area_tools.values(), self.reset_button)
        self.outlines = controls.tick(
            "Outlines and gaps", "Show the tiles, and each join's gap in px", self._mark, True
        )
        self.export_button = controls.button(
            "Export…", "Save the mosaic, the map of its sources and the records", self._export
        )
        self._choosing = controls.column(
            controls.row(self.add_button, self.layers_button, self.remove_button, self.new_button),
            self.table,
            self.anchor,
            self.balance,
        )
        body = controls.scrolling(
            self._choosing,
            controls.row(self.join_button, self.pick_button, self.area_button, self.undo_button),
            self._area_row,
            self.picker,
            self.note,
            self.outlines,
        )
        controls.column(body, self.jobs, self.export_button, into=self)
        self.jobs.changed.connect(self._refresh)
        self.picker.edited.connect(self._refresh)
        self._align.changed.connect(self._refresh)
        self.anchor.toggled.connect(self._refresh)
        viewer.layers.events.removed.connect(self._layer_removed)
        self.list_tiles()

    @property
    def photograph(self) -> Image | None:
        """What the mosaic is anchored to, else the Align panel's reference, unless that is a tile or the mosaic."""
        layer = self._align.work.reference
        if self.work.anchor and self.anchor.isChecked():
            return self.work.anchor
        if (
            layer is None
            or layer is self.layer
            or any(image_of(layer).pixels is tile.pixels for tile in self.work.tiles)
        ):
            return None
        return image_of(layer)

    def _layer_of(self, image: Image | None) -> ImageLayer | None:
        layers = self._align.choices.reference.layers
        return next((layer for layer in layers if image and image_of(layer).pixels is image.pixels), None)

    def entered(self) -> None:
        if self.layer is not None:
            show_only(self.viewer, self.layer)
            keep_in_view(self.viewer, self.layer)
        self._mark()

    def left(self) -> None:
        self.area_button.setChecked(False)
        self.pick_button.setChecked(False)
        self._mark()

    def _add_files(self) -> None:
        if paths := controls.ask_images(self, "Choose the tiles"):
            self.jobs.run(self.work.reading(paths), self._add)

    def _add_layers(self) -> None:
        chosen = [
            image_of(layer)
            for layer in self._align.choices.reference.layers
            if layer in self.viewer.layers.selection and layer is not self.layer
        ]
        self.jobs.note.say(
            "" if chosen else "Select the tiles in the list of layers first.", controls.CAUTION
        )
        self._add(
            [image for image in chosen if all(image.pixels is not tile.pixels for tile in self.work.tiles)]
        )

    def _add(self, tiles: list[Image]) -> None:
        if tiles:
            self.work.tiles = list(named_apart([*self.work.tiles, *tiles]))
            self.work.mosaic = None
            self.list_tiles()

    def _remove(self) -> None:
        self.work.remove(self.table.currentRow())
        self.list_tiles()

    def _edit_area(self, on: bool) -> None:
        editor, self.area_editor = self.area_editor, None
        if editor:
            try:
                if area := editor.corrected():
                    self.work.set_area(editor.number, area)
                    self.list_tiles()
            except UsageError as error:
                self.jobs.note.say(str(error), controls.BAD)
            editor.close()
            if self.in_front:
                self.entered()
        if on:
            self.pick_button.setChecked(False)
            number = self.table.currentRow()
            tile, own = self.work.tiles[number], self.work.areas.get(number)

            def start(area: UsableArea) -> None:
                if self.area_button.isChecked() and not self.area_editor:
                    self.area_editor = AreaEditor(self.viewer, number, tile, area)
                    self._mark()

            self.jobs.run(lambda progress: own or find_usable_area(tile, progress), start)
        self._refresh()

    def _use_area_tool(self, mode: str) -> None:
        if self.area_editor:
            self.area_editor.use(mode)

    def _reset_area(self) -> None:
        editor, self.area_editor = self.area_editor, None
        if editor:
            editor.close()
            self.work.set_area(editor.number, None)
            self.list_tiles()
            self._edit_area(True)

    def join(self) -> None:
        self.area_button.setChecked(False)
        self.pick_button.setChecked(False)
        reference = self.photograph if self.anchor.isChecked() else None
        self.jobs.run(self.work.joining(reference, self.balance.isChecked()), self.show_mosaic)

    def show_mosaic(self, mosaic: Mosaic) -> None:
        """Its layer takes the place of the last one, unless other panels have worked on that."""
        earlier, self.layer = self.layer, None
        self._close_marks()
        if earlier is not None and not any(panel.uses(earlier) for panel in panels_of(self.viewer)):
            discard(self.viewer, earlier)
        layer = make_layer(mosaic.image)
        layer.name = layer.name if earlier is None else earlier.name
        shown(layer).mosaic = mosaic
        self.viewer.add_layer(layer)
        if (photograph := self._layer_of(mosaic.reference)) is not None and mosaic.on_reference:
            self._align.work.take(photograph, {layer: mosaic.on_reference})
            self._align.results_changed()
        self._adopt(layer, mosaic)
        if earlier in self.viewer.layers:
            self.jobs.note.say(
                f"The new mosaic is {layer.name}. The earlier one stays, with the work done on it.",
                controls.CAUTION,
            )

    def restore(self, tiles: Tiles, layers: list[ImageLayer]) -> None:
        """Go on with these tiles, and with their mosaic if it is among the layers."""
        self.work.tiles, self.work.history = list(tiles.images), History(dict(tiles.placements))
        self.work.areas = dict(tiles.areas)
        for layer in layers:
            mosaic = shown(layer).mosaic
            if (
                mosaic
                and self.layer is None
                and [id(one.pixels) for one in mosaic.tiles] == [id(one.pixels) for one in tiles.images]
            ):
                self.balance.setChecked(mosaic.balanced)
                self.anchor.setChecked(mosaic.reference is not None)
                self.work.anchor = mosaic.reference
                self._adopt(layer, mosaic)
        self.list_tiles()

    def start_afresh(self) -> None:
        """The last mosaic stays, as a layer."""
        self.area_button.setChecked(False)
        self.pick_button.setChecked(False)
        self._close_marks()
        self.work, self.layer = MosaicWork(), None
        self.list_tiles()

    def _adopt(self, layer: ImageLayer, mosaic: Mosaic) -> None:
        self.work.mosaic, self.layer = mosaic, layer
        self.marks = MosaicMarks(self.viewer, self.layer, mosaic)
        self.list_tiles()
        if mosaic.unplaced:
            self.table.selectRow(mosaic.unplaced[0])
        if self.in_front:
            fit_view(self.viewer, self.layer)
            self.entered()

    def _mark(self) -> None:
        if self.marks:
            self.marks.show(
                self.in_front and self.outlines.isChecked() and not (self._placing or self.area_editor),
                self.table.currentRow(),
            )

    def _close_marks(self) -> None:
        if marks := self.marks:
            self.marks = None
            marks.close()

    def _go_to(self, tile: int) -> None:
        if (mosaic := self.work.mosaic) and self.layer is not None and tile in mosaic.transforms:
            look_at(
                self.viewer,
                self.layer,
                mosaic.outline(tile).mean(axis=0),
                LOOK_PX / max(mosaic.tiles[tile].shape),
            )
        self._mark()
        self._refresh()

    def _pick(self, on: bool) -> None:
        self.picker.stop()
        self._placing = None
        self._choosing.setVisible(not on)
        if not on:
            return self.entered() if self.in_front else None
        assert self.work.mosaic is not None
        tile = self.table.currentRow()
        target = self._picks.reference = self._layer_of(self.work.mosaic.reference) or self.layer
        if self._draft[0] != (self.work.mosaic, tile, target):  # else the clicks made so far still hold
            self._draft = (self.work.mosaic, tile, target), make_layer(self.work.tiles[tile])
            self._picks.book.history = History(())
        moving = self._draft[1]

        def start(pair: Pair) -> None:
            if self.pick_button.isChecked() and target in self.viewer.layers:
                self._placing = tile, moving
                self._mark()
                show_only(self.viewer, target)
                self.picker.start(target, moving, pair)

        return self.jobs.run(self.picker.prepare(target, moving), start)

    def _place(self) -> None:
        assert self._placing is not None
        tile, moving = self._placing
        try:
            target = self._picks.reference
            self.work.place(tile, self._picks.book.pairs(target, moving)[1], target is not self.layer)
        except LandmarkError as error:
            return self.jobs.note.say(str(error), controls.BAD)
        return self.join()

    def _undo(self) -> None:
        self.work.history.undo()
        self.join()

    def _export(self) -> None:
        mosaic, originals = (
            self.work.mosaic,
            [image_of(layer).path for layer in self._align.choices.reference.layers],
        )
        if mosaic and (folder := controls.ask_folder(self, "Folder for the mosaic")):

            def export(replace: bool, progress: Progress) -> Path:
                check_outputs(mosaic_outputs(folder, mosaic.tiles), originals)
                return save_mosaic(mosaic, folder, replace=replace, progress=progress)[0]

            self.jobs.run_with_consent(
                export, lambda path: self.jobs.note.say(f"Saved {path}.", controls.GOOD)
            )

    def _layer_removed(self, event: Any) -> None:
        if any(event.value in (marks.layer, marks.image) for marks in self.picker.marks):
            self.pick_button.setChecked(False)
        if self.area_editor and event.value in (self.area_editor.tile, self.area_editor.shapes):
            self.area_button.setChecked(False)
        if event.value is self.layer:
            self.layer = self.work.mosaic = None
            self._close_marks()
            self.list_tiles()

    def list_tiles(self) -> None:
        mosaic, row = self.work.mosaic, self.table.currentRow()
        gaps: dict[int, float] = {}
        for seam in sorted(mosaic.seams, key=lambda seam: seam.error_px) if mosaic else ():
            gaps[seam.first] = gaps[seam.second] = seam.error_px
        self.table.setRowCount(len(self.work.tiles))
        for number, tile in enumerate(self.work.tiles):
            verdict = mosaic.alignments[number].verdict if mosaic else None
            name = tile.name + " (by hand)" * (number in self.work.history.state or number in self.work.areas)
            texts = (
                name,
                f"{gaps[number]:.2f} px" if number in gaps else "",
                "not placed" if verdict is Verdict.REFUSED else verdict or "",
            )
            for column, text in enumerate(texts):
                self.table.setItem(number, column, QTableWidgetItem(text))
            self.table.item(number, 2).setForeground(QColor(VERDICT_COLOURS[verdict or Verdict.GOOD]))
        self.table.selectRow(max(0, min(row, len(self.work.tiles) - 1)))
        self._refresh()

    def _refresh(self) -> None:
        mosaic, tiles, idle, reference = (
            self.work.mosaic,
            self.work.tiles,
            not self.jobs.busy,
            self.photograph,
        )
        editing, outdated = self.area_button.isChecked(), mosaic and mosaic.hand_areas != self.work.areas
        self._area_row.setVisible(editing)
        if self._placing:
            self.note.say("")
        elif editing:
            self.note.say(_AREA)
        elif outdated:
            self.note.say("A usable area has changed. Press Join.", controls.CAUTION)
        elif mosaic:
            row = max(0, self.table.currentRow())
            advice = mosaic.alignments[row].advice
            worst = max((result.verdict for result in mosaic.alignments), key=list(Verdict).index)
            self.note.say(
                mosaic.describe() + f"\n{tiles[row].name}: {advice}" * bool(advice), VERDICT_COLOURS[worst]
            )
        else:
            self.note.say(f"{len(tiles)} tiles. Press Join." if tiles else _EMPTY)
        self.anchor.setText(
            f"Anchor to {reference.name.replace('&', '&&')}"
            if reference
            else "Anchor to a photograph (open one first)"
        )
        self.anchor.setEnabled(reference is not None)
        self._choosing.setEnabled(idle and not editing)
        self.area_button.setEnabled(idle and bool(tiles))
        for button in (self.remove_button, self.new_button):
            button.setEnabled(bool(tiles))
        self.join_button.setEnabled(idle and bool(tiles))
        self.undo_button.setEnabled(idle and bool(self.work.history.past))
        self.place_button.setEnabled(idle and bool(self._placing and self._picks.landmarks(self._placing[1])))
        for control in (self.pick_button, self.export_button):
            control.setEnabled(idle and mosaic is not None and not (editing or outdated))
        self.outlines.setVisible(self.marks is not None and not self._placing)
