"""Look over an alignment's matches, and overrule them: the fit follows."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.fitting import FEWEST_PAIRS, fit_transform
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.registration.hand import corrected
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.refine import FEWEST_MATCHES
from napari_paintreg.registration.result import Alignment, Candidates, Inliers, judged
from napari_paintreg.threads import one_blas_thread

PATCH_SHARE = 0.12  # of a descriptor's patch: a match that is further off than this is wrong
LANDMARK_WEIGHT = 20  # times the median match's: the user's word outweighs a few neighbours
FARTHEST = 0.5  # of the distance between blocks, from the fit to a match that it can follow
SAME_PLACE = 0.4  # of the distance between blocks


@dataclass(frozen=True, eq=False)
class MatchList:
    """(N, 2) pairs of points, with their (N,) misses and sizes in reference px."""

    reference: np.ndarray
    moving: np.ndarray
    errors: np.ndarray
    accepted: np.ndarray
    sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.errors)


def refined_matches(alignment: Alignment) -> MatchList:
    """Those that the fit rests on, with their held-out errors; then those that were rejected."""
    kept, out = alignment.witnesses, alignment.rejected
    return MatchList(
        np.r_[kept.reference, out.reference],
        np.r_[kept.moving, out.moving],
        np.r_[kept.errors, _misses(alignment, out)],
        np.arange(len(kept) + len(out)) < len(kept),
        np.r_[kept.reach, np.full(len(out), out.size)],
    )


def descriptor_matches(alignment: Alignment) -> MatchList:
    """The mutual neighbours that gave the pose, judged by the finished alignment."""
    found = alignment.keypoints
    errors = _misses(alignment, found)
    right = (errors < PATCH_SHARE * found.size) & ~_overruled(alignment, found.reference, 0.5)
    return MatchList(found.reference, found.moving, errors, right, np.full(len(found), found.size))


def _misses(alignment: Alignment, pairs: Candidates) -> np.ndarray:
    return np.linalg.norm(alignment.accepted.to_reference(pairs.moving) - pairs.reference, axis=1)


def _overruled(alignment: Alignment, points: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    distances = np.linalg.norm(points[:, None] - alignment.hand.rejected, axis=2)
    return distances.min(axis=1, initial=np.inf) < reach


def reject_matches(alignment: Alignment, points: np.ndarray) -> Alignment:
    """Fit again without some matches. Their places are kept as hand work.

    Parameters
    ----------
    alignment : Alignment
    points : (N, 2) array
        Where the matches lie, in (x, y) pixels of the reference.

    Returns
    -------
    Alignment

    Examples
    --------
    >>> alignment = reject_matches(alignment, alignment.witnesses.reference[:1])
    """
    rejected = np.unique(np.r_[alignment.hand.rejected, np.reshape(points, (-1, 2))], axis=0)
    alignment = replace(alignment, hand=replace(alignment.hand, rejected=rejected))
    kept, earlier = alignment.witnesses, alignment.rejected
    out = _overruled(alignment, kept.reference, SAME_PLACE * kept.reach)
    if not out.any():
        return alignment
    if alignment.method == "landmarks":
        raise UsageError("This alignment rests on landmarks alone: move or delete them instead.")
    if (~out).sum() < FEWEST_MATCHES:
        raise UsageError(f"An alignment needs at least {FEWEST_MATCHES} matches.")
    now = Candidates(
        np.r_[earlier.reference, kept.reference[out]],
        np.r_[earlier.moving, kept.moving[out]],
        float(kept.reach.min()),
    )
    return _refitted(replace(alignment, rejected=now), Inliers(*(values[~out] for values in astuple(kept))))


def keep_match(alignment: Alignment, reference: np.ndarray, moving: np.ndarray) -> Alignment:
    """Make a pair of points a landmark, and fit again with it weighing more than the matches around it.

    Parameters
    ----------
    alignment : Alignment
    reference, moving : (2,) arrays
        The same place in (x, y) pixels of each image.

    Returns
    -------
    Alignment

    Examples
    --------
    >>> alignment = keep_match(alignment, np.array([410.0, 220.0]), np.array([388.5, 240.0]))
    """
    if alignment.method == "landmarks":
        raise UsageError("This is a landmark already.")
    hand, kept, out = alignment.hand, alignment.witnesses, alignment.rejected
    marks = hand.landmarks or Landmarks()
    if (marks.reference == reference).all(axis=1).any():
        raise UsageError("This is a landmark already.")
    miss = float(np.linalg.norm(alignment.accepted.to_reference(moving) - reference))
    if miss > FARTHEST * kept.reach.min():
        raise UsageError(
            f"This match lies {miss:.0f} px from the fit, which cannot bend so far. Place landmarks instead."
        )
    others, still_out, unsaid = (
        (points != reference).any(axis=1) for points in (kept.reference, out.reference, hand.rejected)
    )
    added = reference, moving, 0, kept.reach.min(), LANDMARK_WEIGHT * np.median(kept.weights)
    witnesses = Inliers(
        *(np.r_[values[others], [new]] for values, new in zip(astuple(kept), added, strict=True))
    )
    marks = Landmarks(np.r_[marks.reference, [reference]], np.r_[marks.moving, [moving]])
    hand = replace(hand, landmarks=marks, rejected=hand.rejected[unsaid])
    out = Candidates(out.reference[still_out], out.moving[still_out], out.size)
    return _refitted(replace(alignment, hand=hand, rejected=out), witnesses)


def with_corrections(alignment: Alignment) -> Alignment:
    """A fresh fit, brought to the user's local landmarks. Matches that it thereby leaves count as misses."""
    before, matches = alignment.accepted, alignment.witnesses
    shapes = alignment.reference_shape, alignment.moving_shape
    if (after := corrected(before, alignment.hand.corrections, matches.reference, shapes)) is before:
        return alignment
    moved = np.linalg.norm(after.to_reference(matches.moving) - before.to_reference(matches.moving), axis=1)
    return replace(
        alignment, transform=after, witnesses=replace(matches, errors=np.hypot(matches.errors, moved))
    )


@one_blas_thread()
def _refitted(alignment: Alignment, witnesses: Inliers) -> Alignment:
    """Each piece is fitted to its own matches; one that has too few left stays as it is."""
    transform, shapes = alignment.accepted, (alignment.reference_shape, alignment.moving_shape)
    pieces, parts, errors = transform.pieces, list(transform.parts), witnesses.errors.copy()
    labels = pieces.on_moving.at(witnesses.moving) if pieces else np.zeros(len(witnesses), int)
    for label, one in enumerate(parts):
        if (own := labels == label).sum() > FEWEST_PAIRS[alignment.model]:
            here, there, reach = witnesses.reference[own], witnesses.moving[own], witnesses.reach.max()
            box = (
                np.array([here.min(axis=0) - reach, here.max(axis=0) + reach])
                if pieces
                else one.overlap(*shapes)
            )
            near = one.matrix if pieces else None
            fit = fit_transform(
                here,
                there,
                alignment.model,
                weights=witnesses.weights[own],
                box=box,
                shapes=shapes,
                near=near,
            )
            parts[label], errors[own] = fit.transform, fit.held_out
    transform = Transform.of(replace(pieces, transforms=tuple(parts))) if pieces else parts[0]
    result = with_corrections(
        replace(alignment, transform=transform, witnesses=replace(witnesses, errors=errors))
    )
    before, after = (np.isfinite(one.error_map.errors).mean() for one in (alignment, result))
    return judged(replace(result, coverage=min(float(alignment.coverage * after / max(before, 1e-9)), 1.0)))
