"""napari as an application for conservators: our menus, steps and list of images in place of its own."""

import gc
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari
import npe2
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QApplication, QDockWidget, QMenu, QWidget

from napari_paintreg.project.files import SUFFIX
from napari_paintreg.project.recovery import recent_projects
from napari_paintreg.widgets.application.manual import Manual, manual_folder
from napari_paintreg.widgets.application.start_page import StartPage
from napari_paintreg.widgets.application.top_bar import TopBar
from napari_paintreg.widgets.application.trouble_box import TroubleBox
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session
from napari_paintreg.widgets.viewer import internals

PLUGIN, TITLE = "napari-paintreg", "Paintreg"
LIST, FIRST_STEP = "Project", "Align"


class Application:
    """The steps are the panels that `napari.yaml` lists, in its order."""

    def __init__(self) -> None:
        self.viewer = viewer = napari.Viewer(title=TITLE, show=False, show_welcome_screen=False)
        self.session, self.window = Session.of(viewer), internals.main_window(viewer)
        self.session.in_application, self.step = True, FIRST_STEP
        self.window.paintreg_application = self  # the window keeps it alive
        self._docks: dict[str, QDockWidget] = {}
        self._started = False
        self.manual: Manual | None = None
        offered = npe2.PluginManager.instance().get_manifest(PLUGIN).contributions
        tips = {command.id: command.title for command in offered.commands}
        steps = [(one.display_name, tips[one.command]) for one in offered.widgets if one.display_name != LIST]
        self.bar = TopBar(self.session, steps, self.show_step, self.help)
        self.window.addToolBar(Qt.TopToolBarArea, self.bar)
        self.start_page = StartPage(self.session, internals.canvas_area(viewer), self._join)
        self.images = self.panel(LIST)
        self.trouble = TroubleBox(self.session, self.window)
        for owner in (self.window, QApplication.instance()):
            owner.setWindowIcon(QIcon(str(Path(__file__).with_name("icon.png"))))
        self._make_menus()
        internals.take_drops(
            viewer,
            lambda names: controls.soon(self.window, lambda: self.session.files.open(list(map(Path, names)))),
        )
        self.session.refreshed.connect(self._refresh)
        self.session.workspace.replaced.connect(lambda: setattr(self, "_started", False))
        viewer.show()
        for part in (*internals.own_docks(viewer), self.window.statusBar()):
            part.hide()
        self.window.showMaximized()
        gc.freeze()  # napari collects garbage whenever a layer is removed; this spares it the modules and the window

    def run(self, paths: Sequence[Path] = ()) -> None:
        """Open some files, and go on until the window is closed."""
        controls.soon(
            self.window, lambda: setattr(sys, "excepthook", self.trouble.report)
        )  # after napari's own
        controls.soon(self.window, lambda: self.session.files.open(paths))
        if sys.platform == "darwin":
            QApplication.instance().installEventFilter(Finder(self))
        napari.run()

    def panel(self, name: str) -> Any:
        """It is made when it is first wanted."""
        area = "left" if name == LIST else "right"
        dock, panel = self.viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=False, area=area)
        if name not in self._docks:
            self._docks[name] = dock
            internals.make_plain(dock)
            dock.hide()
        return panel

    def show_step(self, name: str) -> Any:
        self.step, self._started, panel = name, True, self.panel(name)
        self._arrange()
        return panel

    def help(self) -> None:
        page = f"docs/{self.step.lower()}.md"
        self.manual = self.manual or Manual(self.window)
        self.manual.open_page(page if self._started and (manual_folder() / page).exists() else "README.md")

    def _join(self) -> None:
        self.show_step("Mosaic").add_files()

    def _refresh(self) -> None:
        workspace = self.session.workspace
        name = workspace.file.stem if workspace.file else "Untitled" if workspace.project.images else None
        self.viewer.title = f"{name}{' *' * workspace.unsaved} - {TITLE}" if name else TITLE
        if workspace.project.images and not self._started:
            self.show_step(FIRST_STEP if workspace.project.entries else "Mosaic")
        self._arrange()

    def _arrange(self) -> None:
        empty = not self.session.project.images and not self.viewer.layers
        wanted = [self.step] * self._started + [LIST] * bool(self.session.project.entries)
        for name, dock in sorted(self._docks.items(), key=lambda each: each[0] in wanted):
            if dock.isVisibleTo(self.window) != (name in wanted):
                dock.setVisible(name in wanted)
                if name in wanted:
                    self.window.resizeDocks([dock], [dock.widget().minimumWidth()], Qt.Horizontal)
        self.bar.light(self.step if self._started else None)
        self.start_page.setVisible(empty)

    def _make_menus(self) -> None:
        """napari's own come back with its list of layers."""
        session, files, bar = self.session, self.session.files, self.window.menuBar()
        self._napari_menus = bar.actions()

        def menu(title: str, *entries: tuple[str, str, Callable[[], object]]) -> QMenu:
            made = QMenu(title, bar)
            bar.insertMenu(self._napari_menus[0], made)
            for text, key, call in entries:
                made.addAction(f"{text}\t{key}".strip()).triggered.connect(lambda *_, call=call: call())
                if key:
                    session.shortcuts.add(key, call)
            return made

        filing = menu(
            "&File",
            ("New", "Ctrl+N", files.new),
            ("Open images…", "Ctrl+O", files.ask_for_images),
            ("Open the files of one scan…", "", files.ask_for_scan),
            ("Open a project…", "Ctrl+Shift+O", files.ask_for_project),
            ("Open the sample", "", files.open_sample),
            ("Open the canvas sample", "", lambda: files.open_sample(canvas=True)),
            ("Save", "Ctrl+S", files.save),
            ("Save as…", "Ctrl+Shift+S", lambda: files.save(ask=True)),
            ("Export…", "Ctrl+E", lambda: self.show_step("Export")),
            ("Quit", "", lambda: self.window.close(quit_app=True, confirm_need=True)),
        )
        recent = QMenu("Recent projects", filing)
        filing.insertMenu(filing.actions()[4], recent)
        recent.aboutToShow.connect(lambda: self._list_recent(recent))
        menu("&Edit", ("Undo", "Ctrl+Z", session.undo), ("Redo", "Ctrl+Shift+Z", session.redo))
        menu(
            "&View",
            ("Fit", "Ctrl+0", session.stage.fit),
            ("100 %", "Ctrl+1", self.bar.actual_button.click),
            ("napari's layers and menus", "", self.toggle_napari),
        )
        menu("&Help", ("Manual", "F1", self.help))
        session.shortcuts.enable(True)
        for action in self._napari_menus:
            action.setVisible(False)

    def _list_recent(self, menu: QWidget) -> None:
        menu.clear()
        for path in recent_projects():
            menu.addAction(controls.literal(str(path))).triggered.connect(
                lambda *_, path=path: self.session.files.open([path])
            )

    def toggle_napari(self) -> None:
        shown = not self._napari_menus[0].isVisible()
        for part in (*self._napari_menus, *internals.own_docks(self.viewer), self.window.statusBar()):
            part.setVisible(shown)


class Finder(QObject):
    """macOS tells a program of a double-clicked project by an event, and not on its command line."""

    def __init__(self, application: Application) -> None:
        super().__init__(application.window)
        self._application = application

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        if event.type() == QEvent.FileOpen and (path := Path(event.file())).suffix == SUFFIX:
            controls.soon(self._application.window, lambda: self._application.session.files.open([path]))
            return True
        return False
