"""New, Open, Save and Recover, with the questions that keep work from being lost."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtCore import QTimer

from napari_paintreg.errors import Cancelled, FileError, UsageError
from napari_paintreg.images.envi import header_of
from napari_paintreg.images.image import Image
from napari_paintreg.images.reader import entries_of, is_image
from napari_paintreg.images.stack_reader import in_natural_order, read_any, read_stack
from napari_paintreg.progress import Progress, in_steps, part
from napari_paintreg.project import recovery
from napari_paintreg.project.files import SUFFIX, load_project, save_project
from napari_paintreg.project.links import ImageWanted
from napari_paintreg.project.model import Project
from napari_paintreg.records.outputs import output_files
from napari_paintreg.sample.canvas import make_canvas_sample
from napari_paintreg.sample.capture import make_sample
from napari_paintreg.widgets.common import controls, dialogs
from napari_paintreg.widgets.common.jobs import waited_for
from napari_paintreg.widgets.viewer.layers import levels_of

if TYPE_CHECKING:
    from napari_paintreg.widgets.session import Session

KEEP_MS = 3000  # between looks at whether there is new work to keep a copy of
SAVE, DISCARD = "Save", "Don't save"


class FileActions:
    def __init__(self, session: "Session") -> None:
        self._session, self._workspace, self._jobs = session, session.workspace, session.jobs
        self.recovery, self.left_behind = recovery.Recovery(), recovery.left_behind()
        self._kept: Project | None = None
        self._recovered: Path | None = None
        self._discarded: Project | None = None
        self._timer = QTimer(session, interval=KEEP_MS)
        self._timer.timeout.connect(self.keep_copy)
        self._timer.start()

    def new(self) -> None:
        if self._may_replace():
            self._start(Project())

    def ask_for_images(self) -> None:
        self.open(dialogs.ask_images("Open images of one painting", self._session.folder))

    def ask_for_scan(self) -> None:
        """Open several files as the bands of one stack."""
        paths = in_natural_order(dialogs.ask_images("Open the files of one scan", self._session.folder))
        if len(paths) < 2:
            return self.open(paths)
        with self._jobs.reporting():
            return self.add(
                [waited_for(lambda progress: read_stack(paths, progress=progress), "Opening the scan")]
            )

    def ask_for_project(self) -> None:
        if path := dialogs.ask_to_open("Open a project", self._session.folder, SUFFIX):
            self.open([path])

    def open(self, paths: Sequence[Path]) -> None:
        """One project, in place of the open one; or images and folders of them, which join it."""
        with self._jobs.reporting():
            if any(path.suffix == SUFFIX for path in paths):
                if len(paths) > 1:
                    raise UsageError("Open either images or one project.")
                if self._may_replace():
                    project, whole, same = self._load(paths[0])
                    self._start(project, paths[0] if whole else None, saved=same)
                    recovery.remember(paths[0])
            elif paths:
                self._open_images(paths)

    def open_sample(self, canvas: bool = False) -> None:
        with self._jobs.reporting():
            if self._may_replace():
                images = waited_for(
                    lambda _: (make_canvas_sample() if canvas else make_sample()).images,
                    "Painting the sample",
                )
                self._start(Project())
                self.add(images)

    def add(self, images: Sequence[Image]) -> None:
        project = before = self._session.project
        for image in images:
            project = project.with_image(image)
        self._session.edit(project, "opening images")
        if images:
            self._session.choose(project.entries[-1].name if before.entries else project.reference)

    def _open_images(self, paths: Sequence[Path]) -> None:
        """A file that cannot be read is named, and the others are opened."""

        def read(path: Path, progress: Progress) -> Image | FileError:
            try:
                levels_of(image := read_any(path, part(progress, 0, 0.8)), part(progress, 0.8, 1))
            except FileError as error:
                return error
            return image

        files = [
            one for path in paths for one in (filter(is_image, entries_of(path)) if path.is_dir() else [path])
        ]
        files = list(dict.fromkeys(header_of(one) or one for one in files))  # a cube is two files
        if not files:
            raise FileError(paths[0], "it holds no images")
        opened = waited_for(
            partial(in_steps, [partial(read, path) for path in files]), f"Opening {files[0].name}"
        )
        self.add([image for image in opened if isinstance(image, Image)])
        self._jobs.say(
            "\n".join(str(error) for error in opened if isinstance(error, FileError)), controls.BAD
        )

    def save(self, ask: bool = False) -> bool:
        """Whether it was saved."""
        session, path = self._session, self._workspace.file
        session.drawings.collect()
        project = session.project
        if not project.images:
            return False
        if ask or path is None:
            name = path.stem if path else project.name
            path = dialogs.ask_to_save("Save the project", output_files(session.folder, name, SUFFIX)[0])
        if path is None:
            return False
        with self._jobs.reporting():
            named = replace(project, name=path.stem)
            waited_for(lambda progress: save_project(named, path, progress=progress), f"Saving {path.name}")
            self._workspace.was_saved(project, path)
            recovery.remember(path)
            self._drop_copies()
            if others := session.drawings.not_kept:
                self._jobs.say(
                    f"Saved {path}, without these layers of napari's: {', '.join(others)}.", controls.CAUTION
                )
            else:
                self._jobs.say(f"Saved {path}.", controls.GOOD)
            return True
        return False

    def may_close(self) -> bool | None:
        """None if it is for napari to ask, as we hold nothing or not all."""
        session = self._session
        session.drawings.collect()
        if not (session.in_application or self._workspace.unsaved):
            return None
        return self._may_replace()

    def _may_replace(self) -> bool:
        self._session.drawings.collect()
        if not self._workspace.unsaved:
            return True
        answer = dialogs.ask_which(f"Save the changes to {self._workspace.named.name}?", [SAVE, DISCARD])
        self._discarded = self._session.project if answer == DISCARD else None
        return answer == DISCARD or (answer == SAVE and self.save())

    def _start(self, project: Project, path: Path | None = None, *, saved: bool = True) -> None:
        self._recovered = None
        self._drop_copies()
        self._workspace.start(project, path, saved=saved)

    def _load(self, path: Path) -> tuple[Project, bool, bool]:
        """The project; whether none of its images was left out; and whether none had to be asked for."""
        answers: dict[Path, Path | None] = {}

        def locate(wanted: ImageWanted) -> Path | None:
            if wanted.path not in answers:
                raise wanted
            return answers[wanted.path]

        def load(progress: Progress) -> Project:
            project = load_project(path, locate=locate, progress=part(progress, 0, 0.5))
            in_steps([partial(levels_of, entry.image) for entry in project.entries], part(progress, 0.5, 1))
            return project

        while True:
            try:
                return waited_for(load, f"Opening {path.name}"), all(answers.values()), not answers
            except ImageWanted as wanted:
                answers[wanted.path] = _ask_for(wanted, path.parent)

    def keep_copy(self, wait: bool = False) -> None:
        """Keep unsaved work where it outlives a crash."""
        if not (wait or self.recovery.last.done()):
            return
        if not wait and (error := self.recovery.last.exception()):
            self._jobs.say(f"No copy of the work can be kept for recovery, so save it. {error}", controls.BAD)
        if self._workspace.unsaved and self._session.project is not self._kept:
            self._kept = self._session.project
            self.recovery.keep(self._workspace.named, self._workspace.file)

    def _drop_copies(self) -> None:
        self.recovery.drop()
        if self._recovered:
            recovery.discard(self._recovered)
        self._kept = self._recovered = None

    def recover(self) -> None:
        """Open the latest work that was left behind, under the name that it had."""
        copy = self.left_behind[0]
        with self._jobs.reporting():
            if self._may_replace():
                project, whole, _ = self._load(copy)
                self._start(project, recovery.origin_of(copy) if whole else None, saved=False)
                self._recovered, self.left_behind = copy, self.left_behind[1:]

    def discard_left_behind(self) -> None:
        if dialogs.ask_which("The work that was not saved will be lost.", ["Discard it"]):
            recovery.discard(self.left_behind.pop(0))
            self._session.refresh_soon()

    def close(self) -> None:
        self._timer.stop()
        if self._discarded is self._session.project:
            self._drop_copies()
        else:
            self.keep_copy(wait=True)
        self.recovery.close()


def _ask_for(wanted: ImageWanted, folder: Path) -> Path | None:
    """The file to take for one that is missing or has changed; None to leave it out. Raises `Cancelled`."""
    options = ["Find it…", "Leave it out", *["Use it as it is"] * wanted.changed]
    state = "has changed since the project was saved" if wanted.changed else "is missing"
    answer = dialogs.ask_which(f"{wanted.path} {state}.", options)
    if answer == options[0] and (found := dialogs.ask_images(f"Find {wanted.path.name}", folder)):
        return found[0]
    if answer in (None, options[0]):
        raise Cancelled
    return None if answer == options[1] else wanted.path
