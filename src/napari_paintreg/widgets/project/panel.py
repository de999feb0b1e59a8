"""The Project panel: the images and their versions, their contrast, and opening and saving."""

from dataclasses import replace
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_paintreg.images.image import Modality
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.jobs import JobBar
from napari_paintreg.widgets.project.contrast import ContrastControl
from napari_paintreg.widgets.project.image_list import ImageList
from napari_paintreg.widgets.project.recovery_offer import RecoveryOffer
from napari_paintreg.widgets.session import Session

WIDTH = 215  # px


class ProjectPanel(QWidget):
    """It stands beside the other panels, and never in front of them."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.session = session = Session.of(napari_viewer)
        self.images, self.contrast, self.offer, self.note = (
            ImageList(session),
            ContrastControl(session),
            RecoveryOffer(session),
            controls.Note(),
        )
        files = session.files
        self.add_button = controls.button(
            "Add…", "Open further images of this painting", files.ask_for_images
        )
        self.remove_button = controls.button(
            "Remove", "Take the chosen image or version out of the project", self._remove
        )
        tip = "What kind of image this is. It is guessed from its name, and chooses the false colour."
        self.modality = controls.choice(Modality, tip, self._modality_chosen)
        self.new_button = controls.button("New", "Start on another painting", files.new)
        self.open_button = controls.button(
            "Open…", "Open a saved project, in place of this one", files.ask_for_project
        )
        self.save_button = controls.button("Save", "Save all the work (Ctrl+S)", files.save)
        self.save_as_button = controls.button(
            "Save as…", "Save the work under another name", lambda: files.save(ask=True)
        )
        filing = controls.column(
            self.offer,
            controls.row(self.new_button, self.open_button),
            controls.row(self.save_button, self.save_as_button),
            JobBar(session.jobs),
        )
        self._chosen = controls.column(controls.row("Kind", self.modality), self.contrast)
        controls.column(
            self.images,
            controls.row(self.add_button, self.remove_button),
            self._chosen,
            self.note,
            filing,
            into=self,
        )
        filing.setVisible(not session.in_application)  # whose menus and start page have all that
        self.setMinimumWidth(WIDTH)
        session.refreshed.connect(self._refresh)
        session.keep_in_step(self)

    def _refresh(self) -> None:
        project, chosen, workspace = self.session.project, self.session.chosen, self.session.workspace
        self.images.refresh()
        self.contrast.refresh()
        self.contrast.setVisible(not (self.session.front and self.session.front.sets_contrast))
        for control in (self.remove_button, self._chosen):
            control.setEnabled(chosen is not None)
        for button in (self.save_button, self.save_as_button):
            button.setEnabled(bool(project.images))
        self.modality.setCurrentText(project[chosen].image.modality if chosen else Modality.OTHER)
        if not self.session.in_application:
            state = "has changes that are not saved" if workspace.unsaved else "is saved"
            self.note.say(
                f"{workspace.file or 'This work'} {state}." * bool(workspace.unsaved or workspace.file)
            )

    def _remove(self) -> None:
        session, name = self.session, self.session.chosen or ""
        if session.project.step(name) or session.sources.may_remove({session.sources.layers[name]}):
            session.put_down()
            session.edit(session.project.without(name), f"removing {name}")

    def _modality_chosen(self) -> None:
        entry = self.session.project[self.session.chosen or ""]
        image = replace(entry.image, modality=self.modality.currentText())
        self.session.edit(self.session.project.with_entry(entry.name, image=image), "the kind of an image")
