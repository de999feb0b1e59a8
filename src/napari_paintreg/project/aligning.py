"""Edits of a project that concern its alignments: landmarks, aligning, and overruling a match."""

from dataclasses import replace

import numpy as np

from napari_paintreg.errors import LandmarkError
from napari_paintreg.geometry.fitting import FEWEST_PAIRS
from napari_paintreg.progress import Progress, part
from napari_paintreg.project.landmark_book import LandmarkBook
from napari_paintreg.project.model import Project, Spot
from napari_paintreg.project.results import Results
from napari_paintreg.registration.alignment import align, align_with
from napari_paintreg.registration.hand import HandWork
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.result import Alignment


def landmarks_of(project: Project, name: str) -> Landmarks | None:
    """An entry's pairs with the reference, if there are enough for the model."""
    pairs = LandmarkBook(project.landmarks).pairs(project.reference or "", name)[1]
    return pairs if len(pairs) >= FEWEST_PAIRS[project.model] else None


def hand_work(project: Project, name: str, *, by_hand: bool) -> HandWork:
    """All that the user has done towards aligning an entry; its landmarks only `by_hand`."""
    entry, reference, result = project[name], project.reference or "", project.alignment(name)
    return replace(
        result.hand if result else entry.hand_work.get(reference, HandWork()),
        landmarks=landmarks_of(project, name) if by_hand else None,
        exclude_reference=project[reference].masks,
        exclude_moving=entry.masks,
    )


def align_image(
    project: Project, results: Results, name: str, hand: HandWork, progress: Progress
) -> Alignment:
    """Align a source image, or a version of one, as the project's settings say."""
    moving, reference = (
        results.image(project, name, part(progress, 0, 0.1)),
        project[project.reference or ""].image,
    )
    return align_with(
        hand, reference, moving, model=project.model, method=project.method, progress=part(progress, 0.1, 1)
    )


def measured_version(project: Project, name: str) -> str:
    """The version of an entry that its alignment was measured on, as far as that is known."""
    result = project.alignment(name)
    measured = result.measured_on["name"] if result and result.measured_on else None
    return measured if measured is not None and measured in project.versions(name) else project[name].name


def fit_landmarks(project: Project, name: str) -> Alignment | None:
    """The alignment that an entry's landmarks alone give; None if they are too few. Raises `LandmarkError`."""
    if (landmarks := landmarks_of(project, name)) is None:
        return None
    images = project[project.reference or ""].image, project[name].image
    fitted = align(*images, model=project.model, landmarks=landmarks, refine=False)
    return replace(fitted, hand=hand_work(project, name, by_hand=True))


def landmark_problem(project: Project, name: str) -> str | None:
    """Why an entry's landmarks give no fit."""
    try:
        if not project.alignment(name):
            fit_landmarks(project, name)
    except LandmarkError as error:
        return str(error)
    return None


def with_landmarks(project: Project, spots: tuple[Spot, ...], edited: str) -> Project:
    """With other landmarks, fitted on the `edited` entry and on all that rest on landmarks alone.

    An alignment by matches stays, as long as the pairs are the same or too few to replace it.
    """
    changed = replace(project, landmarks=spots)
    for entry in project.entries:
        result = project.alignment(entry.name)
        by_hand = result is not None and result.method == "landmarks"
        before, now = landmarks_of(project, entry.name), landmarks_of(changed, entry.name)
        if not (by_hand or (entry.name == edited and now)) or (
            result and before and now and before.same_as(now)
        ):
            continue
        try:
            changed = changed.with_alignment(entry.name, fit_landmarks(changed, entry.name))
        except LandmarkError:
            changed = changed.with_alignment(entry.name, None)
    return changed


def landmark_misses(result: Alignment | None, pairs: Landmarks) -> dict[int, float]:
    """By the pairs' numbers: how far each is off, in reference px. None of an exact fit, whose zeros say nothing."""
    if result is None or result.transform is None:
        return {}
    if result.method != "landmarks":
        misses = np.linalg.norm(result.transform.to_reference(pairs.moving) - pairs.reference, axis=1)
    else:
        misses = result.witnesses.errors
    return dict(zip(pairs.numbers, misses.tolist(), strict=True)) if len(misses) == len(pairs) else {}


def with_review(project: Project, name: str, result: Alignment) -> Project:
    """With an entry's alignment after a match was overruled. One that was kept joins the landmarks."""
    before = project.alignment(name)
    if (marks := result.hand.landmarks) and before and marks is not before.hand.landmarks:
        spot = {project.reference or "": marks.reference[-1], name: marks.moving[-1]}
        project = replace(project, landmarks=(*project.landmarks, spot))
    return project.with_alignment(name, result)
