"""The Cradle panel: find the members, correct them, and remove their shadow and grain."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QSpinBox

from napari_paintreg.cradle.members import MOST_MEMBERS, Cradle, Direction
from napari_paintreg.cradle.removal import Removal
from napari_paintreg.cradle.review import Finding
from napari_paintreg.images.image import Modality
from napari_paintreg.progress import Progress, part
from napari_paintreg.project import members
from napari_paintreg.records.cradles import load_masks, save_masks
from napari_paintreg.records.outputs import output_files
from napari_paintreg.steps.cradle import CradleStep, find_members
from napari_paintreg.widgets.common import controls, dialogs
from napari_paintreg.widgets.common.step_panel import StepPanel
from napari_paintreg.widgets.cradle import views
from napari_paintreg.widgets.cradle.findings import FindingList
from napari_paintreg.widgets.cradle.mask_editor import MaskEditor
from napari_paintreg.widgets.cradle.strength import StrengthControl
from napari_paintreg.widgets.viewer.coordinates import look_at, visible_window
from napari_paintreg.widgets.viewer.live_layer import held
from napari_paintreg.widgets.viewer.stage import Stage


class CradlePanel(StepPanel[CradleStep]):
    kind, prefers_xray = CradleStep, True

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, "The X-ray to work on")
        session, self._extra_view = self.session, ""
        self.findings = FindingList(self._go_to, self._accept)
        self.editor, self.strength = (
            MaskEditor(session, lambda: self.step),
            StrengthControl(session, lambda: self.step),
        )
        self.detect_button = controls.main_button(
            "1. Find the members", "Your own corrections are kept", self._detect
        )
        self.remove_button = controls.main_button(
            "2. Remove the cradle", "From then on the result follows each edit", self._remove
        )
        self.view = controls.choice(views.VIEWS, views.TIP, self._view_chosen)
        self.show_mask = controls.tick("Mask", "Colour the members", session.refresh_soon, checked=True)
        self.counts = [
            QSpinBox(minimum=-1, maximum=MOST_MEMBERS // 2, value=-1, specialValueText="auto")
            for _ in Direction
        ]
        for box, direction in zip(self.counts, Direction, strict=True):
            box.setToolTip(f"How many {direction} members there are, if they are not all found")
        self.inverted = controls.tick(
            "Dark members", "The members are darker than the panel, as on a positive", self._invert
        )
        self.save_button = controls.button(
            "Save masks…", "Keep the members and brush strokes in a file of their own", self._save
        )
        self.load_button = controls.button(
            "Load masks…", "Take members and brush strokes from a file", self._load
        )
        showing = controls.row("Show", self.view)
        showing.layout().addWidget(self.show_mask)
        counts = controls.row("Vertical", self.counts[0], "Horizontal", self.counts[1])
        self._work = controls.column(
            controls.row(self.detect_button, self.remove_button),
            self.note,
            self.findings,
            showing,
            self.strength,
            controls.column(self.editor, title="Correct by hand"),
            controls.folded(
                "Options",
                counts,
                self.inverted,
                self.options,
                controls.row(self.save_button, self.load_button),
            ),
        )
        self.lay_out(controls.row("X-ray", self.choice), self._work)

    @property
    def step(self) -> CradleStep:
        """With its members, even if it leaves them to be found."""
        step = self.saved_step or CradleStep(self.source or "", Cradle(), remove=False)
        if (
            step.cradle is None
            and (made := self.session.workspace.results.current(self.project, step))
            and made.result
        ):
            return replace(step, cradle=made.result.cradle, detected=made.result.cradle.members)
        return step

    @property
    def removal(self) -> Removal | None:
        """The latest, which may be stale."""
        made = self.session.made(step) if (step := self.saved_step) and step.remove else None
        return made.result if made else None

    def refresh(self) -> None:
        super().refresh()
        step, removal, idle = self.step, self.removal, not self.jobs.busy
        cradle, judged = members.cradle_of(step), None
        if removal and self.saved_step and self.session.is_current(self.saved_step):
            judged = self.session.computed("review", removal, lambda _: removal.review)
        review = judged or step.review(None)
        if self.source is None:
            self.note.say("Open an X-ray: drop it on the window, or try the sample.")
        elif cradle.is_empty and not cradle.candidates:
            kind = self.project[self.source].image.modality
            other = kind not in (Modality.XRAY, Modality.OTHER)
            self.note.say(
                f"This step is for an X-ray, and {self.source} is marked as {kind}."
                if other
                else "Press Find the members."
            )
        elif review.findings:
            self.note.say(f"{cradle.describe()} Check these places by eye:", controls.CAUTION)
        elif judged:
            self.note.say(f"{cradle.describe()} {judged.describe()}", controls.GOOD)
        else:
            self.note.say(
                cradle.describe()
                + (" Removing…" if step.remove else " Correct them if need be, then remove them.")
            )
        self.findings.list(review.findings)
        self._work.setEnabled(self.source is not None)
        controls.put(self.inverted, cradle.inverted)
        self.view.setCurrentText(self._extra_view or (views.RESULT if self.shows_result else views.ORIGINAL))
        self.view.setEnabled(removal is not None)
        self.detect_button.setEnabled(idle)
        self.remove_button.setEnabled(not (cradle.is_empty or self.is_running))
        self.save_button.setEnabled(not cradle.is_empty)
        self.strength.use(
            replace(removal.shadow, cradle=cradle) if removal and removal.fits(cradle) else None
        )
        self.editor.refresh()

    def draw(self, stage: Stage) -> None:
        if self.source is None:
            return
        removal, view = self.removal, self._extra_view
        self.draw_version(stage)
        if removal and view:
            window = visible_window(stage.viewer, stage.grid)
            if view == views.REMOVED:
                pictures = self.session.computed(
                    "removed", removal, lambda progress: {view: held(removal.removed, progress)}
                )
            else:
                pictures = self.session.computed(
                    "texture", removal.shadow.bars, partial(views.forms_and_texture, removal, window)
                )
            if pictures:
                stage.picture(f"{self.source}: {view}", pictures, pictures[view])
        if self.show_mask.isChecked() or self.editor.in_hand:
            self.editor.draw(stage)
        if not self.editor.in_hand:
            self.strength.draw(stage)

    def clicked(self, point: np.ndarray) -> None:
        self.strength.clicked(point)

    def flip(self) -> None:
        self._extra_view = ""
        super().flip()

    def _view_chosen(self) -> None:
        view = self.view.currentText()
        self._extra_view = "" if view in (views.RESULT, views.ORIGINAL) else view
        self.session.choose(self.source if view == views.ORIGINAL else self.step.name)

    def _detect(self) -> None:
        before, results, step = self.project, self.session.workspace.results, self.step
        vertical, horizontal = (None if box.value() < 0 else box.value() for box in self.counts)
        cradle = members.cradle_of(step)
        inverted = cradle.inverted if self.saved_step and cradle.sure_of_polarity else None

        def find(progress: Progress) -> Cradle:
            results.image(before, step.source, part(progress, 0, 0.1))
            return find_members(
                results.ready(before, step.source), part(progress, 0.1, 1), vertical, horizontal, inverted
            )

        def done(found: Cradle) -> None:
            if (source := self.source_now(before, step.source)) is None:
                return
            now = self.project.step_on(source, CradleStep) or replace(step, source=source)
            changed, kept = members.with_detected(now, found, self.project[source].image.shape)
            self.session.set_step(changed, "finding the members")
            controls.put(self.show_mask, True)
            if kept:
                self.jobs.say(f"Your changes to {kept} of the members were kept.", controls.CAUTION)
            elif found.is_empty and not found.candidates:
                self.jobs.say(
                    "No cradle was found. Draw members with Add, or give their number under Options.",
                    controls.CAUTION,
                )

        self.session.put_down()
        self.jobs.run(find, done)

    def _remove(self) -> None:
        self.session.put_down()
        controls.put(self.show_mask, False)
        self._extra_view = ""
        self.start(self.step if self.step.remove else replace(self.step, remove=True), "removing the cradle")

    def _accept(self, number: int | None) -> None:
        cradle = members.cradle_of(self.step).accepted(None if number is None else [number])
        self.session.set_step(
            replace(self.step, cradle=replace(cradle, by_hand=True)), "taking a bar for wood"
        )

    def _invert(self) -> None:
        cradle = replace(
            members.cradle_of(self.step), inverted=self.inverted.isChecked(), sure_of_polarity=True
        )
        self.session.set_step(replace(self.step, cradle=cradle), "dark members")

    def _go_to(self, finding: Finding) -> None:
        look_at(self.session.viewer, self.session.stage.grid, finding.place)
        if finding.candidate is not None:
            controls.put(self.show_mask, True)
        self.strength.clicked(np.array(finding.place))

    def _save(self) -> None:
        project, results, step = self.project, self.session.workspace.results, self.step
        if path := dialogs.ask_to_save(
            "Save the masks", output_files(self.session.folder, step.source, ".masks.json")[0]
        ):
            self.jobs.run_with_consent(
                lambda replace, progress: save_masks(
                    members.cradle_of(step),
                    results.image(project, step.source, progress),
                    path,
                    replace=replace,
                ),
                lambda _: self.jobs.say(f"Saved {path}.", controls.GOOD),
            )

    def _load(self) -> None:
        before, results, step = self.project, self.session.workspace.results, self.step

        def done(cradle: Cradle) -> None:
            if source := self.source_now(before, step.source):
                self.session.set_step(
                    replace(step, source=source, cradle=replace(cradle, by_hand=True), detected=()),
                    "loading masks",
                )
                controls.put(self.show_mask, True)

        if path := dialogs.ask_to_open("Load masks", self.session.folder, ".json"):
            self.jobs.run_with_consent(
                lambda borrow, progress: load_masks(
                    path, results.image(before, step.source, progress), borrow=borrow
                ),
                done,
            )
