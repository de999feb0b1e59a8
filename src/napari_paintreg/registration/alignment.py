"""Align one image to another, automatically or from landmarks."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_paintreg.descriptors.interface import Kind
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.fitting import fit_transform
from napari_paintreg.geometry.transform import Model, project
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.progress import Progress, in_parallel, part, silent
from napari_paintreg.registration.audit import CONFIRMS, Finding, audit
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.cascade import (
    AUTO,
    FALLBACKS,
    STRUCTURE,
    by_descriptors,
    by_structure,
    from_rough_pose,
)
from napari_paintreg.registration.hand import HandWork
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.pieces import in_pieces
from napari_paintreg.registration.refine import Evidence
from napari_paintreg.registration.result import Alignment, Candidates, Inliers, judged
from napari_paintreg.registration.review import reject_matches, with_corrections
from napari_paintreg.registration.stretching import stretched, stretches, unstretched
from napari_paintreg.registration.subject import Polygons, Subject
from napari_paintreg.threads import one_blas_thread
from napari_paintreg.verdict import Verdict

SMALLEST_SIDE = 64  # px: two blocks
LANDMARK_REACH = 0.1  # of the overlap's side: what a single landmark is taken to speak for
HAND_ERROR = 0.02  # of the overlap's side: landmarks further than this from the matches contradict them
NO_MATCH = (
    "No convincing match was found. If both images show the same painting, mask rulers and charts "
    "and try again, or place four landmarks by hand. If they share only their cracks, try a method on cracks."
)


@one_blas_thread()
def align(
    reference: Image | np.ndarray,
    moving: Image | np.ndarray,
    *,
    model: Model | str = Model.FLEXIBLE,
    method: Matcher | str = AUTO,
    landmarks: Landmarks | None = None,
    refine: bool = True,
    exclude_reference: Polygons = (),
    exclude_moving: Polygons = (),
    pieces: bool = True,
    seams: Polygons = (),
    joins: ArrayLike = (),
    corrections: Landmarks | None = None,
    progress: Progress = silent,
) -> Alignment:
    """Find where `moving` lies on `reference`, whatever its modality, rotation, mirroring and scale.

    Parameters
    ----------
    reference, moving : Image or (rows, columns[, channels]) array
    model : {"flexible", "homography", "affine", "similarity"}
    method : {"auto", "structure", "sift", "sift-upright", "mfd", "superpoint"} or Matcher
        What finds the pose; "auto" is the cascade. The result's `method` says which one answered.
    landmarks : Landmarks, optional
        The search starts from them instead. If they fix no transform, `LandmarkError` is raised.
    refine : bool
        If false, the landmarks alone give the result.
    exclude_reference, exclude_moving : sequence of (N, 2) arrays
        Polygons to leave out of the matching, in (x, y) pixels of their image.
    pieces : bool
        Whether the flexible model fits plates, boards and the like each on its own.
    seams : sequence of (N, 2) arrays
        Lines on the reference along which to part it as well.
    joins : (N, 2) array
        Points of the reference on seams to do without.
    corrections : Landmarks, optional
        They move only their own piece, or the paint around them.

    Returns
    -------
    Alignment
        Images that do not match give a refusal, not an exception.

    Examples
    --------
    >>> alignment = align(read_image("vis.tif"), read_image("irr.tif"))
    """
    reference, moving = as_image(reference, "reference"), as_image(moving, "moving")
    sources = _sources(method)
    if landmarks is None and not refine:
        raise UsageError("Without refining there must be landmarks.")
    if landmarks is not None and method != AUTO:
        raise UsageError("Landmarks give the pose, so no method is needed.")
    result = Alignment(
        Verdict.REFUSED,
        None,
        reference.shape,
        moving.shape,
        Model(model),
        method.name if isinstance(method, Matcher) else method,
        NO_MATCH,
        reference_ppi=reference.ppi,
        hand=HandWork(
            landmarks,
            exclude_reference,
            exclude_moving,
            seams=seams,
            joins=np.asarray(joins),
            corrections=corrections,
        ),
        reference_aspect=reference.aspect,
    )
    if (len(seams) or corrections) and not (refine and pieces and result.model is Model.FLEXIBLE):
        raise UsageError("Seams and local corrections need the flexible model, refined and in pieces.")
    moving.grey.overview(256, part(progress, 0, 0.05))  # for the fingerprint, but so that it can be cancelled
    name = moving.path.name if moving.path else moving.name
    result = replace(result, measured_on={"name": name, "fingerprint": moving.fingerprint})
    found = []
    for ratio in stretches(reference, moving):
        image, back = stretched(moving, ratio)
        forth = np.linalg.inv(back)
        hand = replace(
            result.hand,
            landmarks=landmarks and replace(landmarks, moving=project(forth, landmarks.moving)),
            corrections=corrections and replace(corrections, moving=project(forth, corrections.moving)),
            exclude_moving=[project(forth, np.asarray(polygon)) for polygon in exclude_moving],
        )
        start = replace(result, moving_shape=image.shape, hand=hand)
        found.append(
            unstretched(_align(start, reference, image, sources, refine, pieces, progress), back, result)
        )
        if found[-1].verdict is Verdict.GOOD:
            break
    return min(found, key=lambda one: (one.verdict.rank, one.error_px or 0))


def align_with(
    hand: HandWork,
    reference: Image,
    moving: Image,
    *,
    model: Model | str,
    method: Matcher | str,
    progress: Progress = silent,
) -> Alignment:
    """`align`, with all of the hand work. A model that has no pieces only keeps what was drawn for them."""
    regions = hand if Model(model) is Model.FLEXIBLE else HandWork()
    result = align(
        reference,
        moving,
        model=model,
        method=AUTO if hand.landmarks else method,
        landmarks=hand.landmarks,
        exclude_reference=hand.exclude_reference,
        exclude_moving=hand.exclude_moving,
        seams=regions.seams,
        joins=regions.joins,
        corrections=regions.corrections,
        progress=progress,
    )
    if len(hand.rejected) and result.transform and result.method != "landmarks":
        result = reject_matches(result, hand.rejected)
    return replace(result, hand=hand)


def _align(
    result: Alignment,
    reference: Image,
    moving: Image,
    sources: list[Matcher | None],
    refine: bool,
    pieces: bool,
    progress: Progress,
) -> Alignment:
    """`result` is the refusal that stands if nothing is found. It holds the settings and the hand work."""
    landmarks = result.hand.landmarks
    if landmarks is not None:
        result = _by_hand(result, landmarks)
        if not refine:
            return result
    for image in (reference, moving):
        if min(image.shape) < SMALLEST_SIDE:
            return replace(
                result, advice=f"{image.name} is too small to match: under {SMALLEST_SIDE} px a side."
            )
    sides = (reference, result.hand.exclude_reference), (moving, result.hand.exclude_moving)
    pair = Pair(*in_parallel(lambda side: Subject(*side, part(progress, 0.05, 0.1), tidy=True), sides))
    for image, subject in ((reference, pair.reference), (moving, pair.moving)):
        if subject.blank:
            return replace(
                result, advice=f"{image.name} has nothing to match: it is blank, or wholly masked."
            )
    searching, finishing = part(progress, 0.1, 0.75), part(progress, 0.75, 1)
    if landmarks is None:
        result, evidence = _automatically(result, pair, (reference, moving), sources, searching)
        return _finished(result, pair, evidence, pieces, finishing) if evidence else result
    if (evidence := from_rough_pose(pair, result.accepted, searching, trusted=True)) is None:
        advice = "Refining found no common detail, so this rests on the landmarks alone."
        return replace(result, advice=f"{advice} {result.advice.replace(', or refine', '')}".strip())
    result = _finished(replace(result, method="landmarks, refined"), pair, evidence, pieces, finishing)
    return _against(result, landmarks)


def _sources(method: Matcher | str) -> list[Matcher | None]:
    """None stands for the structure search."""
    if isinstance(method, Matcher):
        return [method]
    return {AUTO: [None, *FALLBACKS], STRUCTURE: [None]}.get(method) or [Matcher(Kind(method))]  # type: ignore[return-value]


def _automatically(
    refusal: Alignment,
    pair: Pair,
    images: tuple[Image, Image],
    sources: list[Matcher | None],
    progress: Progress,
) -> tuple[Alignment, Evidence | None]:
    """The first source's evidence, with its name put into the result."""
    for number, matcher in enumerate(sources):
        share = part(progress, 1 - 0.4**number, 1 - 0.4 ** (number + 1) * (number + 1 < len(sources)))
        if matcher is None:
            if evidence := by_structure(pair, share):
                return replace(refusal, method=STRUCTURE), evidence
        elif found := by_descriptors(pair, images, matcher, share):
            evidence, proposal = found
            keypoints = Candidates(proposal.reference, proposal.moving, proposal.patch_px)
            return replace(refusal, method=matcher.name, keypoints=keypoints), evidence
    return refusal, None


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
    witnesses = Inliers(landmarks.reference, landmarks.moving, fit.held_out, reach, np.ones_like(reach))
    result = replace(result, witnesses=witnesses)
    return replace(result, coverage=_coverage(result, result.overlaps(result.error_map.centres)))


