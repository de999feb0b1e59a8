"""Gather the panels' work into a project, and hand a project's work back to them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_paintreg.casebook.project import Entry, HandOff, Project, Tiles
from napari_paintreg.cradle.removal import Removal
from napari_paintreg.images.image import Image
from napari_paintreg.widgets.align_panel import AlignPanel
from napari_paintreg.widgets.compare_panel import ComparePanel
from napari_paintreg.widgets.coordinates import fit_view
from napari_paintreg.widgets.crack_work import CrackWork
from napari_paintreg.widgets.cracks_panel import CracksPanel
from napari_paintreg.widgets.cradle_panel import CradlePanel
from napari_paintreg.widgets.cradle_work import CradleWork
from napari_paintreg.widgets.history import History
from napari_paintreg.widgets.internals import kept_panel, panels_of
from napari_paintreg.widgets.layers import image_of, look_of, make_layer, show_only, shown
from napari_paintreg.widgets.mosaic_panel import MosaicPanel


class ProjectState:
    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.align, self._cracks = kept_panel(AlignPanel, viewer), kept_panel(CracksPanel, viewer)
        self._mosaic, self._cradle = kept_panel(MosaicPanel, viewer), kept_panel(CradlePanel, viewer)
        self._compare = kept_panel(ComparePanel, viewer)

    def gather(self, name: str, hand_off: HandOff) -> Project:
        """Cheap: nothing is copied, and what is gathered is never changed afterwards."""
        work, layers, entries = self.align.work, self.align.choices.reference.layers, []
        for layer in reversed(layers):
            cradle, cracks = self._cradle.works.get(layer), self._cracks.works.get(layer)
            entries.append(
                Entry(
                    image_of(layer),
                    shown(layer).mm_per_px,
                    look_of(layer),
                    self.align.masks.polygons(layer),
                    {reference.name: result for reference, result in work.all_of(layer).items()},
                    cradle.choices if cradle else None,
                    cracks.choices if cracks and cracks.wanted else None,
                    shown(layer).mosaic,
                )
            )
        spots = ({layer.name: spot[layer] for layer in layers if layer in spot} for spot in work.book.spots)
        tiles = self._mosaic.work
        return Project(
            tuple(entries),
            None if work.reference is None else work.reference.name,
            tuple(spots),
            work.model,
            self.align.method.chosen,
            Tiles(tuple(tiles.tiles), tiles.history.state, tiles.areas),
            hand_off,
            self._compare.figures,
            name,
        )

    def restore(self, project: Project, removals: Mapping[str, Removal]) -> None:
        """Everything that was open makes way."""
        viewer, align = self._viewer, self.align
        for panel in panels_of(viewer):
            panel.jobs.disown()
        self._mosaic.start_afresh()
        while viewer.layers:  # the panels take their own layers along with an image
            viewer.layers.remove(viewer.layers[-1])
        layers = {}
        for entry in reversed(project.entries):
            layer = layers[entry.image.name] = make_layer(entry.image)
            layer.gamma, layer.contrast_limits = entry.look.gamma, entry.look.limits or layer.contrast_limits
            shown(layer).mm_per_px, shown(layer).mosaic = entry.mm_per_px, entry.mosaic
            viewer.add_layer(layer).visible = entry.image.name == project.reference
        if project.reference:
            align.choices.reference.choose(layers[project.reference])
        align.work.book.history = History(
            tuple({layers[name]: point for name, point in spot.items()} for spot in project.landmarks)
        )
        align.restore(project.model, project.method)
        for entry in project.entries:
            layer = layers[entry.image.name]
            align.masks.restore(layer, entry.masks)
            for reference, result in entry.alignments.items():
                align.work.take(layers[reference], {layer: result})
            if entry.cracks:
                self._cracks.works[layer] = CrackWork(entry.cracks)
            if entry.cradle:
                self._cradle.restore(
                    layer, CradleWork.of(entry.image.shape, entry.cradle, removals.get(entry.image.name))
                )
        align.results_changed()
        self._mosaic.restore(
            project.tiles, [layers[entry.image.name] for entry in project.entries if entry.mosaic]
        )
        self._compare.figures = dict(project.figures)
        if project.reference:
            show_only(viewer, layers[project.reference])
            fit_view(viewer, layers[project.reference])

    def detach(self, folder: Path) -> None:
        """The images in `folder` will not last: have a project save their pixels, not a link to them."""
        for layer in self.align.choices.reference.layers:
            if (image := image_of(layer)).path and image.path.is_relative_to(folder.resolve()):
                shown(layer).image = replace(image, path=None, stamp=None)


def has_work(project: Project) -> bool:
    """Anything but images that were merely opened."""
    worked = (
        entry.alignments
        or len(entry.masks)
        or entry.cradle
        or entry.cracks
        or entry.mosaic
        or entry.mm_per_px
        for entry in project.entries
    )
    return bool(project.landmarks or project.tiles.placements or project.tiles.areas) or any(worked)


def fingerprint(project: Project) -> object:
    """Equal for two gatherings between which nothing worth saving has changed."""

    def image(one: Image) -> object:
        return one.name, one.modality, id(one.pixels)

    def points(arrays: Any) -> object:
        return [None if each is None else np.round(each, 3).tolist() for each in arrays]

    entries = [
        (
            image(one.image),
            one.mm_per_px,
            one.look,
            points(one.masks),
            one.alignments,
            one.cradle,
            one.cracks,
            one.mosaic,
        )
        for one in project.entries
    ]
    spots = [(list(spot), points(spot.values())) for spot in project.landmarks]
    tiles = list(map(image, project.tiles.images)), project.tiles.placements, project.tiles.areas
    return (
        entries,
        spots,
        tiles,
        project.reference,
        project.model,
        project.method,
        project.hand_off,
        project.figures,
    )
