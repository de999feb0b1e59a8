"""The Cradle panel: lays out the three steps, and passes what the user does to `CradleWork`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari.layers import Image as ImageLayer
from qtpy.QtWidgets import QWidget

from napari_paintreg.casebook.cradles import load_masks, save_masks
from napari_paintreg.cradle.detection.search import detect_members
from napari_paintreg.cradle.marks import Mark
from napari_paintreg.cradle.members import Cradle, Direction
from napari_paintreg.cradle.removal import GrainMethod, Removal
from napari_paintreg.cradle.review import Finding, Review, doubts_of
from napari_paintreg.errors import UsageError
from napari_paintreg.images.image import Modality
from napari_paintreg.progress import Progress, part
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.align_panel import AlignPanel
from napari_paintreg.widgets.coordinates import fit_view, keep_in_view, look_at, visible_window
from napari_paintreg.widgets.cradle_findings import FindingList
from napari_paintreg.widgets.cradle_views import ORIGINAL, RESULT, VIEWS, Pictures, RemovalViews, pictures_for
from napari_paintreg.widgets.cradle_work import CradleWork
from napari_paintreg.widgets.internals import kept_panel
from napari_paintreg.widgets.jobs import JobBar
from napari_paintreg.widgets.layer_choices import LayerChoice
from napari_paintreg.widgets.layers import image_of, show_only, stack
from napari_paintreg.widgets.mask_editor import MaskEditor
from napari_paintreg.widgets.member_tools import Count, tool_buttons
from napari_paintreg.widgets.panel import Panel
from napari_paintreg.widgets.strength_control import StrengthControl

FLIP_KEY = "Y"
_GRAIN = {
    "along the fibre": GrainMethod.FIBRE,
    "MCA and Bayes": GrainMethod.BAYES,
    "both": GrainMethod.BOTH,
    "none": GrainMethod.NONE,
}


def cradle_panel() -> QWidget:
    return kept_panel(CradlePanel)


class CradlePanel(Panel):
    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.jobs, self.note = viewer, JobBar(), controls.Note()
        self.choice = LayerChoice(viewer, Modality.XRAY, "The X-ray to work on")
        self.works: dict[ImageLayer, CradleWork] = {}
        self._xray: ImageLayer | None = None
        self._open: tuple[MaskEditor, RemovalViews] | None = None
        self._stale = False  # an edit came while a job ran

        self._align = kept_panel(AlignPanel, viewer)
        self.findings = FindingList(self._go_to, self._accept)
        self.counts = [Count(direction) for direction in Direction]
        self.inverted = controls.tick(
            "Dark members", "The members are darker than the panel, as on a positive", self._invert
        )
        self.detect_button = controls.button("Detect", "Find the members. Your edits are kept.", self._detect)
        self.tools = tool_buttons(self._use_shapes, self._use_brush)
        self.undo_button = controls.button("Undo", "Take back the last edit (Ctrl+Z)", self._undo)
        self.save_button = controls.button(
            "Save masks…", "Keep the members and brush strokes in a file", self._save
        )
        self.load_button = controls.button(
            "Load masks…", "Take members and brush strokes from a file", self._load
        )
        self.shadow_button = controls.button(
            "Remove the shadow", "From then on the result follows each edit", self._shadow
        )
        self.strength = StrengthControl()
        self.method = controls.choice(_GRAIN, "Along the fibre is the fastest, and usually the best")
        self.grain_buttons = (
            controls.button("Visible area", "Try it on what is in view", partial(self._grain, False)),
            controls.button("Whole", "Separate the grain everywhere", partial(self._grain, True)),
        )
        self.view = controls.choice(
            VIEWS, f"What to show. {FLIP_KEY} flips between the result and the original.", self._update
        )
        self.show_mask = controls.tick(
            "Mask", "Show the members and the mask", self._mask_toggled, checked=True
        )
        self.export_button = controls.button(
            "Export…", "Save the result, what was removed, the mask and a record", self._export
        )
        tools = list(self.tools.values())
        self._steps = (
            controls.column(
                controls.row("Vertical", self.counts[0], "Horizontal", self.counts[1]),
                controls.row(self.detect_button, self.inverted),
                controls.row(*tools[:3], self.undo_button),
                controls.row(*tools[3:]),
                controls.row(self.save_button, self.load_button),
                title="1. Members",
            ),
            controls.column(self.shadow_button, self.strength, title="2. Shadow"),
            controls.column(self.method, controls.row(*self.grain_buttons), title="3. Grain"),
        )
        body = controls.scrolling(controls.row("X-ray", self.choice), self.note, self.findings, *self._steps)
        controls.column(
            body, controls.row("Show", self.view, self.show_mask), self.jobs, self.export_button, into=self
        )

        self.choice.changed.connect(self._xray_chosen)
        self.jobs.changed.connect(self._job_changed)
        self.strength.changed.connect(self._strength_changed)
        self.strength.chosen.connect(lambda number: setattr(self.editor.shapes, "selected_data", {number}))
        viewer.bind_key(FLIP_KEY, lambda _: self.flip(), overwrite=True)
        viewer.layers.events.removed.connect(self._layer_removed)
        self._xray_chosen()

    @property
    def work(self) -> CradleWork:
        """That of the chosen X-ray."""
        shape = image_of(self._xray).shape
        if self._xray not in self.works or self.works[self._xray].shape != shape:
            self.works[self._xray] = CradleWork(shape)
        return self.works[self._xray]

    def _layers(self) -> tuple[MaskEditor, RemovalViews]:
        if self._open is None:
            self.choice.settled = True
            calls = {
                "reshaped": lambda: controls.soon(self, self._reshaped),
                "brushed": lambda: controls.soon(self, self._update),
                "selected": self._selected,
            }
            keys = {"Control-Z": self._undo, "Control-Shift-Z": self._redo}
            self._open = (
                MaskEditor(self.viewer, self._xray, self.work, calls, keys),
                RemovalViews(self.viewer, self._xray),
            )
            show_only(self.viewer, self._xray)
            fit_view(self.viewer, self._xray)
        return self._open

    @property
    def editor(self) -> MaskEditor:
        return self._layers()[0]

    def show_removal(self, removal: Removal) -> None:
        """Show a removal that was made elsewhere, for the chosen X-ray."""
        self.work.take_detected(removal.cradle)
        self.work.removal, self.work.method = removal, removal.method
        self._tick_mask(False)
        self._refresh()

    def restore(self, xray: ImageLayer, work: CradleWork) -> None:
        self.choice.choose(xray)
        self.works[xray] = work
        self._tick_mask(work.removal is None)
        self._refresh()

    def uses(self, layer: ImageLayer) -> bool:
        return layer in self.works and not self.works[layer].cradle.is_empty

    def entered(self) -> None:
        if self._xray in self.works and self.work.history.past:
            show_only(self.viewer, self._xray)
            keep_in_view(self.viewer, self._xray)
            self._update()

    def left(self) -> None:
        if self._open:
            self.editor.put_brush_away()
            self.editor.draw(False)

    def flip(self) -> None:
        if self._open and self.work.removal:
            self.view.setCurrentText(RESULT if self.view.currentText() == ORIGINAL else ORIGINAL)
            self._update()

    def _run(
        self, work: Callable[[Progress], Any], done: Callable[[Any], object], asked: bool = True
    ) -> None:
        """A job whose result is dropped if its X-ray is no longer the chosen one."""
        xray = self._xray
        self.jobs.run(work, lambda result: done(result) if xray is self._xray else None, asked)

    def _detect(self) -> None:
        vertical, horizontal = (box.given for box in self.counts)
        reference, placed = self._align.work.reference, self._align.work.results.get(self._xray)
        usable = placed and placed.transform and image_of(reference).modality is not Modality.XRAY
        find = partial(
            detect_members,
            image_of(self._xray),
            vertical=vertical,
            horizontal=horizontal,
            inverted=self.work.polarity,
            photograph=image_of(reference) if usable else None,
            alignment=placed if usable else None,
        )

        def done(found: Cradle) -> None:
            if kept := self.work.take_detected(found):
                self.jobs.note.say(f"Your changes to {kept} of the members were kept.", controls.CAUTION)
            elif found.is_empty and not found.candidates:
                self.jobs.note.say(
                    "No cradle was found. Tick Dark members, give the counts, or draw members with Add.",
                    controls.CAUTION,
                )
            self._use_shapes("select")

        self._run(lambda progress: find(progress=progress), done)

    def _accept(self, number: int | None) -> None:
        self.work.accept(number)
        controls.soon(self, self._update)  # which replaces the button that was clicked

    def _go_to(self, finding: Finding) -> None:
        look_at(self.viewer, self._xray, finding.place)
        if finding.candidate is not None:
            self._tick_mask()
            self._update()

    def _use_shapes(self, mode: str) -> None:
        self._tick_mask()
        self.editor.use_shapes(mode)
        self._update()

    def _use_brush(self, mark: Mark) -> None:
        self._tick_mask()
        self.editor.use_brush(mark)
        self._update()

    def _tick_mask(self, on: bool = True) -> None:
        self.show_mask.blockSignals(True)
        self.show_mask.setChecked(on)
        self.show_mask.blockSignals(False)

    def _mask_toggled(self) -> None:
        if self._xray is not None:
            self.editor.put_brush_away()
            self._update()

    def _reshaped(self) -> None:
        if self._open:
            self.jobs.note.say("")
            try:
                self.work.set_outlines(self.editor.outlines())
            except UsageError as error:
                self.jobs.note.say(str(error), controls.BAD)
            self._update()

    def _selected(self) -> None:
        if self._open and len(selected := self.editor.shapes.selected_data) == 1 and self.work.fits():
            self.strength.select(next(iter(selected)))

    def _strength_changed(self, number: int, segment: int | None, strength: float) -> None:
        if self.work.fits():
            self.work.set_strength(number, segment, strength)
        self._update()

    def _invert(self) -> None:
        self.work.set_inverted(self.inverted.isChecked())
        self._update()

    def _undo(self) -> None:
        self.work.history.undo()
        self._update()

    def _redo(self) -> None:
        self.work.history.redo()
        self._update()

    def _shadow(self) -> None:
        self.editor.put_brush_away()
        self._tick_mask(False)
        self.view.setCurrentText(RESULT)
        self._remove(self.work.removing(image_of(self._xray)), 0.7)

    def _grain(self, whole: bool) -> None:
        window = None if whole else visible_window(self.viewer, self._xray)
        self.view.setCurrentText(RESULT)
        self._remove(
            self.work.separating(image_of(self._xray), _GRAIN[self.method.currentText()], window), 0.9, whole
        )

    def _remove(
        self, removing: Callable[[Progress], Removal], share: float, whole: bool | None = None
    ) -> None:
        """Run a job that makes a removal, and the pictures for the chosen view."""
        work, view, window = self.work, self.view.currentText(), visible_window(self.viewer, self._xray)

        def job(progress: Progress) -> tuple[Removal, Pictures]:
            removal = removing(part(progress, 0, share))
            progress(share, "Looking the result over")
            removal.review  # noqa: B018 (computed here, off the window's thread)
            return removal, pictures_for(view, removal, window, part(progress, share, 1))

        def done(made: tuple[Removal, Pictures]) -> None:
            if whole is None and work.removal and made[0].method is not work.removal.method:
                self.jobs.note.say("The members changed, so separate the grain again.", controls.CAUTION)
            work.removal, work.whole = made[0], work.whole if whole is None else whole
            work.method = work.method if whole is None else made[0].method
            if whole is not None and made[0].method is not GrainMethod.NONE:
                self.jobs.note.say(
                    f"The grain is removed {'everywhere' if whole else 'from the visible area'}.",
                    controls.GOOD,
                )
            self._layers()[1].take(made[1], made[0])
            self._stale = True

        self._run(job, done, asked=whole is not None)

    def _update(self) -> None:
        """Bring the layers and the controls up to date with the work, by a job if that takes time."""
        if self._xray is None:
            return self._refresh()
        work, view, (editor, views) = self.work, self.view.currentText(), self._layers()
        removal = work.removal
        if removal and (removal.cradle is not work.cradle or not views.is_current(view, removal)):
            if self.jobs.busy:
                self._stale = True
            elif removal.cradle is work.cradle:
                self._remove(lambda _: removal, 0)
            else:
                self._remove(work.removing(image_of(self._xray)), 0.7)
        stack(self.viewer, self._xray, *views.show(view), *editor.draw(self.show_mask.isChecked()))
        return self._refresh()

    def _job_changed(self) -> None:
        if self._stale and not self.jobs.busy:
            self._stale = False
            self._update()
        elif self._open and (removal := self.work.removal) and not self.jobs.busy:
            views = self._open[1]
            if not views.is_current(self.view.currentText(), removal):  # its job was cancelled
                self.view.setCurrentText(ORIGINAL)
                views.show(ORIGINAL)
        self._refresh()

    def _save(self) -> None:
        cradle, xray = self.work.cradle, image_of(self._xray)
        if path := controls.ask_file(self, "Save the masks", f"{xray.name}.masks.json"):
            self.jobs.run_with_consent(
                lambda replace, _: save_masks(cradle, xray, path, replace=replace),
                lambda _: self.jobs.note.say(f"Saved {path}.", controls.GOOD),
            )

    def _load(self) -> None:
        layer, xray = self._xray, image_of(self._xray)

        def done(cradle: Cradle) -> None:
            if self._xray is layer:
                self.work.load(cradle)
                self._use_shapes("select")

        if path := controls.ask_file(self, "Load masks"):
            self.jobs.run_with_consent(lambda borrow, _: load_masks(path, xray, borrow=borrow), done)

    def _export(self) -> None:
        originals = [image_of(layer).path for layer in self.choice.layers]
        if folder := controls.ask_folder(self, "Folder for the X-ray without its cradle"):
            export = self.work.exporting(image_of(self._xray), folder, originals)
            self.jobs.run_with_consent(
                export, lambda paths: self.jobs.note.say(f"Saved {paths[0]}.", controls.GOOD)
            )

    def _xray_chosen(self) -> None:
        if self.choice.layer is not self._xray:
            self._close_layers()
            self._xray = self.choice.layer
            if self._xray is not None:
                self._xray.events.data.connect(self._data_replaced)
            if self._xray in self.works and self.work.history.past:
                self._update()
        self._refresh()

    def _close_layers(self) -> None:
        closing, self._open = self._open or (), None
        for layers in closing:
            layers.close()

    def _data_replaced(self, event: Any) -> None:
        if event.source in self.works:
            self.works[event.source].removal = None
        if event.source is self._xray:
            self._close_layers()
            self._refresh()

    def _layer_removed(self, event: Any) -> None:
        self.works.pop(event.value, None)
        if self._open and event.value is self.editor.brush:
            self.editor.put_brush_away()

    def _refresh(self) -> None:
        work = self.works.get(self._xray)
        cradle, removal, idle = work.cradle if work else Cradle(), work and work.removal, not self.jobs.busy
        judged = removal and removal.cradle is cradle and removal.is_reviewed
        review = removal.review if removal and judged else Review(tuple(doubts_of(cradle)))
        if self._xray is None:
            self.note.say("Open an X-ray: drop it on the window, or try File > Open Sample.")
        elif cradle.is_empty and not cradle.candidates:
            self.note.say("Press Detect to find the members.")
        elif review.findings:
            self.note.say(f"{cradle.describe()} Check these places by eye:", controls.CAUTION)
        else:
            self.note.say(
                removal.describe() if judged and removal else cradle.describe(),
                controls.GOOD if judged else None,
            )
        self.findings.list(review.findings)
        self.findings.setEnabled(idle)
        self._steps[0].setEnabled(self._xray is not None)
        self.inverted.blockSignals(True)
        self.inverted.setChecked(cradle.inverted)
        self.inverted.blockSignals(False)
        for button in (self.choice, self.detect_button, self.load_button):
            button.setEnabled(idle)
        for button in (self.save_button, self.shadow_button, *self.grain_buttons):
            button.setEnabled(idle and not cradle.is_empty)
        self.undo_button.setEnabled(bool(work and work.history.past))
        self.view.setEnabled(bool(removal))
        self.export_button.setEnabled(idle and bool(removal))
        if idle:
            self.strength.use(removal or None)
