"""The open project, its one history of Undo, and the file that it belongs to."""

from dataclasses import dataclass, replace
from pathlib import Path

from psygnal import Signal

from napari_paintreg.project.model import Project
from napari_paintreg.project.results import Results

MOST_UNDO = 300  # steps that are remembered


@dataclass(frozen=True)
class _Change:
    """A project to go back or forward to, and the `words` for the edit that lies between."""

    project: Project
    words: str


class Workspace:
    """Takes edits and announces them. It knows nothing of the window."""

    changed = Signal()
    replaced = Signal()  # another painting is open; `changed` follows

    def __init__(self) -> None:
        self.start(Project())

    def start(self, project: Project, path: Path | None = None, *, saved: bool = True) -> None:
        """Put another project in place of the open one, with no history."""
        self.project, self.path, self.results = project, path, Results()
        self._saved = project if saved else None
        self._held = [image.pixels for image in project.images]  # those of the project that `path` holds
        self._past: list[_Change] = []
        self._future: list[_Change] = []
        self._merging: object = None
        self.replaced.emit()
        self.changed.emit()

    def edit(self, project: Project, words: str, *, merge: object = None) -> None:
        """Take a changed project. Edits in a row with the same `merge`, as in one drag, are undone together."""
        if project is self.project:
            return
        if project.reference is None and project.entries:
            project = project.with_reference(project.entries[0].name)
        if merge is None or merge != self._merging:
            self._past = [*self._past[1 - MOST_UNDO :], _Change(self.project, words)]
        self.project, self._merging, self._future = project, merge, []
        self.changed.emit()

    @property
    def to_undo(self) -> str | None:
        """What `undo` would take back, in words."""
        return self._past[-1].words if self._past else None

    @property
    def to_redo(self) -> str | None:
        return self._future[-1].words if self._future else None

    def undo(self) -> None:
        self._move(self._past, self._future)

    def redo(self) -> None:
        self._move(self._future, self._past)

    def _move(self, source: list[_Change], target: list[_Change]) -> None:
        if source:
            change = source.pop()
            target.append(_Change(self.project, change.words))
            self.project, self._merging = change.project, None
            self.changed.emit()

    @property
    def file(self) -> Path | None:
        """Where Save writes. Once none of the images that were saved there is left, this is another painting."""
        same = any(image.pixels is pixels for image in self.project.images for pixels in self._held)
        return self.path if same else None

    @property
    def named(self) -> Project:
        """The project, called after its file."""
        return replace(self.project, name=self.file.stem) if self.file else self.project

    @property
    def unsaved(self) -> bool:
        return self.project is not self._saved and (self.file is not None or self.project.has_work)

    def was_saved(self, project: Project, path: Path) -> None:
        """Note that `project`, which later edits may have left behind, is now in a file."""
        self.path, self._saved, self._merging = path, project, None
        self._held = [image.pixels for image in project.images]
        self.changed.emit()
