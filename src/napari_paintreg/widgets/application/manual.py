"""The manual, in a window of its own. It comes with the program, so it needs no network."""

import re
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices, QImage, QTextDocument
from qtpy.QtWidgets import QDialog, QTextBrowser, QWidget

from napari_paintreg.widgets.common import controls

PICTURE_WIDTH = 780  # px


def manual_folder() -> Path:
    """That of the README: in the installed package, or else in the repository."""
    package = Path(__file__).parents[2]
    return package / "manual" if (package / "manual").is_dir() else package.parents[1]


class _Pages(QTextBrowser):
    def loadResource(self, kind: int, url: QUrl) -> Any:
        if url.path().endswith((".jpg", ".png")):
            picture = QImage(self.source().resolved(url).toLocalFile())
            return picture.scaledToWidth(min(picture.width(), PICTURE_WIDTH), Qt.SmoothTransformation)
        return super().loadResource(kind, url)


class Manual(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, windowTitle="Paintreg manual")
        self.pages = _Pages(openLinks=False, styleSheet="background: white; color: #222; padding: 12px;")
        self.pages.anchorClicked.connect(self._follow)
        contents = controls.button(
            "Contents", "The first page", lambda: self.open_page("README.md", "manual")
        )
        controls.column(
            controls.row(controls.button("Back", "The page before", self.pages.backward), contents),
            self.pages,
            into=self,
        )
        self.resize(PICTURE_WIDTH + 80, 700)

    def open_page(self, name: str, heading: str = "") -> None:
        url = QUrl.fromLocalFile(str(manual_folder() / name))
        url.setFragment(heading)
        self._follow(url)
        self.show()
        self.raise_()

    def _follow(self, link: QUrl) -> None:
        url = self.pages.source().resolved(link)
        if not url.isLocalFile():
            QDesktopServices.openUrl(url)
            return
        self.pages.setSource(QUrl.fromLocalFile(url.toLocalFile()), QTextDocument.MarkdownResource)
        block = self.pages.document().begin()
        while url.fragment() and block.isValid():
            slug = re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and slug == url.fragment():
                top = self.pages.document().documentLayout().blockBoundingRect(block).top()
                self.pages.verticalScrollBar().setValue(int(top))
            block = block.next()
