"""The Project panel: save the work, open it again, recover it, and hand it on."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from napari_paintreg.casebook.delivery import removal_of, run_project
from napari_paintreg.casebook.links import ImageWanted
from napari_paintreg.casebook.project import Project
from napari_paintreg.casebook.project_files import SUFFIX, load_project, save_project
from napari_paintreg.cradle.removal import Removal
from napari_paintreg.progress import Progress, in_steps, part
from napari_paintreg.widgets import controls, recovery
from napari_paintreg.widgets.coordinates import visible_window
from napari_paintreg.widgets.hand_off_choices import Crop, HandOffChoices
from napari_paintreg.widgets.internals import kept_panel
from napari_paintreg.widgets.jobs import JobBar
from napari_paintreg.widgets.layers import SMALLEST_LEVEL
from napari_paintreg.widgets.panel import Panel
from napari_paintreg.widgets.project_state import ProjectState, fingerprint, has_work

KEEP_MS = 3000  # between looks at whether there is new work to keep a copy of
Opened = tuple[Project, dict[str, Removal]]
Answers = dict[Path, Path | None]


def project_panel() -> QWidget:
    return kept_panel(ProjectPanel)


class ProjectPanel(Panel):
    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.jobs, self.note, self.state = (
            viewer,
            JobBar(),
            controls.Note(),
            ProjectState(viewer),
        )
        self.path: Path | None = None
        self.recovery = recovery.Recovery()
        self._name = Project().name
        self._saved: object = None  # fingerprints
        self._kept: object = None
        self._held: list[object] = []  # the pixels of the saved project's images
        self._recovered: Path | None = None

        self.new_button = controls.button(
            "New", "Close all that is open, to start on another painting", self._new
        )
        self.open_button = controls.button(
            "Open…", "Open a saved project, in place of all that is open", self._open
        )
        self.save_button = controls.button("Save", "Save the work of all panels", self.save)
        self.save_as_button = controls.button(
            "Save as…", "Save the work under another name", partial(self.save, ask=True)
        )
        self.recover_button = controls.button("Recover", "Open the work that was not saved", self._recover)
        self.discard_button = controls.button("Discard", "Delete the work that was not saved", self._discard)
        self._lost = controls.Note()
        self._recovering = controls.column(self._lost, controls.row(self.recover_button, self.discard_button))
        self.choices = HandOffChoices(self._in_view)
        self.export_button = controls.button(
            "Export all…",
            "Save these, and every mosaic, crack mask, de-cradled X-ray, figure and record",
            self._export,
        )
        body = controls.scrolling(
            self._recovering,
            controls.row(self.new_button, self.open_button, self.save_button, self.save_as_button),
            self.note,
            controls.column(self.choices, title="Hand on the aligned layers"),
        )
        controls.column(body, self.jobs, self.export_button, into=self)
        self._timer = QTimer(self, interval=KEEP_MS)
        self._timer.timeout.connect(self.keep_copy)
        self._timer.start()
        self.jobs.changed.connect(self._refresh)
        self._cropped: object = None  # the reference to which the crop belongs
        self.state.align.changed.connect(self._follow_reference)
        self._offer_recovery()
        self._refresh()

    @property
    def project(self) -> Project:
        return self.state.gather(self._name, self.choices.chosen)

    @property
    def unsaved(self) -> bool:
        return has_work(project := self.project) and fingerprint(project) != self._saved

    def entered(self) -> None:
        self._refresh()

    def closing(self) -> None:
        super().closing()
        self.keep_copy(wait=True)
        self._timer.stop()
        self.recovery.close()

    def keep_copy(self, wait: bool = False) -> None:
        if not self._timer.isActive() or not (wait or self.recovery.last.done()):
            return
        if not wait and (error := self.recovery.last.exception()):
            self.jobs.note.say(
                f"No copy of the work can be kept for recovery, so save it. {error}", controls.BAD
            )
        if self.unsaved and (now := fingerprint(project := self.project)) != self._kept:
            self._kept = now
            self.recovery.keep(project)
        if self.in_front:
            self._refresh()

    def _holds(self) -> list[object]:
        project = self.project
        return [
            image.pixels for image in (*(entry.image for entry in project.entries), *project.tiles.images)
        ]

    def save(self, ask: bool = False) -> None:
        if self.path and not any(now is then for now in self._holds() for then in self._held):
            self.path, self._name = None, Project().name  # all its images are gone: this is another painting
        path = (
            self.path
            if self.path and not ask
            else controls.ask_file(self, "Save the project", self._name + SUFFIX, SUFFIX[1:])
        )
        if path is None:
            return
        self._name = path.stem
        project = self.project

        def done(_: None) -> None:
            self.path, self._saved, self._kept = path, fingerprint(project), None
            self._held = self._holds()
            self.recovery.drop()
            if self._recovered:
                recovery.discard(self._recovered)
            self._recovered = None

        self.jobs.run(lambda progress: save_project(project, path, progress=progress), done)

    def _may_replace(self) -> bool:
        question = "The work that is open now has not been saved."
        return not self.unsaved or controls.ask_which(self, question, ["Discard it"]) is not None

    def _new(self) -> None:
        if self._may_replace():
            self.state.restore(empty := Project(), {})
            self.choices.use(empty.hand_off)
            self.path, self._name, self._recovered, self._held = None, empty.name, None, []
            self.recovery.drop()
            self._refresh()

    def _open(self) -> None:
        if path := controls.ask_file(self, "Open a project", None, SUFFIX[1:]):
            self.open(path)

    def open(self, path: Path) -> None:
        if self._may_replace():
            self._load(path, {}, lambda whole: setattr(self, "path", path if whole else None))

    def _load(self, path: Path, answers: Answers, then: Callable[[bool], object]) -> None:
        """Starts again each time the user has been asked for an image. `then` learns whether none was left out."""

        def locate(wanted: ImageWanted) -> Path | None:
            if wanted.path not in answers:
                raise wanted
            return answers[wanted.path]

        def load(progress: Progress) -> Opened | ImageWanted:
            try:
                project = load_project(path, locate=locate, progress=part(progress, 0, 0.2))
            except ImageWanted as wanted:
                return wanted
            overviews = [partial(entry.image.pyramid.overview, SMALLEST_LEVEL) for entry in project.entries]
            in_steps(overviews, part(progress, 0.2, 0.4))
            found = in_steps(
                [partial(removal_of, entry) for entry in project.entries], part(progress, 0.4, 1)
            )
            return project, {one.xray.name: one for one in found if one}

        def done(opened: Opened | ImageWanted) -> None:
            if isinstance(opened, ImageWanted):
                if self._ask_for(opened, answers):
                    self._load(path, answers, then)
                return
            self.state.restore(*opened)
            self.choices.use(opened[0].hand_off)
            self._name, self._saved = opened[0].name, None if answers else fingerprint(self.project)
            self._recovered, self._held = None, self._holds()
            self.recovery.drop()
            then(all(answers.values()))

        self.jobs.run(load, done)

    def _ask_for(self, wanted: ImageWanted, answers: Answers) -> bool:
        question = (
            f"{wanted.path} {'has changed since the project was saved' if wanted.changed else 'is missing'}."
        )
        options = ["Find it…", "Leave it out", *["Use it as it is"] * wanted.changed]
        answer = controls.ask_which(self, question, options)
        found = controls.ask_images(self, f"Find {wanted.path.name}") if answer == options[0] else []
        if answer is None or (answer == options[0] and not found):
            return False
        answers[wanted.path] = found[0] if found else None if answer == options[1] else wanted.path
        return True

    def _offer_recovery(self) -> None:
        self.left_behind = [copy for copy in recovery.left_behind() if copy != self._recovered]
        self._recovering.setVisible(bool(self.left_behind))
        if self.left_behind:
            when = time.strftime("%d %B at %H:%M", time.localtime(self.left_behind[0].stat().st_mtime))
            self._lost.say(f"Work from {when} was not saved.", controls.CAUTION)

    def _recover(self) -> None:
        copy = self.left_behind[0]

        def recovered(_: bool) -> None:
            self.path, self._saved, self._recovered = None, None, copy
            self.state.detach(copy.parent)
            self._offer_recovery()

        if self._may_replace():
            self._load(copy, {}, recovered)

    def _discard(self) -> None:
        if controls.ask_which(self, "The work that was not saved will be lost.", ["Discard it"]):
            recovery.discard(self.left_behind[0])
        self._offer_recovery()

    def _follow_reference(self) -> None:
        if self._cropped is not (reference := self.state.align.work.reference):
            self._cropped = reference
            self.choices.crop_button.setChecked(False)

    def _in_view(self) -> Crop:
        if (reference := self.state.align.work.reference) is None:
            return None
        rows, columns = visible_window(self.viewer, reference)
        left, top, right, bottom = map(int, (columns.start, rows.start, columns.stop, rows.stop))
        return (left, top, right, bottom) if left < right and top < bottom else None

    def _export(self) -> None:
        project = self.project
        if folder := controls.ask_folder(self, "Folder for all the outputs"):
            self.jobs.run_with_consent(
                lambda replace, progress: run_project(project, folder, replace=replace, progress=progress),
                lambda files: self.jobs.note.say(f"Saved {len(files)} files in {folder}.", controls.GOOD),
            )

    def _refresh(self) -> None:
        project, idle = self.project, not self.jobs.busy
        if not project.entries and not project.tiles.images:
            self.note.say("Open a project here, or drop images on the window to start one.")
        elif self.unsaved:
            self.note.say(f"{self.path or 'This work'} has changes that are not saved.", controls.CAUTION)
        else:
            self.note.say(
                f"{self.path} is saved." if self.path else "Nothing has been done to the images yet."
            )
        for button in (self.save_button, self.save_as_button):
            button.setEnabled(idle and bool(project.entries or project.tiles.images))
        for button in (self.new_button, self.open_button, self.recover_button):
            button.setEnabled(idle)
        self.export_button.setEnabled(idle and has_work(project))
