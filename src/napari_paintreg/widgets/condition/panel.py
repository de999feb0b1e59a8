"""The Condition panel: map losses and retouchings, pin notes and samples, and measure."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from napari.layers import Points

from napari_paintreg.condition.drawing import overlay
from napari_paintreg.condition.marks import MAPPED, POINT_COUNTS, Kind, Mark
from napari_paintreg.condition.regions import TOLERANCE, like_region, outline_of
from napari_paintreg.condition.survey import Survey
from napari_paintreg.images.pixels import Pixels, Window, window_shape
from napari_paintreg.progress import Progress
from napari_paintreg.project import marking
from napari_paintreg.project.model import Project
from napari_paintreg.viewing.layers import Grid
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.panel import NO_IMAGE, Panel
from napari_paintreg.widgets.common.scale_control import ScaleControl
from napari_paintreg.widgets.condition.categories import Categories
from napari_paintreg.widgets.condition.notes import Notes
from napari_paintreg.widgets.viewer.brush import WINDOW, Brush, BrushSize
from napari_paintreg.widgets.viewer.coordinates import look_at, screen_pixels, swapped, visible_window
from napari_paintreg.widgets.viewer.props import Sketch, closed
from napari_paintreg.widgets.viewer.stage import Stage

REACH, DOT = 8, 9  # px on the screen: of a click, and of a numbered mark
_CORNERS = "Click its corners, and double-click the last."
TOOLS: dict[str, tuple[Kind | None, str]] = {
    "Wand": (None, "Click a spot to map the region that is like it, such as a dark retouching in UV."),
    "Outline": (Kind.AREA, f"Outline an area. {_CORNERS}"),
    "Line": (Kind.LINE, f"Trace a tear or a crack. {_CORNERS}"),
    "Brush": (None, "Paint an area in. Hold the space bar to move the view."),
    "Erase": (None, "Rub out the chosen category. Hold the space bar to move the view."),
    "Note": (Kind.NOTE, "Click a spot, and type your note."),
    "Sample": (Kind.SAMPLE, "Click where a sample was taken."),
    "Edge": (
        Kind.EDGE,
        f"Outline the painting, if the picture shows more: per cents are of that. {_CORNERS}",
    ),
    "Length": (Kind.LENGTH, "Click its two ends."),
    "Angle": (Kind.ANGLE, "Click one arm, the vertex, and the other arm."),
    "Area": (Kind.SURFACE, f"Measure an area. {_CORNERS}"),
}
_MAPPING = "Wand", "Outline", "Line", "Brush", "Erase"


@dataclass(eq=False)
class _WandClick:
    """`before` and `after` are the project without its region and with it."""

    on: str
    spot: np.ndarray
    category: str
    before: Project
    after: Project | None = None


class ConditionPanel(Panel):
    """Marks are drawn on the grid that is in view, and kept on the image that is shown there."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        session = self.session
        self._clicks: list[np.ndarray] = []
        self._clicks_on: str | None = None
        self._wand: _WandClick | None = None
        self._hidden, self._step = False, 1
        session.viewer.scene.camera.events.zoom.connect(self._zoomed)
        self.choice = self.image_choice(
            "The image to look at and draw on. Marks show on all that are aligned."
        )
        self.categories, self.notes, self.scale = (
            Categories(session),
            Notes(session, self._go_to),
            ScaleControl(session),
        )
        self.tools = {name: session.tool(name, tip) for name, (_, tip) in TOOLS.items()}
        for button in self.tools.values():
            button.toggled.connect(lambda _: self._clicks.clear())
        self.size_control = BrushSize(16, session.refresh_soon)
        self.tolerance = controls.slider(
            1,
            50,
            round(100 * TOLERANCE),
            "How unlike the spot its region may be. It redoes the last click.",
            self._again,
        )
        self._tolerance_row, self.basis = controls.row("Tolerance", self.tolerance), controls.Note()
        buttons = list(self.tools.values())
        self.lay_out(
            controls.row("Image", self.choice),
            self.categories,
            controls.row(*buttons[:5]),
            controls.row(*buttons[5:]),
            self.note,
            self._tolerance_row,
            self.size_control,
            self.notes,
            self.scale,
            self.basis,
        )

    @property
    def tool(self) -> str | None:
        return next((name for name, button in self.tools.items() if button.isChecked()), None)

    @property
    def _frame(self) -> str | None:
        """The entry whose grid is in view."""
        name, project = self.session.chosen_version, self.project
        return name and (project.reference if project.placed(name) else project[name].name)

    @property
    def survey(self) -> Survey | None:
        """On that grid. It may be a moment out of date."""
        project, frame = self.project, self._frame

        def work(progress: Progress) -> Survey:
            found = marking.survey(project, frame)
            found.rows()
            return found

        token = project.condition, project.entries, project.reference
        return self.session.computed(("survey", frame), token, work, stale=True) if frame else None

    def refresh(self) -> None:
        name, tool, survey = self.session.chosen_version, self.tool, self.survey
        if self._clicks_on != self._frame:  # they mean nothing on another grid
            self._clicks_on, self._clicks[:] = self._frame, []
        self.offer_images(self.choice, name)
        self.categories.refresh(survey)
        self.notes.refresh(survey)
        self.scale.use(name)
        for own, button in self.tools.items():
            button.setEnabled(bool(name and (self.categories.current or own not in _MAPPING)))
        self._tolerance_row.setVisible(tool == "Wand")
        self.size_control.setVisible(tool in ("Brush", "Erase"))
        idle = "Choose a category and a tool. With no tool, click a mark to choose it. Y hides the marks."
        self.note.say(TOOLS[tool][1] if tool else idle if name else NO_IMAGE)
        if survey and survey.condition.marks:
            self.basis.say(survey.basis(), controls.CAUTION if survey.unplaced else None)
        else:
            self.basis.say("")

    def draw(self, stage: Stage) -> None:
        if (name := self.session.chosen_version) is None or self.scale.draw(stage):
            return
        stage.image(name)
        if (survey := self.survey) and survey.marks and not self._hidden:
            self._draw_marks(stage, survey)
        if clicks := [point.tolist() for point in self._clicks]:
            stage.marks("clicks", clicks, lambda: Points(swapped(clicks), canvas_size_limits=(DOT, DOT)))
        tool, category = self.tool, self.categories.current
        kind, colour = TOOLS[tool][0] if tool else None, category.colour if category else "white"
        if tool in ("Brush", "Erase"):
            colour = colour if tool == "Brush" else "black"
            self._step = self._brush_step
            brush = stage.put(
                "brush",
                (self, colour, self._step),
                lambda: Brush(stage.viewer, stage.grid, {1: colour}, _blank, self._brushed, 0.5, self._step),
            )
            brush.use(1, self.size_control.px, survey)
        elif kind and kind not in POINT_COUNTS:
            mode, colour = (
                "add_polyline" if kind is Kind.LINE else "add_polygon",
                colour if kind in MAPPED else "white",
            )
            sketch = stage.put(
                "sketch", tool, lambda: Sketch(stage.viewer, stage.grid, mode, colour, self._add)
            )
            sketch.layer.current_edge_color = colour  # a new sketch would lose a half-drawn outline

    def _draw_marks(self, stage: Stage, survey: Survey) -> None:
        areas = [mark for mark in survey.marks.values() if mark.kind is Kind.AREA]
        height, width = survey.image.shape

        def picture(step: int) -> Pixels:
            return overlay(survey, areas, Grid((max(1, height // step), max(1, width // step)), step))

        if areas:
            stage.picture("condition", survey, picture, contrast_limits=(0, 255))
        chosen = self.notes.chosen
        traced = [
            (
                closed(mark.points) if mark.shape.area else mark.points,
                survey.colour(mark) if kept is not chosen else "cyan" if mark.label else "white",
            )
            for kept, mark in survey.marks.items()
            if len(mark.points) > 1 and (mark.kind is not Kind.AREA or kept is chosen)
        ]
        stage.lines("lines", [line for line, _ in traced], [colour for _, colour in traced])
        if numbered := [mark for mark in survey.marks.values() if mark.label]:
            places, labels = (
                [mark.points[int(mark.kind is Kind.ANGLE)].tolist() for mark in numbered],
                [mark.label for mark in numbered],
            )
            text = {
                "string": [f"  {label}" for label in labels],
                "anchor": "upper_left",
                "color": "white",
                "size": 11,
            }
            looks = {"size": 1, "canvas_size_limits": (DOT, DOT), "border_width": 0, "text": text}
            stage.marks("numbers", (places, labels), lambda: Points(swapped(places), **looks))

    @property
    def _brush_step(self) -> int:
        """The px in one of the brush's, so that it reaches all that is in view."""
        longest = max(window_shape(visible_window(self.session.viewer, self.session.stage.grid)))
        return 2 ** max(0, math.ceil(math.log2(max(longest, 1) / (0.6 * WINDOW))))

    def _zoomed(self, event: object) -> None:
        if self.tool in ("Brush", "Erase") and self._step != self._brush_step:
            self.session.refresh_soon()

    def flip(self) -> None:
        self._hidden = not self._hidden
        self.session.refresh_soon()

    def clicked(self, point: np.ndarray) -> None:
        tool, stage = self.tool, self.session.stage
        if self.scale.measuring:
            self.scale.clicked(point)
        elif tool == "Wand" and (category := self.categories.current):
            name = self.session.chosen_version or ""
            spot = self.project.carried(point[None], stage.frame or "", name)
            assert spot is not None
            self._wand = _WandClick(name, spot[0], category.name, self.project)
            self._select(self._wand)
        elif tool and (kind := TOOLS[tool][0]) in POINT_COUNTS:
            if not (self._clicks and np.array_equal(point, self._clicks[-1])):
                self._clicks.append(point)
            if len(self._clicks) == POINT_COUNTS[kind]:
                points, self._clicks[:] = np.array(self._clicks), []
                self._add(points)
            self.session.refresh_soon()
        elif survey := self.survey:
            self.notes.choose(marking.mark_at(survey, point, REACH / screen_pixels(stage.viewer, stage.grid)))

    def _edit(self, change: Callable[[str, str, str], Project], words: str) -> None:
        """`change` gets the names of the grid in view, of the image that is shown, and of the category."""
        category, self._hidden = self.categories.current, False
        with self.jobs.reporting():
            self.jobs.say("")
            names = self._frame or "", self.session.chosen_version or "", category.name if category else ""
            self.session.edit(change(*names), words)

    def _add(self, points: np.ndarray) -> None:
        if not (self.tool and (kind := TOOLS[self.tool][0])):
            return
        before = self.project

        def added(frame: str, on: str, category: str) -> Project:
            mark = Mark(kind, frame, points, category if kind in MAPPED else None)
            return marking.add_mark(before, marking.moved(before, mark, on))

        self._edit(added, f"adding a mark ({kind})")
        if self.project is not before and (mark := self.project.condition.marks[-1]).label:
            self.notes.choose(mark, typing=kind in (Kind.NOTE, Kind.SAMPLE))

    def _brushed(self, window: Window, labels: np.ndarray, changed: np.ndarray) -> None:
        shape = outline_of(changed, (window[1].start, window[0].start), self._step)
        if self.tool == "Erase":
            self._edit(
                lambda frame, _, category: marking.erased(self.project, shape, frame, category), "erasing"
            )
        else:
            self._edit(lambda *names: marking.add_area(self.project, shape, *names), "a brush stroke")

    def _again(self, _: int) -> None:
        if self._wand and self._wand.after is self.project:
            self._select(self._wand)

    def _select(self, click: _WandClick) -> None:
        """Map the region of a click of the wand, in place of what that click mapped before."""
        before, name, spot, category = click.before, click.on, click.spot, click.category
        results, tolerance = self.session.workspace.results, self.tolerance.value() / 100

        def work(progress: Progress) -> Any:
            return like_region(results.image(before, name, progress), spot, tolerance, progress)

        def done(region: Any) -> None:
            base = click.before if click.after is self.project else self.project
            if name in base and category in base.condition.colours and not shapely.is_empty(region):
                self.session.edit(
                    marking.add_area(base, region, name, name, category), "the wand", ("wand", id(spot))
                )
                click.before, click.after, self._hidden = base, self.project, False

        self.jobs.say("")
        self.jobs.follow(("wand", id(spot)), (spot.tolist(), tolerance), work, done)

    def _go_to(self, mark: Mark) -> None:
        if (survey := self.survey) and (placed := survey.marks.get(mark)):
            look_at(self.session.viewer, self.session.stage.grid, placed.points.mean(axis=0))


def _blank(window: Window) -> np.ndarray:
    return np.zeros(window_shape(window), np.uint8)
