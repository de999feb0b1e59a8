"""The questions that stop the user. Those for files start in the painting's folder."""

from pathlib import Path

from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QColor, QDesktopServices
from qtpy.QtWidgets import QApplication, QColorDialog, QFileDialog, QInputDialog, QMessageBox

from napari_paintreg.images.reader import SUFFIXES


def ask_to_open(title: str, folder: Path, suffix: str) -> Path | None:
    chosen = QFileDialog.getOpenFileName(
        QApplication.activeWindow(), title, str(folder), f"{suffix} (*{suffix})"
    )[0]
    return Path(chosen) if chosen else None


def ask_to_save(title: str, suggested: Path) -> Path | None:
    """The answer has the suffix of the suggestion."""
    suffix = suggested.suffix
    chosen = QFileDialog.getSaveFileName(
        QApplication.activeWindow(), title, str(suggested), f"{suffix} (*{suffix})"
    )[0]
    if not chosen:
        return None
    path = Path(chosen.removesuffix(suffix) + suffix)
    unasked = path != Path(chosen) and path.exists()  # the dialog knew only the name without its suffix
    return None if unasked and not ask_which(f"{path} exists.", ["Replace it"]) else path


def ask_images(title: str, folder: Path) -> list[Path]:
    kinds = f"Images (*{' *'.join(SUFFIXES)});;All files (*)"
    return list(
        map(Path, QFileDialog.getOpenFileNames(QApplication.activeWindow(), title, str(folder), kinds)[0])
    )


def ask_folder(title: str, folder: Path) -> Path | None:
    chosen = QFileDialog.getExistingDirectory(QApplication.activeWindow(), title, str(folder))
    return Path(chosen) if chosen else None


def ask_which(question: str, options: list[str]) -> str | None:
    """One of the options, or None for Cancel."""
    parent = QApplication.activeWindow()
    box = QMessageBox(
        QMessageBox.Warning, "Paintreg", question, QMessageBox.Cancel, parent, textFormat=Qt.PlainText
    )
    buttons = {box.addButton(option, QMessageBox.AcceptRole): option for option in options}
    box.exec()
    return buttons.get(box.clickedButton())


def ask_text(question: str, suggested: str) -> str | None:
    text, given = QInputDialog.getText(QApplication.activeWindow(), "Paintreg", question, text=suggested)
    return text.strip() if given else None


def ask_colour(suggested: str) -> str | None:
    colour = QColorDialog.getColor(QColor(suggested), QApplication.activeWindow())
    return colour.name() if colour.isValid() else None


def show_in_system(path: Path) -> None:
    """Open a file or a folder, as a double-click would."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))
