"""What lies on the canvas. At each refresh the front panel names it all again, and the rest is taken away."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Layer

from napari_paintreg.geometry.transform import inside
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Pixels, window_shape
from napari_paintreg.progress import Progress, part
from napari_paintreg.steps.step import Gives
from napari_paintreg.viewing.layers import Look
from napari_paintreg.widgets.viewer.coordinates import (
    fit_view,
    look_at,
    screen_pixels,
    to_pixel,
    visible_window,
)
from napari_paintreg.widgets.viewer.internals import SecondView
from napari_paintreg.widgets.viewer.layers import KEY, is_helper, levels_of, limits_of, make_layer, show_in
from napari_paintreg.widgets.viewer.live_layer import LiveLayer, Picture, layout_of, levels_for
from napari_paintreg.widgets.viewer.props import Lines, Prop, stayed, until_release

if TYPE_CHECKING:
    from napari_paintreg.widgets.session import Session

Kind = TypeVar("Kind", bound=Prop)
Prepared = tuple[Image, list[Pixels], tuple[float, float]]
"""An image, its levels and its own contrast limits."""
SPARE = 2  # layers of versions that stay, hidden, so that flipping between them is quick


class Stage:
    """`frame` is the name of the entry whose grid is in view."""

    def __init__(self, session: "Session") -> None:
        self._session, self.viewer = session, session.viewer
        self.frame: str | None = None
        self.second_view: SecondView | None = None
        self._props: dict[Hashable, tuple[object, Prop]] = {}
        self._named: list[Hashable] = []
        self._wanted: list[Layer] = []
        self._shown: list[Layer] = []
        self._grid: Layer | None = None
        self.viewer.mouse_drag_callbacks.append(self._press)

    @property
    def grid(self) -> ImageLayer:
        """The layer whose pixels are those of the `frame`."""
        assert self._grid is not None
        return self._grid

    @property
    def has_grid(self) -> bool:
        return self._grid is not None

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Around one pass, in which a panel names what is to be seen, from the lowest layer up."""
        before, self._named, self._wanted = (self.frame, self._grid), [], []
        divided, whole = "beside" in self._props, self._grid is None or self._share_in_view(self._grid) > 0.9
        self.frame = self._grid = None
        with self._session.sources.mirroring():
            yield
            self._tidy()
            self._arrange()
        if self._grid is None:
            self.frame, self._grid = before if before[1] in self.viewer.layers else (None, None)
        elif self._grid is not before[1]:
            self._carry_view(*before)
        if divided != ("beside" in self._props) and whole:
            self.fit()

    def clear(self) -> None:
        with self._session.sources.mirroring():
            for key in list(self._props)[::-1]:
                self._props.pop(key)[1].close()
        self.frame = self._grid = None

    def put(self, key: Hashable, token: object, make: Callable[[], Kind]) -> Kind:
        """The prop of that key, made anew if its `token` or the grid has changed."""
        token, known = (token, self._grid), self._props.pop(key, None)
        if known and (known[0] != token or known[1].layer not in known[1].viewer.layers):
            known[1].close()
            known = None
        if known is None:
            known = token, make()
            known[1].viewer.add_layer(known[1].layer)
        self._props[key], prop = known, known[1]
        self._named.append(key)
        if prop.viewer is self.viewer:
            self._wanted.append(prop.layer)
        return prop  # type: ignore[return-value]

    def use_grid(self, name: str) -> None:
        """Be on an entry's grid, without showing anything yet."""
        if self._grid is None:
            self.frame, self._grid = name, self._session.sources.layers[name]

    def chosen(self) -> None:
        """Show what the user has chosen; marks, on the picture that they were found in."""
        session = self._session
        for name in dict.fromkeys(filter(None, (session.chosen_version, session.chosen))):
            step = session.project.step(name)
            if not step or step.gives is not Gives.NOTHING:
                self.image(name, aligned=not session.as_captured)

    def image(self, name: str, *, aligned: bool = True, opacity: float = 1, look: Look | None = None) -> None:
        """Show an image or a result, on the reference if it is `aligned` to that. Until made, its source."""
        session, project = self._session, self._session.project
        placed, step = project.placed(name) if aligned else None, project.step(name)
        self.use_grid((project.reference or "") if placed else project[name].name)
        if not (step or placed):
            return self._wanted.append(session.sources.layers[name])
        if (prepared := self.prepared(name, whole=bool(placed))) is None:
            assert step is not None
            return (
                self.image(step.source, aligned=aligned, opacity=opacity)
                if step.gives is Gives.VERSION
                else None
            )
        image, levels, limits = prepared
        if placed:
            source, shape = image.pyramid, placed.reference_shape
            levels = levels_for(lambda step: Warped(source, placed.accepted, shape, step=step, alpha=True))
            image = replace(image, pixels=levels[0], stored_levels=())
        image = replace(image, name=f"{name} aligned" if placed else name)

        def make() -> LiveLayer:
            live = LiveLayer(self.viewer, self.grid, image, levels, limits)
            live.token = prepared[0], placed
            for event in (live.layer.events.contrast_limits, live.layer.events.gamma):
                live.listen(event, lambda _: session.sources.look_changed(name, live.layer))
            return live

        live = self.put(("version", name, bool(placed)), layout_of(levels), make)
        if live.token != (prepared[0], placed):
            live.token = prepared[0], placed
            live.set(image, levels, limits)
        show_in(live.layer, project.looks.get(name) or look or Look())
        if live.layer.opacity != opacity:
            live.layer.opacity = opacity
        return None

    def prepared(self, name: str, whole: bool = True) -> Prepared | None:
        """An image or result, ready to be drawn, though perhaps stale. `whole` is needed to resample a large one."""
        session, project, results = self._session, self._session.project, self._session.workspace.results
        if (step := project.step(name)) is None:
            return project[name].image, [], session.sources.limits(name)
        if (made := session.made(step)) is None:
            return None

        def prepare(progress: Progress) -> Prepared:
            if whole:
                results.hold(made, part(progress, 0, 0.8))
            levels = levels_of(made.picture, part(progress, 0.8, 1))
            return made.picture, levels, made.picture.shown or limits_of(levels)

        found = session.computed(("levels", name), (made, whole), prepare, stale=True)
        usable = found and found[0].shape == made.picture.shape and not (whole and found[0].stored_levels)
        return found if usable else None

    def own_limits(self, name: str) -> tuple[float, float] | None:
        """The black and white of an image, or of a result that has been drawn."""
        if self._session.project.step(name) is None:
            return self._session.sources.limits(name)
        return found[2] if (found := self._session.last_computed(("levels", name))) else None

    def picture(self, name: str, token: object, picture: Picture, **looks: Any) -> None:
        """Lay a picture on the grid. `looks` are napari's attributes of its layer."""
        levels = levels_for(picture)
        image = replace(self.grid.metadata[KEY].image.derived(levels[0]), name=name)

        def make() -> LiveLayer:
            live = LiveLayer(self.viewer, self.grid, image, levels, looks.get("contrast_limits"))
            live.token = token
            for attribute, value in looks.items():
                setattr(live.layer, attribute, value)
            return live

        if (live := self.put(name, (layout_of(levels), looks), make)).token != token:
            live.token = token
            live.set(image, levels)

    def marks(
        self, name: str, token: object, make: Callable[[], Layer], matrix: np.ndarray | None = None
    ) -> Prop:
        """Lay any layer on the grid, only to be looked at."""

        def fixed() -> Prop:
            layer = make()
            layer.name, layer.editable = name, False
            return Prop(self.viewer, self.grid, layer, matrix)

        return self.put(name, token, fixed)

    def lines(self, name: str, lines: Sequence[np.ndarray], colours: Sequence[str]) -> None:
        if len(lines):
            token = [line.tobytes() for line in lines], list(colours)
            self.put(name, token, lambda: Lines(self.viewer, self.grid, name, lines, colours))

    def alone(self, image: Image, look: Look | None = None) -> None:
        """Show a picture that is no source image, such as a tile, on a grid of its own."""
        levels = levels_of(image)

        def make() -> LiveLayer:
            live = LiveLayer(self.viewer, None, image, levels, None)
            live.place(np.diag([1, image.aspect, 1]))
            live.token = image
            return live

        live = self.put("alone", (image.name, layout_of(levels)), make)
        if live.token is not image:
            live.token = image
            live.set(image, levels)
        if look:
            show_in(live.layer, look)
        self._grid = live.layer

    def beside(self, image: Image, look: Look, clicked: Callable[[np.ndarray], object] | None = None) -> Prop:
        """Show a picture in a second view, with a camera of its own. `clicked` gets the (x, y) of clicks there."""
        view = self.second_view = self.second_view or SecondView(self.viewer)
        known = self._props.get("beside")
        prop = self.put("beside", image, lambda: _Beside(view, image))
        if not known or known[1] is not prop:
            fit_view(view.viewer, prop.layer)
        show_in(prop.layer, look)
        prop.clicked = clicked
        return prop

    def fit(self) -> None:
        """Show the whole of the grid, whatever hidden layers lie beyond it."""
        if self._grid is not None:
            fit_view(self.viewer, self._grid)

    def _tidy(self) -> None:
        unnamed = [key for key in self._props if key not in self._named]
        versions = [
            key
            for key in unnamed
            if isinstance(key, tuple) and key[0] == "version" and key[1] in self._session.project
        ]
        for key in unnamed[::-1]:
            if key not in versions[-SPARE:] or not self._wanted:
                self._props.pop(key)[1].close()

    def _arrange(self) -> None:
        """Order and visibility are set only when the list changes, so that napari's own switches work meanwhile."""
        layers, drawings = self.viewer.layers, self._session.drawings.on(self.frame)
        pictures = [layer for layer in self._wanted if isinstance(layer, ImageLayer)]
        tools = [layer for layer in self._wanted if layer not in pictures]
        wanted = [*pictures, *(layer for layer, here in drawings.items() if here), *tools]
        if self._grid is not None and wanted != self._shown:
            for lower, layer in pairwise(wanted):
                if layers.index(layer) < layers.index(lower):
                    layers.move(layers.index(layer), layers.index(lower) + 1)
            ours = [*self._session.sources.layers.values(), *drawings, *filter(is_helper, layers)]
            for layer in ours:
                if layer.visible != (layer in wanted):
                    layer.visible = layer in wanted
        elif self._grid is None and self._shown and (last := self._session.chosen):
            self._session.sources.layers[self._session.project[last].name].visible = True
        self._shown = wanted if self._grid is not None else []
        in_hand = [prop for key, (_, prop) in self._props.items() if prop.mode and key in self._named]
        for prop in in_hand:
            if prop.viewer.layers.selection.active is not prop.layer:
                prop.viewer.layers.selection.active = prop.layer
            if prop.layer.mode != prop.mode:
                prop.layer.mode = prop.mode

    def _share_in_view(self, grid: Layer) -> float:
        return float(
            np.prod(window_shape(visible_window(self.viewer, grid))) / np.prod(grid.level_shapes[0][:2])
        )

    def _carry_view(self, frame: str | None, grid: Layer | None) -> None:
        """Stay on the same spot of the painting, if that is known and the view was a close one."""
        project, new = self._session.project, self.grid
        if frame in project and self.frame and frame and grid is not None and grid in self.viewer.layers:
            close = self._share_in_view(grid) < 0.5
            middle = to_pixel(grid, self.viewer.scene.camera.center)
            ends = project.carried(middle + np.array([[0, 0], [1, 0]]), frame, self.frame)
            if close and ends is not None and inside(ends[0], project[self.frame].image.shape):
                size = screen_pixels(self.viewer, grid) / np.clip(np.linalg.norm(ends[1] - ends[0]), 0.02, 50)
                return look_at(self.viewer, new, ends[0], float(size))
        return self.fit()

    def _press(self, viewer: Any, event: Any) -> Iterator[None]:
        panel, panning = (
            self._session.front,
            getattr(viewer.layers.selection.active, "mode", "pan_zoom") == "pan_zoom",
        )
        if panel and panning and event.button == 1 and self._grid is not None:
            start, point = event.pos, to_pixel(self._grid, event.position)
            yield from until_release(event)
            if stayed(event, start) and panel is self._session.front:
                with self._session.jobs.reporting():
                    panel.clicked(point)


class _Beside(Prop):
    def __init__(self, view: SecondView, image: Image) -> None:
        super().__init__(view.viewer, None, make_layer(image), np.diag([1, image.aspect, 1]))
        view.set_visible(True)
        self._undo.append(lambda: view.set_visible(False))
        self.clicked: Callable[[np.ndarray], object] | None = None
        self.on_mouse(view.viewer.mouse_drag_callbacks, self._press)

    def _press(self, viewer: Any, event: Any) -> Iterator[None]:
        start, point = event.pos, to_pixel(self.layer, event.position)
        yield from until_release(event)
        if self.clicked and stayed(event, start):
            self.clicked(point)
