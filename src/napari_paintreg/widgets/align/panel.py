"""The Align panel: choose the reference, and align the other images by one button or by landmarks."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTableWidgetItem

from napari_paintreg.geometry.fitting import FEWEST_PAIRS
from napari_paintreg.progress import in_steps
from napari_paintreg.project import aligning
from napari_paintreg.registration.result import Alignment
from napari_paintreg.widgets.align.error_layers import draw_errors
from napari_paintreg.widgets.align.landmark_picker import LandmarkPicker, Picking
from napari_paintreg.widgets.align.method_choice import MethodChoice
from napari_paintreg.widgets.align.region_tools import RegionTools
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.panel import Panel
from napari_paintreg.widgets.common.scale_control import ScaleControl
from napari_paintreg.widgets.viewer.props import Outlines
from napari_paintreg.widgets.viewer.stage import Stage

MASK_COLOUR = "#d9534f"
_EMPTY = (
    "To align, open two or more images of one painting: drop them on the window. "
    "The other steps, at the top, work on one image too."
)
_MASK_TIP = "Draw rectangles over rulers, charts and labels, to keep them out of the matching"


class AlignPanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        session = self.session
        self._unticked: set[str] = set()
        self._versions: dict[str, str] = {}  # the one to match, of each entry for which the user has chosen
        self.reference = controls.choice(
            [], "The image that stays as it is; the others are laid on it", self._reference_chosen
        )
        tip = "Tick the images to align. Click one to see it over the reference."
        self.table = controls.table(
            ["Image", "Verdict"], tip, 108, lambda row: session.choose(self._listed[row])
        )
        self.table.itemChanged.connect(self._ticked)
        self.version = controls.choice(
            [], "The version of this image in which to look for matches", self._version_chosen
        )
        self.same_as = controls.choice(
            [],
            "An image of the same capture, such as another band: this one then lies wherever that does",
            self._same_as_chosen,
        )
        self._same_row = controls.row("Same position as", self.same_as)
        self.align_button = controls.main_button(
            "Align automatically", "Align every ticked image", self._align
        )
        self.pick_button = session.tool("Place landmarks", "Align the selected image by hand")
        self.refine_button = controls.button(
            "Refine", "Carry on automatically from the landmarks", self._refine
        )
        self.picker = LandmarkPicker(session, self._picking, self.refine_button)
        self.regions, self.scale, self.method = (
            RegionTools(session, lambda: self.moving),
            ScaleControl(session),
            MethodChoice(session),
        )
        self.legend = controls.Note()
        self.blend = controls.slider(
            0, 100, 50, "Fade from the reference to the aligned image", lambda _: self._look()
        )
        self.errors = controls.tick(
            "Error map", "Show the local error, and where nothing was measured", self._look
        )
        self.forget_button = controls.button(
            "Forget", "Drop this image's alignment; its landmarks stay", self._forget
        )
        self.mask_buttons = (
            session.tool("on the reference", _MASK_TIP),
            session.tool("on this image", _MASK_TIP),
        )
        self._choosing = controls.column(controls.row("Reference", self.reference), self.table)
        self._version_row = controls.row("Match", self.version)
        self._looking = controls.row("Blend", self.blend, self.errors, self.forget_button)
        self._options = controls.column(
            self.scale, controls.row("Leave out", *self.mask_buttons), controls.folded("Options", self.method)
        )
        self.lay_out(
            self._choosing,
            self._version_row,
            self._same_row,
            controls.row(self.align_button, self.pick_button),
            self.picker,
            self.note,
            self._looking,
            self.legend,
            self.regions,
            self._options,
        )

    @property
    def _others(self) -> list[str]:
        return [entry.name for entry in self.project.entries if entry.name != self.project.reference]

    @property
    def _skipped(self) -> set[str]:
        """Those that are unticked, or that follow another."""
        return self._unticked | {entry.name for entry in self.project.entries if entry.same_as}

    @property
    def _listed(self) -> list[str]:
        """The version to match of each: that which the user chose, or else the last that was made."""
        return [
            one
            if (one := self._versions.get(name, "")) in self.project.versions(name)
            else self.project.cleaned(name)
            for name in self._others
        ]

    @property
    def moving(self) -> str | None:
        """The entry that is worked on: the chosen one, unless that is the reference."""
        chosen = self.session.chosen and self.project[self.session.chosen].name
        return chosen if chosen in self._others else next(iter(self._others), None)

    def _picking(self) -> Picking | None:
        project, name = self.project, self.moving
        if not (self.pick_button.isChecked() and name and project.reference):
            return None
        return Picking(
            (project[project.reference].image, project[name].image),
            (project.reference, name),
            project.landmarks,
            FEWEST_PAIRS[project.model],
            project.alignment(name),
            partial(aligning.with_landmarks, edited=name),
        )

    def refresh(self) -> None:
        project, name, others, idle = self.project, self.moving, self._others, not self.jobs.busy
        controls.offer(self.reference, [entry.name for entry in project.entries], project.reference)
        self.table.blockSignals(True)
        controls.fill(
            self.table, [(one, found.verdict if (found := project.alignment(one)) else "") for one in others]
        )
        for row, one in enumerate(others):
            self.table.item(row, 0).setCheckState(Qt.Unchecked if one in self._skipped else Qt.Checked)
        self.table.blockSignals(False)
        if name:
            self.table.selectRow(others.index(name))
            controls.offer(self.version, project.versions(name), self._listed[others.index(name)])
            alike = [
                one.name
                for one in project.entries
                if one.name != name and one.image.shape == project[name].image.shape and not one.same_as
            ]
            controls.offer(self.same_as, ["no other", *alike], project[name].same_as or "no other")
        result, picking = project.alignment(name), bool(self._picking() or self.regions.picking())
        if name is None:
            self.note.say(_EMPTY)
        elif any(button.isChecked() for button in self.mask_buttons):
            self.note.say("Drag over whatever is not the painting, then align. Undo takes a rectangle back.")
        elif problem := aligning.landmark_problem(project, name):
            self.note.say(problem, controls.BAD)
        elif result:
            self.note.say(
                result.describe(project.mm_per_px, plain=True), controls.VERDICT_COLOURS[result.verdict]
            )
        else:
            self.note.say("" if picking else "Press Align automatically.")
        self.note.setToolTip(result.describe(project.mm_per_px) if result else "")
        placed = project.placed(name)
        mapped = placed if self.errors.isChecked() else None
        self.legend.say(
            f"Blue: exact. Red: {mapped.error_scale:.2g} px or more. Purple: not measured." if mapped else ""
        )
        self._choosing.setVisible(not self.regions.picking())
        self._version_row.setVisible(name is not None and self.version.count() > 1 and not picking)
        self._same_row.setVisible(name is not None and self.same_as.count() > 1 and not picking)
        self._looking.setVisible(placed is not None)
        self._options.setVisible(name is not None and not picking)
        self.align_button.setEnabled(idle and bool(set(others) - self._skipped))
        self.pick_button.setEnabled(name is not None)
        self.refine_button.setEnabled(idle and bool(placed and name and aligning.landmarks_of(project, name)))
        self.scale.use(project.reference)
        for part in (self.picker, self.regions, self.method):
            part.refresh()

    def draw(self, stage: Stage) -> None:
        project, name, session = self.project, self.moving, self.session
        if self.scale.draw(stage) or not (name and project.reference):
            return None if self.scale.measuring else stage.chosen()
        for button, masked in zip(self.mask_buttons, (project.reference, name), strict=True):
            if button.isChecked():
                return self._draw_masks(stage, masked)
        chosen, placed = session.chosen_version or name, project.placed(name)
        working = self._picking() or self.regions.picking() or self.regions.seam_button.isChecked()
        if not working and (project[chosen].name != name or session.as_captured or not placed):
            return stage.chosen()
        stage.image(project.reference)
        if placed:
            stage.image(chosen if project[chosen].name == name else name, opacity=self.blend.value() / 100)
            if self.errors.isChecked():
                draw_errors(stage, placed)
            self.regions.draw(stage)
        return self.picker.draw(stage) if self._picking() else None

    def _draw_masks(self, stage: Stage, name: str) -> None:
        def edited(polygons: list[np.ndarray]) -> None:
            self.session.edit(self.project.with_entry(name, masks=tuple(polygons)), "leaving a part out")

        stage.image(name, aligned=False)
        looks = {"face_color": MASK_COLOUR, "opacity": 0.45}
        shapes = stage.put(
            "mask", name, lambda: Outlines(stage.viewer, stage.grid, "left out", edited, **looks)
        )
        shapes.show(list(map(np.asarray, self.project[name].masks)), face_color=MASK_COLOUR)
        shapes.mode = shapes.layer.mode if shapes.mode else "add_rectangle"  # napari's other tools work too

    def clicked(self, point: np.ndarray) -> None:
        self.scale.clicked(point)

    def _look(self) -> None:
        """Have the selected image over the reference."""
        chosen = self.session.chosen_version
        self.session.choose(chosen if chosen and self.project[chosen].name == self.moving else self.moving)

    def _ticked(self, item: QTableWidgetItem) -> None:
        name = self._others[item.row()]
        self._unticked = self._unticked - {name} | ({name} if item.checkState() == Qt.Unchecked else set())
        self.session.refresh_soon()

    def _version_chosen(self) -> None:
        self._versions[self.moving or ""] = self.version.currentText()
        self.session.choose(self.version.currentText())

    def _same_as_chosen(self) -> None:
        project, name = self.project, self.moving or ""
        if self.same_as.currentIndex():
            self.session.edit(
                project.with_same_position(name, self.same_as.currentText()), "the same position"
            )
        elif project[name].same_as:
            self.session.edit(project.with_entry(name, same_as=None, alignments={}), "the same position")
        self._look()

    def _reference_chosen(self) -> None:
        before, name = self.project, self.reference.currentText()
        if name != before.reference:
            self.session.edit(before.with_reference(name), "choosing the reference")
            self.session.choose(name)
            if before.aligned and not self.project.aligned:
                self.jobs.say("Align to this reference. The earlier alignments come back with theirs.")

    def _forget(self) -> None:
        self.session.edit(self.project.with_alignment(self.moving or "", None), "forgetting an alignment")

    def _align(self) -> None:
        self._start(
            [name for name in self._listed if self.project[name].name not in self._skipped], by_hand=False
        )

    def _refine(self) -> None:
        self._start([name for name in self._listed if self.project[name].name == self.moving], by_hand=True)

    def _start(self, names: list[str], *, by_hand: bool) -> None:
        """The user may go on changing the project meanwhile, so the results find their images by the pixels."""
        before, results = self.project, self.session.workspace.results

        def done(found: list[Alignment]) -> None:
            project, spared = self.project, []
            reference = project.entry_of(before[before.reference or ""].image)
            for name, result in zip(names, found, strict=True):
                if reference and (entry := project.entry_of(before[name].image)):
                    if (
                        not result.transform
                        and (old := entry.alignments.get(reference.name))
                        and old.transform
                    ):
                        spared.append(entry.name)
                    else:
                        project = project.with_alignment(entry.name, result, reference.name)
            self.session.edit(project, "aligning")
            self._look()
            if spared:
                self.jobs.say(
                    f"No match was found for {', '.join(spared)}; the earlier alignment stays.",
                    controls.CAUTION,
                )

        if not by_hand:
            self.session.put_down()
        hands = [aligning.hand_work(before, before[name].name, by_hand=by_hand) for name in names]
        steps = [
            partial(aligning.align_image, before, results, *each) for each in zip(names, hands, strict=True)
        ]
        self.jobs.run(partial(in_steps, steps), done)
