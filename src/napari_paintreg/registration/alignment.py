"""Align one image to another, automatically or from landmarks."""

import math
from dataclasses import replace

import numpy as np

from napari_paintreg.geometry.fitting import fit_transform
from napari_paintreg.geometry.transform import Model
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.progress import Progress, part, silent
from napari_paintreg.registration import refine as refinement
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.pose import confirm, find_poses
from napari_paintreg.registration.refine import Evidence
from napari_paintreg.registration.result import Alignment, HandWork, Verdict, Witnesses, doubts
from napari_paintreg.registration.subject import Polygons, Subject

SMALLEST_SIDE = 64  # px: two blocks
LANDMARK_REACH = 0.1  # of the overlap's side: what a single landmark is taken to speak for
UNCONFIRMED_RATE = 0.25  # of blocks that must match when only landmarks vouch for the pose
HAND_ERROR = 0.02  # of the overlap's side: landmarks further than this from the matches contradict them
NO_MATCH = (
    "No convincing match was found. If both images show the same painting, mask rulers and charts "
    "and try again, or place four landmarks by hand."
)


def align(
    reference: Image | np.ndarray,
    moving: Image | np.ndarray,
    *,
    model: Model | str = Model.FLEXIBLE,
    landmarks: Landmarks | None = None,
    refine: bool = True,
    exclude_reference: Polygons = (),
    exclude_moving: Polygons = (),
    progress: Progress = silent,
) -> Alignment:
    """Find where `moving` lies on `reference`, whatever its modality, rotation, mirroring and scale.

    With `landmarks` the search starts from them, and with `refine=False` it ends there too. The `exclude`
    polygons, in (x, y) pixels of their image, are left out of the matching. Images that do not match give
    a refusal, not an exception; landmarks that fix no transform raise `LandmarkError`.
    """
    reference, moving = as_image(reference, "reference"), as_image(moving, "moving")
    result = Alignment(
        Verdict.REFUSED,
        None,
        reference.shape,
        moving.shape,
        Model(model),
        "structure",
        NO_MATCH,
        reference_ppi=reference.ppi,
        hand=HandWork(landmarks, exclude_reference, exclude_moving),
    )
    if landmarks is not None:
        result = _by_hand(result, landmarks)
        if not refine:
            return result
    for image in (reference, moving):
        if min(image.shape) < SMALLEST_SIDE:
            return replace(
                result, advice=f"{image.name} is too small to match: under {SMALLEST_SIDE} px a side."
            )
    pair = Pair(
        Subject(reference, exclude_reference, part(progress, 0, 0.05)),
        Subject(moving, exclude_moving, part(progress, 0.05, 0.1)),
    )
    for image, subject in ((reference, pair.reference), (moving, pair.moving)):
        if subject.blank:
            return replace(
                result, advice=f"{image.name} has nothing to match: it is blank, or wholly masked."
            )
    if landmarks is not None:
        return _from_landmarks(result, pair, landmarks, part(progress, 0.1, 1))
    for pose in find_poses(pair, part(progress, 0.1, 0.5)):
        if evidence := refinement.refine(pair, pose.transform, pose.step, part(progress, 0.5, 1)):
            return _judged(result, pair, evidence)
    return result


def _side(alignment: Alignment) -> float:
    """Of the overlap, in reference px."""
    box = alignment.accepted.overlap(alignment.reference_shape, alignment.moving_shape)
    return math.sqrt(np.ptp(box, axis=0).prod())


def _by_hand(result: Alignment, landmarks: Landmarks) -> Alignment:
    """Landmarks alone are never called good: they measure the fit at a few places that the user chose."""
    warning = landmarks.check(result.model, result.reference_shape, result.moving_shape)
    fit = fit_transform(landmarks.reference, landmarks.moving, result.model)
    result = replace(
        result, verdict=Verdict.CHECK, transform=fit.transform, method="landmarks", advice=warning
    )
    if fit.held_out is None:
        advice = (
            f"{len(landmarks)} pairs leave none to spare, so the error is unknown: add a pair, or refine."
        )
        return replace(result, advice=f"{warning} {advice}".strip())
    reach = np.full(len(landmarks), LANDMARK_REACH * _side(result))
    result = replace(result, witnesses=Witnesses(landmarks.reference, landmarks.moving, fit.held_out, reach))
    return replace(result, coverage=_coverage(result, result.overlaps(result.error_map.centres)))


def _from_landmarks(by_hand: Alignment, pair: Pair, landmarks: Landmarks, progress: Progress) -> Alignment:
    side = _side(by_hand)
    pose = confirm(pair, by_hand.accepted)
    evidence = refinement.refine(pair, pose.transform, pose.step, progress) if pose else None
    # The images may share only their craquelure, which no thumbnail shows: start finer and finer.
    step = side / 500
    while evidence is None and step > 0.25:
        evidence = refinement.refine(pair, by_hand.accepted, step, progress, UNCONFIRMED_RATE)
        step /= 2
    if evidence is None:
        advice = "Refining found no common detail, so this rests on the landmarks alone."
        return replace(by_hand, advice=f"{advice} {by_hand.advice.replace(', or refine', '')}".strip())
    result = _judged(replace(by_hand, method="landmarks, refined"), pair, evidence)
    misses = np.linalg.norm(
        evidence.fit.transform.to_reference(landmarks.moving) - landmarks.reference, axis=1
    )
    if misses.max() > HAND_ERROR * side:
        number = landmarks.numbers[misses.argmax()]
        advice = f"Landmark {number} lies {misses.max():.0f} px from where the matches put it."
        return replace(result, verdict=Verdict.CHECK, advice=f"{result.advice} {advice}".strip())
    return result


def _judged(result: Alignment, pair: Pair, evidence: Evidence) -> Alignment:
    """Matching always bends, so that a stiffer model is measured against all the matches, not those it suits."""
    matches, fit = evidence.matches, evidence.fit
    if result.model is not Model.FLEXIBLE:
        fit = fit_transform(matches.reference, matches.moving, result.model, weights=evidence.weights)
    assert fit.held_out is not None
    witnesses = Witnesses(matches.reference, matches.moving, fit.held_out, evidence.reach)
    result = replace(result, transform=fit.transform, witnesses=witnesses)
    coverage = _coverage(result, pair.usable(fit.transform, result.error_map.centres.reshape(-1, 2)))
    coarser = min(1, fit.transform.scale(matches.reference.mean(axis=0)))
    advice = doubts(float(fit.held_out.mean()) * coarser, coverage, len(matches), result.model)
    return replace(
        result, verdict=Verdict.CHECK if advice else Verdict.GOOD, advice=advice, coverage=coverage
    )


def _coverage(result: Alignment, in_overlap: np.ndarray) -> float:
    return float(np.isfinite(result.error_map.errors).ravel()[in_overlap].sum() / max(in_overlap.sum(), 1))
