"""The Mosaic panel: join tiles, see how well they join, and place one by hand."""

from dataclasses import replace
from typing import Any

from napari_paintreg.geometry.fitting import FEWEST_PAIRS
from napari_paintreg.geometry.transform import Model
from napari_paintreg.images.tile_loader import TileLoader
from napari_paintreg.mosaic.result import Mosaic
from napari_paintreg.progress import Progress, in_parallel, part
from napari_paintreg.project import tiling
from napari_paintreg.project.model import Entry, Tiles
from napari_paintreg.verdict import Verdict
from napari_paintreg.widgets.align.landmark_picker import LandmarkPicker, Picking
from napari_paintreg.widgets.common import controls, dialogs
from napari_paintreg.widgets.common.panel import Panel
from napari_paintreg.widgets.mosaic.area_editor import HINT, AreaEditor
from napari_paintreg.widgets.mosaic.marks import draw_joins
from napari_paintreg.widgets.viewer.coordinates import look_at
from napari_paintreg.widgets.viewer.layers import SMALLEST_LEVEL
from napari_paintreg.widgets.viewer.stage import Stage

LOOK_PX = 420  # on the screen, of a tile when one goes to it
NO_ANCHOR = "no photograph"
_EMPTY = "To join infrared frames or X-ray plates, press Add files and choose them all. They must overlap by a tenth."


class MosaicPanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        session, self._loader = self.session, TileLoader()
        self.add_button = controls.button("Add files…", "Choose the tiles, in any order", self.add_files)
        self.open_button = controls.button(
            "Add open", "Take the open images that are of the chosen one's kind", self._add_open
        )
        self.remove_button = controls.button("Remove", "Take the selected tile off the list", self._remove)
        self.new_button = controls.button(
            "New", "Keep this mosaic as an image, and start another", self._start_afresh
        )
        tip = "Each tile, with the mean gap along its worst join. Click one to go to it."
        self.table = controls.table(["Tile", "Gap", "Verdict"], tip, 160, self._go_to)
        self.anchor = controls.choice(
            [], "A photograph whose shape the mosaic takes, and to which it is then aligned", self._anchored
        )
        tip = "Even out exposure and vignetting; untick to keep the grey levels"
        self.balance = controls.tick("Balance exposure", tip, self._balanced, checked=True)
        self.join_button = controls.main_button(
            "Join", "Find where each tile lies, and make the mosaic", self.join
        )
        self.pick_button = session.tool("Place by hand", "Place or correct the selected tile with landmarks")
        self.place_button = controls.button(
            "Place", "Join again, with the tile where the landmarks put it", self._place
        )
        self.picker, self.area_editor = (
            LandmarkPicker(session, self._picking, self.place_button),
            AreaEditor(session),
        )
        self.outlines = controls.tick(
            "Outlines and gaps", "Show the tiles, and each join's gap in px", session.refresh_soon, True
        )
        self._listing = controls.column(self.table, controls.row("Lay on", self.anchor), self.balance)
        self._choosing = controls.row(self.add_button, self.open_button, self.remove_button, self.new_button)
        self.lay_out(
            self._choosing,
            self._listing,
            controls.row(self.join_button, self.pick_button),
            self.picker,
            self.note,
            self.outlines,
            self.area_editor,
        )

    @property
    def entry(self) -> Entry | None:
        """That of the mosaic of just the listed tiles."""
        entry = tiling.last_joined(self.project)
        return (
            entry if entry and entry.mosaic and tiling.is_of_these_tiles(entry.mosaic, self.project) else None
        )

    @property
    def mosaic(self) -> Mosaic | None:
        return entry.mosaic if (entry := self.entry) else None

    @property
    def _row(self) -> int:
        return max(0, min(self.table.currentRow(), len(self.project.tiles.images) - 1))

    def _picking(self) -> Picking | None:
        project, entry, mosaic = self.project, self.entry, self.mosaic
        if not (self.pick_button.isChecked() and entry and mosaic):
            return None
        target, tile = project[project.tiles.anchor or entry.name], mosaic.tiles[self._row]
        keys = target.name, f"tile {self._row}: {tile.name}"
        spots = project.picks if all(set(spot) <= set(keys) for spot in project.picks) else ()
        return Picking((target.image, tile), keys, spots, FEWEST_PAIRS[Model.SIMILARITY])

    def entered(self) -> None:
        if entry := self.entry:
            self.session.choose(entry.name)

    def refresh(self) -> None:
        project, mosaic, idle, row = self.project, self.mosaic, not self.jobs.busy, self._row
        tiles, stale, picking = project.tiles, mosaic and tiling.is_stale(mosaic, project), self._picking()
        gaps = {
            tile: seam.error_px
            for seam in sorted(mosaic.seams if mosaic else (), key=lambda seam: seam.error_px)
            for tile in (seam.first, seam.second)
        }
        rows = [
            (
                tile.name + " (by hand)" * (number in tiles.placements or number in tiles.areas),
                f"{gaps[number]:.2f} px" if number in gaps else "",
                mosaic.alignments[number].verdict.replace(Verdict.REFUSED, "not placed") if mosaic else "",
            )
            for number, tile in enumerate(tiles.images)
        ]
        controls.fill(self.table, rows)
        self.table.selectRow(row)
        taken = [tile.pixels for tile in tiles.images]
        photographs = [
            one.name
            for one in project.entries
            if one is not self.entry and all(one.image.pixels is not tile for tile in taken)
        ]
        controls.offer(self.anchor, [NO_ANCHOR, *photographs], tiles.anchor or NO_ANCHOR)
        controls.put(self.balance, tiles.balance)
        if picking or self.area_editor.mode:
            self.note.say("" if picking else HINT)
        elif stale:
            self.note.say("Something has changed since they were joined. Press Join.", controls.CAUTION)
        elif mosaic:
            advice = mosaic.alignments[row].advice
            colour = controls.VERDICT_COLOURS[Verdict.worst(one.verdict for one in mosaic.alignments)]
            self.note.say(mosaic.describe() + f"\n{tiles.images[row].name}: {advice}" * bool(advice), colour)
        else:
            self.note.say(f"{len(rows)} tiles. Press Join." if rows else _EMPTY)
        for part_ in (self._listing, self.area_editor):
            part_.setVisible(bool(rows) and not picking)
        self._choosing.setEnabled(idle and not picking)
        self.open_button.setEnabled(bool(project.entries))
        for button in (self.remove_button, self.new_button, self.join_button):
            button.setEnabled(idle and bool(rows))
        self.pick_button.setEnabled(idle and mosaic is not None and not stale)
        self.place_button.setEnabled(idle and bool(picking and len(picking.pairs) >= picking.fewest))
        self.outlines.setVisible(mosaic is not None and not picking)
        self.area_editor.use(row)
        self.picker.refresh()

    def draw(self, stage: Stage) -> None:
        entry, tiles = self.entry, self.project.tiles.images
        if picking := self._picking():
            stage.image(picking.keys[0], aligned=False)
            self.picker.draw(stage)
        elif self.area_editor.mode and tiles:
            self.area_editor.draw(stage)
        elif entry and entry.mosaic and self.session.chosen == entry.name:
            stage.image(entry.name, aligned=False)
            if self.outlines.isChecked():
                draw_joins(stage, entry.mosaic, self._row)
        elif tiles and not entry:
            stage.alone(tiles[self._row])
        else:
            stage.chosen()

    def add_files(self) -> None:
        if paths := dialogs.ask_images("Choose the tiles", self.session.folder):
            self.jobs.run(
                lambda progress: list(in_parallel(self._loader.read, paths, progress, "Reading")),
                lambda tiles: self.session.edit(tiling.with_more_tiles(self.project, tiles), "adding tiles"),
            )

    def _add_open(self) -> None:
        modality = self.project[self.session.chosen or ""].image.modality
        images = [
            one.image for one in self.project.entries if one.image.modality is modality and not one.mosaic
        ]
        self.session.edit(tiling.with_more_tiles(self.project, images), "adding tiles")

    def _remove(self) -> None:
        self.session.edit(tiling.without_tile(self.project, self._row), "removing a tile")

    def _start_afresh(self) -> None:
        self.session.put_down()
        self.session.edit(replace(self.project, tiles=Tiles()), "starting another mosaic")

    def _anchored(self) -> None:
        name = self.anchor.currentText() if self.anchor.currentIndex() else None
        self.session.edit(tiling.with_anchor(self.project, name), "choosing a photograph")

    def _balanced(self) -> None:
        self.session.edit(tiling.with_tiles(self.project, balance=self.balance.isChecked()), "balancing")

    def _go_to(self, tile: int) -> None:
        entry, stage = self.entry, self.session.stage
        if entry and entry.mosaic and tile in entry.mosaic.transforms and stage.frame == entry.name:
            look_at(
                stage.viewer,
                stage.grid,
                entry.mosaic.outline(tile).mean(axis=0),
                LOOK_PX / max(entry.mosaic.tiles[tile].shape),
            )
        self.session.choose(entry.name if entry else self.session.chosen)

    def _place(self) -> None:
        picking, mosaic, undone_together = self._picking(), self.mosaic, object()
        assert picking and mosaic
        with self.jobs.reporting():
            project = tiling.with_placement(self.project, mosaic, self._row, picking.pairs)
            self.session.edit(project, "placing a tile", undone_together)
            self.join(undone_together)

    def join(self, merge: object = None) -> None:
        before = self.project

        def work(progress: Progress) -> Mosaic:
            mosaic = tiling.join(before, part(progress, 0, 0.8))
            mosaic.image.pyramid.overview(
                SMALLEST_LEVEL, lambda share, _: progress(0.8 + 0.2 * share, "Drawing")
            )
            return mosaic

        def done(mosaic: Mosaic) -> None:
            earlier = tiling.last_joined(self.project)
            self.session.edit(tiling.with_mosaic(self.project, mosaic), "joining", merge)
            self.session.choose(name := self.project.entries[-1].name)
            self.refresh()
            if mosaic.unplaced:
                self.table.selectRow(mosaic.unplaced[0])
            if earlier and self.project.entry_of(earlier.image):
                self.jobs.say(
                    f"The new mosaic is {name}. The earlier one stays, with the work done on it.",
                    controls.CAUTION,
                )

        self.session.put_down()
        self.jobs.run(work, done)