def _against(result: Alignment, landmarks: Landmarks) -> Alignment:
    """No longer good if the matches contradict a landmark."""
    misses = np.linalg.norm(result.accepted.to_reference(landmarks.moving) - landmarks.reference, axis=1)
    if misses.max() > HAND_ERROR * _side(result):
        number = landmarks.numbers[misses.argmax()]
        advice = f"Landmark {number} lies {misses.max():.0f} px from where the matches put it."
        return replace(result, verdict=Verdict.CHECK, advice=f"{result.advice} {advice}".strip())
    return result


def _finished(
    result: Alignment, pair: Pair, evidence: Evidence, pieces: bool, progress: Progress
) -> Alignment:
    """Matching always bends and parts, so that a stiffer model is measured against all the matches."""
    level = last if (last := evidence.surveys[-1].level).overlapping else evidence.telling.level
    evidence = in_pieces(pair, evidence, result.hand, part(progress, 0, 0.8))
    matches, fit = evidence.matches, evidence.fit
    if result.model is not Model.FLEXIBLE or (fit.transform.pieces and not pieces):
        box = pair.box(fit.transform)
        fit = fit_transform(
            matches.reference,
            matches.moving,
            result.model,
            weights=evidence.weights,
            box=box,
            shapes=pair.shapes,
        )
    assert fit.held_out is not None
    witnesses = Inliers(matches.reference, matches.moving, fit.held_out, evidence.reach, evidence.weights)
    rejected = Candidates(evidence.rejected.reference, evidence.rejected.moving, float(evidence.reach.min()))
    result = with_corrections(
        replace(result, transform=fit.transform, witnesses=witnesses, rejected=rejected)
    )
    pixel, earlier = pair.coarser_pixel(fit.transform), evidence.telling.clear[evidence.telling.kept]
    noise = min(float(np.median(np.asarray(evidence.fit.held_out))), pixel)
    sound = matches.reference[
        (result.witnesses.errors < CONFIRMS * pixel) & (evidence.reach <= 1.1 * level.spacing)
    ]
    if not fit.transform.pieces:  # that level's blocks need not be measured again
        misses = np.linalg.norm(result.accepted.to_reference(earlier.moving) - earlier.reference, axis=1)
        sound = np.r_[sound, earlier.reference[misses < CONFIRMS * pixel]]
    found = audit(
        pair, result.accepted, level, sound, matches.joined(evidence.rejected), noise, part(progress, 0.8, 1)
    )
    overlap = int(np.count_nonzero(found.findings))
    return judged(replace(result, audit=found, coverage=found.count(Finding.CONFIRMED) / max(overlap, 1)))


def _coverage(result: Alignment, in_overlap: np.ndarray) -> float:
    return float(np.isfinite(result.error_map.errors).ravel()[in_overlap].sum() / max(in_overlap.sum(), 1))
