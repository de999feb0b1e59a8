"""What the panels of one window share: the workspace, the jobs, the chosen image and the tool in hand."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from qtpy.QtCore import QObject, QTimer, Signal
from qtpy.QtWidgets import QPushButton, QWidget

from napari_paintreg.progress import Progress
from napari_paintreg.project.model import Project
from napari_paintreg.project.workspace import Workspace
from napari_paintreg.steps.step import Gives, Made, Step
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.jobs import Jobs
from napari_paintreg.widgets.project.file_actions import FileActions
from napari_paintreg.widgets.viewer import internals
from napari_paintreg.widgets.viewer.drawings import Drawings
from napari_paintreg.widgets.viewer.sources import Sources
from napari_paintreg.widgets.viewer.stage import Stage

if TYPE_CHECKING:
    from napari_paintreg.widgets.common.panel import Panel

Value = TypeVar("Value")


class Session(QObject):
    """After any change it mirrors the project in napari's layers, and refreshes the panels that are in view."""

    refreshed = Signal()

    @classmethod
    def of(cls, viewer: Any) -> "Session":
        """A viewer's one session. It outlives the panels, so that closing one loses no work."""
        viewer = getattr(viewer, "__wrapped__", viewer)
        window = internals.main_window(viewer)
        if not hasattr(window, "paintreg_session"):
            window.paintreg_session = cls(viewer)
        return window.paintreg_session

    def __init__(self, viewer: Any) -> None:
        super().__init__(internals.main_window(viewer))
        self.viewer, self.workspace, self.jobs = viewer, Workspace(), Jobs(self)
        self._listed = self.in_application = self.closed = self.as_captured = False
        self._chosen: str | None = None
        self._in_view: list[Panel] = []
        self._tool: QPushButton | None = None
        self._computed: dict[Hashable, tuple[object, Any]] = {}
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self._refresh)
        self.sources, self.stage = Sources(self), Stage(self)
        self.drawings, self.files = Drawings(self), FileActions(self)
        keys: dict[str, Callable[[], object]] = {
            "Ctrl+S": self.files.save,
            "Ctrl+Z": self.undo,
            "Ctrl+Shift+Z": self.redo,
            "Ctrl+Y": self.redo,
        }
        keys |= {"Y": lambda: self.front.flip() if self.front else None}
        self.shortcuts = internals.Shortcuts(viewer, keys)
        self.workspace.changed.connect(self.refresh_soon)
        self.workspace.replaced.connect(self._start_afresh)
        self.jobs.changed.connect(self.refresh_soon)
        internals.adapt(viewer, self._close, self.files.may_close, self.sources.may_remove)
        self.sources.adopt_all()
        self.refresh_soon()

    @property
    def project(self) -> Project:
        return self.workspace.project

    def edit(self, project: Project, words: str, merge: object = None) -> None:
        """Take a changed project. `words` name the edit for Undo."""
        self.workspace.edit(project, words, merge=merge)

    def set_step(self, step: Step[Any], words: str, merge: object = None) -> None:
        """Add a step, or change one."""
        if step is not self.project.step(step.name):
            self.edit(self.project.with_step(step), words, merge)

    def undo(self) -> None:
        self.drawings.collect()
        self.jobs.try_again()
        self.workspace.undo()

    def redo(self) -> None:
        self.jobs.try_again()
        self.workspace.redo()

    @property
    def folder(self) -> Path:
        """The painting's, in which dialogs start."""
        paths = filter(None, [self.workspace.file, *self.project.originals])
        return next((path.parent for path in paths if path.parent.is_dir()), Path.home())

    @property
    def chosen(self) -> str | None:
        """The image, version or result that the user looks at. If that is gone, what it was made from."""
        project, name = self.project, self._chosen
        if name in project:
            return name
        sources = [
            one
            for entry in project.entries
            for one in project.versions(entry.name)
            if name and name.startswith(f"{one} ")
        ]
        return max(sources, key=len, default=project.reference)

    @property
    def chosen_version(self) -> str | None:
        """The same; or, for marks such as cracks, the picture that they lie on."""
        step = self.project.step(name := self.chosen)
        return step.source if step and step.gives is not Gives.VERSION else name

    def choose(self, name: str | None, as_captured: bool = False) -> None:
        """Look at an image: where it lies on the reference, if it has a place there, unless `as_captured`."""
        if name != self._chosen:
            self.jobs.try_again()
        self._chosen, self.as_captured = name, as_captured
        self.refresh_soon()

    def tool(self, text: str, tip: str) -> QPushButton:
        """A button that stays lit while its tool is in hand. Taking one up puts down any other."""

        def toggled(on: bool) -> None:
            if on:
                self.put_down()
                self.jobs.say("")
            self._tool = button if on else None
            self.refresh_soon()

        button = controls.toggle(text, tip, toggled)
        return button

    def put_down(self) -> None:
        if self._tool:
            self._tool.setChecked(False)

    @property
    def front(self) -> "Panel | None":
        return self._in_view[-1] if self._in_view else None

    def set_in_view(self, panel: "Panel", in_view: bool) -> None:
        if in_view == (panel in self._in_view) or self.closed:
            return
        self.put_down()
        self._in_view = [one for one in self._in_view if one is not panel] + [panel] * in_view
        self.shortcuts.enable(self._listed or bool(self._in_view))
        panel.entered() if in_view else panel.left()
        self.refresh_soon()

    def keep_in_step(self, panel: QWidget) -> None:
        """While the Project panel exists, the canvas shows what is chosen in it, and our keys work."""

        def gone() -> None:
            self._listed = False

        self._listed = True
        panel.destroyed.connect(gone)
        self.shortcuts.enable(True)
        self.refresh_soon()

    def computed(
        self, key: Hashable, token: object, work: Callable[[Progress], Value], *, stale: bool = False
    ) -> Value | None:
        """What `work` gives for `token`, if that is at hand. Otherwise it is started, and a refresh will follow.

        With `stale`, the value for an earlier token is given meanwhile.
        """

        def done(value: Value) -> None:
            self._computed[key] = token, value
            self.refresh_soon()

        known = self._computed.get(key)
        if known and known[0] == token:
            return known[1]
        self.jobs.follow(key, token, work, done)
        return known[1] if known and stale else None

    def last_computed(self, key: Hashable) -> Any:
        """The latest value under a key, however stale; None if there is none."""
        return self._computed.get(key, (None, None))[1]

    def made(self, step: Step[Value]) -> Made[Value] | None:
        """A step's result, which may be stale or a draft. If so, it is being made, and a refresh will follow."""
        project, results = self.project, self.workspace.results
        if not self.is_current(step):
            source = results.input(project, step.source)
            due = (step.draft(results.earlier(step, source)) if source else None) or step
            self.jobs.follow(
                step.name,
                _lineage(project, due),
                lambda progress: results.make(project, due, progress),
                lambda _: self.refresh_soon(),
            )
        return results.latest(project, step)

    def is_current(self, step: Step[Any]) -> bool:
        return self.workspace.results.current(self.project, step) is not None

    @property
    def settled(self) -> bool:
        """Whether nothing is running, and all that is shown is up to date."""
        return self.jobs.idle and not self._timer.isActive()

    def refresh_soon(self) -> None:
        if not self.closed:
            self._timer.start()

    def _refresh(self) -> None:
        self.drawings.collect(changed_only=True)
        self.sources.mirror()
        self.drawings.mirror()
        for panel in self._in_view:
            panel.refresh()
        with self.stage.drawing():
            if self.front and self.project.entries + self.project.tiles.images:
                self.front.draw(self.stage)
            elif self._listed:
                self.stage.chosen()
        self.refreshed.emit()

    def _start_afresh(self) -> None:
        self.put_down()
        self.jobs.abandon()
        self._chosen, self.as_captured, self._computed = None, False, {}
        self.stage.clear()

    def _close(self) -> None:
        """The window is about to close, and still has its layers."""
        if not self.closed:
            self.drawings.collect()
            self.closed = True
            self._timer.stop()
            self.jobs.abandon()
            self.files.close()
            self.stage.clear()


def _lineage(project: Project, step: Step[Any]) -> object:
    """Equal for as long as a step would give the same result."""
    inputs = ((name, project.step(name)) for name in step.inputs)
    return step, [
        (_lineage(project, made) if made else project[name].image, project.placed(name), project.scale(name))
        for name, made in inputs
    ]
