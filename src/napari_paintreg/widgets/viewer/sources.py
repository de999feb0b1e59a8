"""Keep napari's image layers and the project's source images the same, whichever of them changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from napari.layers import Image as ImageLayer

from napari_paintreg.viewing.layers import Look
from napari_paintreg.widgets.common import dialogs
from napari_paintreg.widgets.viewer.layers import (
    KEY,
    discard,
    image_of,
    is_picture,
    look_of,
    make_layer,
    own_limits,
    show_in,
)

if TYPE_CHECKING:
    from napari_paintreg.widgets.session import Session


class Sources:
    def __init__(self, session: "Session") -> None:
        self._session, self._viewer = session, session.viewer
        self.layers: dict[str, ImageLayer] = {}  # by the names of their entries
        self._mirroring = False
        self._viewer.layers.events.inserted.connect(self._inserted)
        self._viewer.layers.events.removed.connect(self._removed)

    @contextmanager
    def mirroring(self) -> Iterator[None]:
        """What is done to the layers within this is not the user's doing."""
        before, self._mirroring = self._mirroring, True
        try:
            yield
        finally:
            self._mirroring = before

    @property
    def by_user(self) -> bool:
        """Whether a change to a layer is an edit."""
        return not (self._mirroring or self._session.closed)

    def adopt_all(self) -> None:
        for layer in list(self._viewer.layers):
            self._adopt(layer)

    def mirror(self) -> None:
        project, spare, layers = self._session.project, list(self.layers.values()), {}
        for entry in project.entries:
            if same := [layer for layer in spare if layer.metadata[KEY].image.pixels is entry.image.pixels]:
                layers[entry.name] = next((layer for layer in same if layer.name == entry.name), same[0])
                spare.remove(layers[entry.name])
        with self.mirroring():
            for layer in spare:
                discard(self._viewer, layer)
            for entry in project.entries:
                if entry.name not in layers:
                    layers[entry.name] = layer = make_layer(entry.image)
                    layer.visible = False  # until the stage shows it
                    self._watch(self._viewer.add_layer(layer))
                if layers[entry.name].name != entry.name and entry.name not in self._viewer.layers:
                    layers[entry.name].name = entry.name
                show_in(layers[entry.name], project.looks.get(entry.name, Look()))
        self.layers = layers

    def limits(self, name: str) -> tuple[float, float]:
        """An entry's black and white, unless the user says otherwise."""
        return own_limits(self.layers[name])

    def may_remove(self, layers: set[Any]) -> bool:
        """Ask, if work rests on any of these layers."""
        project = self._session.project
        used = [name for name, layer in self.layers.items() if layer in layers and project.rests_on(name)]
        question = f"The work that rests on {', '.join(used)} will go with it. Undo brings it back."
        return not used or dialogs.ask_which(question, ["Remove"]) is not None

    def look_changed(self, name: str, layer: ImageLayer) -> None:
        """Take the contrast that the user has given a layer as that of the image or version which it shows."""
        if self.by_user and name in self._session.project:
            self._session.edit(
                self._session.project.with_look(name, look_of(layer)), "contrast", ("look", name)
            )

    def _name_of(self, layer: Any) -> str | None:
        """That of its entry, if the user has changed the layer."""
        names = (name for name, own in self.layers.items() if own is layer and name in self._session.project)
        return next(names, None) if self.by_user else None

    def _watch(self, layer: ImageLayer) -> None:
        layer.events.name.connect(self._renamed)
        layer.events.data.connect(self._replaced)
        for event in (layer.events.contrast_limits, layer.events.gamma):
            event.connect(self._contrast_changed)

    def _adopt(self, layer: Any) -> None:
        if not is_picture(layer):
            return
        with self._session.jobs.reporting():
            project = self._session.project.with_image(image_of(layer))
            name = project.entries[-1].name
            if layer.gamma != 1 or tuple(layer.contrast_limits) != tuple(layer.metadata[KEY].limits):
                project = project.with_look(name, look_of(layer))
            self.layers[name] = layer
            self._watch(layer)
            self._session.edit(project, f"opening {name}")
            self._session.choose(name)

    def _inserted(self, event: Any) -> None:
        if self.by_user:
            self._adopt(event.value)

    def _removed(self, event: Any) -> None:
        if name := self._name_of(event.value):
            del self.layers[name]
            self._session.edit(self._session.project.without(name), f"removing {name}")

    def _renamed(self, event: Any) -> None:
        if (name := self._name_of(layer := event.source)) and name != layer.name:
            self.rename(name, layer.name)

    def rename(self, name: str, new: str) -> None:
        session, chosen = self._session, self._session.chosen
        session.refresh_soon()  # which gives the layer its old name back, if the new one is refused
        with session.jobs.reporting():
            before = session.project
            session.edit(before.renamed(name, new), f"renaming {name}")
            self.layers[new] = self.layers.pop(name)
            if chosen and before[chosen].name == name:
                session.choose(new + chosen.removeprefix(name), session.as_captured)

    def _replaced(self, event: Any) -> None:
        """Other pixels keep the strokes and steps, if they are of the same size, but no alignment."""
        if (name := self._name_of(event.source)) is None:
            return
        project, image = self._session.project, image_of(event.source)
        if image.pixels is (old := project[name].image).pixels:
            return
        if image.shape != old.shape:
            project = project.without(name).with_image(image)
        else:
            project = project.with_entry(
                name, image=replace(image, modality=old.modality), alignments={}, mosaic=None
            )
            for entry in project.entries:
                project = project.with_alignment(entry.name, None, name)
        self._session.edit(project, f"changing {name}")

    def _contrast_changed(self, event: Any) -> None:
        if name := self._name_of(event.source):
            self.look_changed(name, event.source)
