"""Keep the user's own Shapes, Points and Labels layers in the project, and bring them back from it."""

import math
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Layer, Points, Shapes

from napari_paintreg.project.drawings import Drawing, LabelTiles
from napari_paintreg.records.record import as_json
from napari_paintreg.widgets.viewer.coordinates import between, lay_on, swapped
from napari_paintreg.widgets.viewer.layers import discard, is_helper

if TYPE_CHECKING:
    from napari_paintreg.widgets.session import Session

_EVENTS = "data", "paint", "name", "opacity", "affine", "features", "symbol", "size", "edge_width"
_COLOURS = "face_color", "edge_color", "border_color"


@dataclass
class _Kept:
    drawing: Drawing
    changed: bool = False


class Drawings:
    def __init__(self, session: "Session") -> None:
        self._session, self._viewer = session, session.viewer
        self._kept: dict[Layer, _Kept] = {}
        self._viewer.layers.events.inserted.connect(self._touched)
        self._viewer.layers.events.removed.connect(self._removed)

    def on(self, name: str | None) -> dict[Layer, bool]:
        """Each layer, and whether it lies on an image's grid."""
        return {layer: kept.drawing.on in (name, None) for layer, kept in self._kept.items()}

    @property
    def not_kept(self) -> list[str]:
        """The names of the user's layers that a project cannot hold."""
        known = [*self._kept, *self._session.sources.layers.values()]
        return [layer.name for layer in self._viewer.layers if not is_helper(layer) and layer not in known]

    def collect(self, changed_only: bool = False) -> None:
        """Put what the user has drawn into the project. Arrays can be changed unannounced, so saving looks at all."""
        session = self._session
        for layer in [one for one in self._viewer.layers if _is_drawing(one)]:
            kept = self._kept.get(layer)
            if kept and ((changed_only and not kept.changed) or self._in_project(kept.drawing) is None):
                continue
            old = kept and self._in_project(kept.drawing)
            on = old.on if old else session.stage.frame or session.project.reference
            with suppress(ValueError):  # a shape is still being drawn
                drawing = _drawing_of(layer, on, session.sources.layers.get(on or ""))
                if old and _content(old) == _content(drawing):
                    self._kept[layer] = _Kept(old)
                    continue
                self._watch(layer, drawing)
                listed = [drawing if one is old else one for one in session.project.drawings] + [drawing] * (
                    not old
                )
                session.edit(replace(session.project, drawings=tuple(listed)), f"drawing on {layer.name}")

    def _in_project(self, drawing: Drawing) -> Drawing | None:
        """The project's copy of a drawing, which is another if its image was renamed. None after Undo."""
        return next((one for one in self._session.project.drawings if one.matrix is drawing.matrix), None)

    def mirror(self) -> None:
        session, active = self._session, self._viewer.layers.selection.active
        in_hand = (active.name, active.mode) if active in self._kept else None
        with session.sources.mirroring():
            for layer, kept in list(self._kept.items()):
                if drawing := self._in_project(kept.drawing):
                    kept.drawing = drawing
                else:
                    del self._kept[layer]
                    discard(self._viewer, layer)
            for drawing in session.project.drawings:
                if all(kept.drawing is not drawing for kept in self._kept.values()):
                    layer = _layer_of(drawing)
                    lay_on(layer, image := session.sources.layers.get(drawing.on or ""), drawing.matrix)
                    self._watch(self._viewer.add_layer(layer), drawing)
                    layer.visible = image is None or drawing.on == session.stage.frame
                    if in_hand and in_hand[0] == layer.name:
                        layer.mode = in_hand[1]

    def _watch(self, layer: Layer, drawing: Drawing) -> None:
        self._kept[layer] = _Kept(drawing)
        for name in (*_EVENTS, *_COLOURS):
            if name in layer.events.emitters:
                layer.events.emitters[name].connect(self._touched)

    def _touched(self, event: Any) -> None:
        if self._session.sources.by_user and not str(getattr(event, "action", "")).endswith("ing"):
            if event.type != "inserted" and (kept := self._kept.get(event.source)):
                kept.changed = True
            self._session.refresh_soon()

    def _removed(self, event: Any) -> None:
        session = self._session
        if session.sources.by_user and (kept := self._kept.pop(event.value, None)):
            others = tuple(one for one in session.project.drawings if one.matrix is not kept.drawing.matrix)
            session.edit(replace(session.project, drawings=others), f"removing {event.value.name}")


def _is_drawing(layer: Layer) -> bool:
    flat = layer.ndim == 2 and not getattr(layer, "multiscale", False)
    return isinstance(layer, Shapes | Points | Labels) and flat and not is_helper(layer)


def _content(drawing: Drawing) -> object:
    """Equal for drawings that look the same."""
    plain = {one.name: getattr(drawing, one.name) for one in fields(drawing)}
    plain |= {"matrix": drawing.matrix.round(6) + 0, "items": [item.round(2) + 0 for item in drawing.items]}
    labels = plain.pop("labels")
    return as_json(plain), labels and labels.tiles


def _drawing_of(layer: Layer, on: str | None, image: Layer | None) -> Drawing:
    about = {"name": layer.name, "on": on, "matrix": between(layer, image), "opacity": float(layer.opacity)}
    if isinstance(layer, Labels):
        return Drawing(kind="labels", labels=LabelTiles.of(layer.data), **about)
    shapes, count = isinstance(layer, Shapes), len(layer.data)
    return Drawing(
        kind="shapes" if shapes else "points",
        items=tuple(swapped(item).reshape(-1, 2).copy() for item in layer.data),
        forms=tuple(map(str, layer.shape_type if shapes else layer.symbol)),
        sizes=tuple(map(float, layer.edge_width if shapes else layer.size)),
        edge_colours=np.array(layer.edge_color if shapes else layer.border_color, float).reshape(-1, 4)[
            :count
        ],
        face_colours=np.array(layer.face_color, float).reshape(-1, 4)[:count],
        texts=tuple(map(str, np.broadcast_to(layer.text.values, count))) if count else (),
        features={str(name): list(map(_plain, column.tolist())) for name, column in layer.features.items()},
        **about,
    )


def _plain(value: object) -> bool | int | float | str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, bool | int | float) else str(value)


def _layer_of(drawing: Drawing) -> Layer:
    about: dict[str, Any] = {"name": drawing.name, "opacity": min(max(drawing.opacity, 0), 1)}
    if drawing.labels:
        return Labels(drawing.labels.array(), **about)
    if not drawing.items:
        return (Shapes if drawing.kind == "shapes" else Points)(ndim=2, **about)
    about |= {"features": dict(drawing.features), "face_color": drawing.face_colours.clip(0, 1)}
    about |= {"text": {"string": list(drawing.texts)}} if any(drawing.texts) else {}
    items, edges, sizes = (
        list(map(swapped, drawing.items)),
        drawing.edge_colours.clip(0, 1),
        list(drawing.sizes),
    )
    if drawing.kind == "shapes":
        return Shapes(items, shape_type=list(drawing.forms), edge_width=sizes, edge_color=edges, **about)
    return Points(
        [item[0] for item in items], symbol=list(drawing.forms), size=sizes, border_color=edges, **about
    )
