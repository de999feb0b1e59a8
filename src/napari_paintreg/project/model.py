"""A project: the images of one painting, the steps that work on them, and what is to be handed on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from napari_paintreg.condition.marks import Condition
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import Model
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.images.usable_area import UsableArea
from napari_paintreg.mosaic.result import Mosaic, Placement
from napari_paintreg.project.drawings import Drawing
from napari_paintreg.project.hand_off import Examination, HandOff
from napari_paintreg.project.routes import Route, routes_from
from napari_paintreg.registration.cascade import AUTO
from napari_paintreg.registration.hand import HandWork
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.registration.result import Alignment
from napari_paintreg.registration.subject import Polygons
from napari_paintreg.steps.step import Gives, Step
from napari_paintreg.verdict import Verdict
from napari_paintreg.viewing.comparison import View
from napari_paintreg.viewing.layers import FALSE_COLOUR, Look

Kind = TypeVar("Kind", bound=Step[Any])
Value = TypeVar("Value")
Spot = Mapping[str, np.ndarray | None]
"""One place on the painting: its (x, y) on each image where it was clicked, or None where it was passed over."""


@dataclass(frozen=True, eq=False)
class Entry:
    """A source image, and what holds for all its versions, since they share its grid.

    Parameters
    ----------
    image : Image
        A file, an array, or the image of the `mosaic`.
    mm_per_px : float, optional
        The true size of its pixels.
    masks : list of (N, 2) arrays
        Polygons to leave out of the matching.
    alignments : dict of str to Alignment
        By the name of their reference.
    mosaic : Mosaic, optional
    hand_work : dict of str to HandWork
        The seams and rejected matches of alignments that were dropped, for when it is aligned again.
    same_as : str, optional
        The entry of the same capture whose alignments it takes, as `Project.with_same_position` sets it.

    Examples
    --------
    >>> Entry(infrared, alignments={visible.name: align(visible, infrared)})
    """

    image: Image
    mm_per_px: float | None = None
    masks: Polygons = ()
    alignments: Mapping[str, Alignment] = field(default_factory=dict)
    mosaic: Mosaic | None = None
    hand_work: Mapping[str, HandWork] = field(default_factory=dict)
    same_as: str | None = None

    @property
    def name(self) -> str:
        return self.image.name


@dataclass(frozen=True, eq=False)
class Tiles:
    """The tiles that a project is working on, joined or not.

    Parameters
    ----------
    images : tuple of Image
    placements : dict of int to Placement
        By the tile's number from 0.
    areas : dict of int to UsableArea
        Those that were corrected by hand.
    balance : bool
        Whether to even out exposure and vignetting.
    anchor : str, optional
        The name of the photograph to join them on.

    Examples
    --------
    >>> project = dataclasses.replace(project, tiles=Tiles(tuple(plates), anchor="vis"))
    """

    images: tuple[Image, ...] = ()
    placements: Mapping[int, Placement] = field(default_factory=dict)
    areas: Mapping[int, UsableArea] = field(default_factory=dict)  # as the user corrected them
    balance: bool = True
    anchor: str | None = None


@dataclass(frozen=True, eq=False)
class Project:
    """All the work on one painting. It is frozen: each `with_` method returns a changed copy.

    Parameters
    ----------
    entries : sequence of Entry
        The source images. `project[name]` finds the entry of an image, or of anything made from it.
    reference : str, optional
        The name of the entry that the others are aligned to.
    steps : sequence of steps
        Each names its source: an entry, or the result of an earlier step.
    looks : dict of str to Look
        The contrast in which each image or result is shown.
    hand_off : HandOff
    figures : dict of str to View
    condition : Condition
    examination : Examination

    Examples
    --------
    >>> project = Project([Entry(visible), Entry(xray)], "vis").with_step(CradleStep("xray"))
    >>> project = project.with_step(CracksStep("xray without cradle"))
    >>> run_project(project, "outputs")
    """

    entries: tuple[Entry, ...] = ()
    reference: str | None = None
    landmarks: tuple[Spot, ...] = ()
    model: Model = Model.FLEXIBLE
    method: Matcher | str = AUTO
    tiles: Tiles = Tiles()
    hand_off: HandOff = field(default_factory=HandOff)
    figures: Mapping[str, View] = field(default_factory=dict)
    name: str = "painting"
    steps: tuple[Step[Any], ...] = ()
    looks: Mapping[str, Look] = field(default_factory=dict)
    drawings: tuple[Drawing, ...] = ()
    condition: Condition = field(default_factory=Condition)
    examination: Examination = field(default_factory=Examination)
    picks: tuple[Spot, ...] = ()  # clicks for a correction that is not yet applied; they are not saved

    def __post_init__(self) -> None:
        for name in ("entries", "steps", "drawings"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        object.__setattr__(self, "model", Model(self.model))

    @cached_property
    def _roots(self) -> dict[str, Entry]:
        """The entry of every image and result, by its name. Raises `UsageError` if the steps do not chain."""
        roots = {entry.name: entry for entry in self.entries}
        images = set(roots)
        for step in self.steps:
            if missing := [name for name in step.inputs if name not in images]:
                raise UsageError(
                    f"{step.name} needs an image called {missing[0]}, and there is none before it."
                )
            roots[step.name] = roots[step.source]
            images |= {step.name} if step.gives is Gives.VERSION else set()
        return roots

    def check(self) -> None:
        """Raise `UsageError` if a name is used twice, or names nothing."""
        if len(self._roots) < len(self.entries) + len(self.steps):
            raise UsageError("Two of the images have the same name: rename one.")
        if self.reference is not None and self.reference not in (entry.name for entry in self.entries):
            raise UsageError(f"The reference, {self.reference}, is not among the images.")
        if strays := {mark.on for mark in self.condition.marks} - {entry.name for entry in self.entries}:
            raise UsageError(f"There are marks on {strays.pop()}, which is not among the images.")

    def __getitem__(self, name: str) -> Entry:
        return self._roots[name]

    def __contains__(self, name: object) -> bool:
        return name in self._roots

    def step(self, name: str | None) -> Step[Any] | None:
        """The step that makes `name`, if it is no source image."""
        return next((step for step in self.steps if step.name == name), None)

    def step_on(self, source: str | None, kind: type[Kind]) -> Kind | None:
        return next((step for step in self.steps if isinstance(step, kind) and step.source == source), None)

    def versions(self, name: str) -> list[str]:
        """The names of an image's entry and of the pictures that steps make of it, in the order of making."""
        entry = self[name]
        made = (step.name for step in self.steps if step.gives is Gives.VERSION and self[step.name] is entry)
        return [entry.name, *made]

    def cleaned(self, name: str) -> str:
        """The last version of an image that still shows what was captured: not toned, nor a difference."""
        faithful = [self[name].name]
        for step in self.steps:
            if step.gives is Gives.VERSION and step.faithful and step.source in faithful:
                faithful.append(step.name)
        return faithful[-1]

    def entry_of(self, image: Image | None) -> Entry | None:
        """The entry that holds these pixels, whatever it has been renamed to."""
        return next((entry for entry in self.entries if image and entry.image.pixels is image.pixels), None)

    def alignment(self, name: str | None) -> Alignment | None:
        """That of an image or result to the present reference, even if it is a refusal."""
        return self[name].alignments.get(self.reference or "") if name is not None and name in self else None

    def placed(self, name: str | None) -> Alignment | None:
        """The same, unless it is a refusal."""
        return result if (result := self.alignment(name)) and result.transform else None

    def route(self, source: str, target: str) -> Route | None:
        """The way from one image to another: by the present reference, or else by earlier ones too."""
        start, end = self[source].name, self[target].name
        links = [
            (entry.name, reference, result.transform)
            for entry in self.entries
            for reference, result in entry.alignments.items()
            if result.transform
        ]
        present = [link for link in links if link[1] == self.reference]
        return routes_from(start, present).get(end) or routes_from(start, links).get(end)

    def carried(self, points: np.ndarray, source: str, target: str) -> np.ndarray | None:
        """(N, 2) points of one image on another; None unless they are aligned."""
        return route.carry(points) if (route := self.route(source, target)) else None

    def scale(self, name: str) -> float | None:
        """The width in mm of an image's pixels: by the reference's scale, its own, or that of any aligned image."""
        # Several steps about the middle: one may cross a seam.
        starts = (0.5 + 0.05 * np.array([[0, 0], [1, 2], [-1, -2], [2, -1], [-2, 1]])) * self[
            name
        ].image.shape[::-1]
        points = np.vstack([starts, starts + np.array([1, 0])])
        for entry in sorted(
            self.entries, key=lambda one: (one.name != self.reference, one is not self[name])
        ):
            if entry.mm_per_px and (ends := self.carried(points, name, entry.name)) is not None:
                steps = (ends[len(starts) :] - ends[: len(starts)]) * (1, entry.image.aspect)
                return entry.mm_per_px * float(np.median(np.linalg.norm(steps, axis=1)))
        return None

    @property
    def aligned(self) -> list[tuple[Entry, Alignment]]:
        """The images that have a place on the present reference."""
        return [(entry, result) for entry in self.entries if (result := self.placed(entry.name))]

    @property
    def mm_per_px(self) -> float | None:
        """The reference's scale."""
        return self[self.reference].mm_per_px if self.reference else None

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """Of each alignment to the present reference, and of each mosaic's worst tile."""
        found = {}
        for entry in self.entries:
            results = [self.alignment(entry.name), *(entry.mosaic.alignments if entry.mosaic else ())]
            if any(results):
                found[entry.name] = Verdict.worst(result.verdict for result in results if result)
        return found

    @property
    def images(self) -> list[Image]:
        """The source images and all tiles."""
        tiles = [tile for entry in self.entries if entry.mosaic for tile in entry.mosaic.tiles]
        return [*(entry.image for entry in self.entries), *tiles, *self.tiles.images]

    @property
    def originals(self) -> list[Path | None]:
        return [path for image in self.images for path in image.files]

    def free_name(self, wanted: str) -> str:
        """`wanted`, with a number if that is taken. Some systems tell no capitals apart in the outputs' names."""
        taken = {name.casefold() for name in self._roots}
        names = (f"{wanted} ({number})" if number > 1 else wanted for number in count(1))
        return next(name for name in names if name.casefold() not in taken)

    def with_image(self, image: Image, mosaic: Mosaic | None = None) -> "Project":
        """With a further source image, as the last entry. The first, or the first photograph, becomes the reference."""
        name = self.free_name(image.name)
        entry = Entry(image if name == image.name else replace(image, name=name), mosaic=mosaic)
        project, reference = replace(self, entries=(*self.entries, entry)), self.reference
        if reference is None or (
            image.modality is Modality.VISIBLE is not self[reference].image.modality
            and not self.rests_on(reference)
        ):
            return project.with_reference(name)
        return project

    def with_reference(self, name: str) -> "Project":
        """The alignments to the earlier reference are kept, and come back with it."""
        figures = {key: replace(view, on=view.on or self.reference) for key, view in self.figures.items()}
        return replace(self, reference=name, hand_off=replace(self.hand_off, crop=None), figures=figures)

    def with_entry(self, name: str, **changes: Any) -> "Project":
        """With some fields of an image's entry changed."""
        old = self[name]
        return replace(
            self, entries=tuple(replace(old, **changes) if one is old else one for one in self.entries)
        )

    def with_alignment(self, name: str, result: Alignment | None, reference: str | None = None) -> "Project":
        """With an image aligned to `reference`, by default the present one; for None, no longer aligned."""
        entry, reference = self[name], reference or self.reference or ""
        alignments, hand_work = (_without(one, {reference}) for one in (entry.alignments, entry.hand_work))
        if result:
            alignments[reference] = result
        elif earlier := entry.alignments.get(reference):
            hand_work[reference] = earlier.hand
        else:
            return self
        project = self.with_entry(name, alignments=alignments, hand_work=hand_work, same_as=None)
        for other in self.entries:
            if other.same_as == entry.name:
                project = project.with_same_position(other.name, entry.name)
        return project

    def with_same_position(self, name: str, other: str) -> "Project":
        """With an image lying wherever another of the same capture does, now and when that one is aligned again."""
        entry, lender = self[name], self[self[other].same_as or other]
        if entry is lender or entry.image.shape != lender.image.shape:
            raise UsageError(f"{entry.name} can take the position only of another image of its size.")
        alignments = {
            reference: replace(result, measured_on=result.measured_on or {"name": lender.name}).borrowed()
            for reference, result in lender.alignments.items()
            if result.transform and reference != entry.name
        }
        alignments[lender.name] = Alignment.coinciding(lender.image, entry.image)
        project = self.with_entry(name, alignments=alignments, same_as=lender.name)
        for follower in self.entries:
            if follower.same_as == entry.name:
                project = project.with_same_position(follower.name, lender.name)
        return project

    def with_step(self, step: Step[Any]) -> "Project":
        """With a further step, or with this one in place of the step that makes the same."""
        if self.step(step.name):
            steps = tuple(step if one.name == step.name else one for one in self.steps)
            dependent = {
                one.name for one in self.steps if step.name in one.inputs and step.gives is not Gives.VERSION
            }
            return replace(self, steps=steps)._less(dependent)
        project = self.renamed(step.name, self.free_name(step.name)) if step.name in self else self
        project = replace(project, steps=(*project.steps, step))
        project.check()
        return project

    def with_look(self, name: str, look: Look) -> "Project":
        return replace(self, looks={**self.looks, name: look})

    def without(self, name: str) -> "Project":
        """Without an image or a step, and without all that rests on it."""
        return self._less({name})

    def _less(self, gone: set[str]) -> "Project":
        for step in self.steps:
            if gone & set(step.inputs):
                gone.add(step.name)
        entries = (
            replace(
                entry,
                alignments=_without(entry.alignments, gone),
                hand_work=_without(entry.hand_work, gone),
                same_as=None if entry.same_as in gone else entry.same_as,
            )
            for entry in self.entries
            if entry.name not in gone
        )
        spots = (_without(spot, gone) for spot in self.landmarks)
        project = replace(
            self,
            entries=tuple(entries),
            steps=tuple(step for step in self.steps if step.name not in gone),
            landmarks=tuple(spot for spot in spots if any(point is not None for point in spot.values())),
            looks=_without(self.looks, gone),
            drawings=tuple(one for one in self.drawings if one.on not in gone),
            condition=self._condition_without(gone),
            figures={
                key: view for key, view in self.figures.items() if (view.on or self.reference) not in gone
            },
            tiles=replace(self.tiles, anchor=None) if self.tiles.anchor in gone else self.tiles,
        )
        if self.reference in gone:
            return replace(project, reference=None, hand_off=replace(self.hand_off, crop=None))
        return project

    def _condition_without(self, gone: set[str]) -> Condition:
        """The marks on images that go are handed to one that stays, if any is aligned with them."""
        staying = [entry.name for entry in self.entries if entry.name not in gone]
        staying.sort(key=lambda name: name != self.reference)
        marked = gone & {mark.on for mark in self.condition.marks}
        ways = {
            name: next(filter(None, (self.route(name, other) for other in staying)), None) for name in marked
        }
        marks = [
            mark.carried(way.target, way.carry) if (way := ways.get(mark.on)) else mark
            for mark in self.condition.marks
        ]
        return replace(self.condition, marks=tuple(mark for mark in marks if mark.on not in gone))

    def renamed(self, old: str, new: str) -> "Project":
        """With a source image under another name, and all that is made of it. Raises `UsageError` if that is taken."""
        names, steps = {old: new}, []
        for step in self.steps:
            steps.append(step.renamed(names))
            names[step.name] = steps[-1].name
        names |= {before + FALSE_COLOUR: after + FALSE_COLOUR for before, after in names.items()}

        def keyed(values: Mapping[str, Value]) -> dict[str, Value]:
            return {names.get(name, name): value for name, value in values.items()}

        def now(name: Any) -> Any:
            return names.get(name, name)

        entries = (
            replace(
                entry,
                image=replace(entry.image, name=new) if entry.name == old else entry.image,
                alignments=keyed(entry.alignments),
                hand_work=keyed(entry.hand_work),
                same_as=now(entry.same_as),
            )
            for entry in self.entries
        )
        project = replace(
            self,
            entries=tuple(entries),
            steps=tuple(steps),
            reference=now(self.reference),
            landmarks=tuple(map(keyed, self.landmarks)),
            picks=tuple(map(keyed, self.picks)),
            looks=keyed(self.looks),
            figures={
                key: replace(view, layers=tuple(map(now, view.layers)), on=now(view.on))
                for key, view in self.figures.items()
            },
            drawings=tuple(replace(one, on=new) if one.on == old else one for one in self.drawings),
            condition=replace(
                self.condition,
                marks=tuple(replace(one, on=new) if one.on == old else one for one in self.condition.marks),
            ),
            tiles=replace(self.tiles, anchor=now(self.tiles.anchor)),
        )
        project.check()
        return project

    def rests_on(self, name: str) -> bool:
        """Whether any work would be lost with a source image. An anchored mosaic's own alignment is none."""
        entry = self[name]
        made = entry.mosaic and entry.mosaic.reference
        return bool(
            entry.mm_per_px
            or len(entry.masks)
            or any(not (made and one.method == "mosaic") or one.hand for one in entry.alignments.values())
            or any(name in other.alignments for other in self.entries)
            or any(name in step.inputs for step in self.steps)
            or any(spot.get(name) is not None for spot in self.landmarks)
            or any(one.on == name for one in self.drawings)
            or any(one.on == name for one in self.condition.marks)
        )

    @property
    def has_work(self) -> bool:
        """Whether there is anything but images that were merely opened."""
        return bool(
            self.tiles.placements
            or self.tiles.areas
            or self.drawings
            or self.figures
            or self.examination != Examination()
            or self.condition.categories != Condition().categories
            or any(entry.mosaic or self.rests_on(entry.name) for entry in self.entries)
        )


def _without(values: Mapping[str, Value], names: Iterable[str]) -> dict[str, Value]:
    return {name: value for name, value in values.items() if name not in names}
