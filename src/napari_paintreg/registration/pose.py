"""Confirm a guessed pose: the share of finer blocks that agree on one homography is the evidence."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.geometry.fitting import fit_matrix
from napari_paintreg.geometry.transform import Model, Transform
from napari_paintreg.progress import Progress, in_parallel, part
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.search import LIKELY_ROUNDS, OTHER_ROUNDS, Guess, Search

BLOCK = 32  # px
LADDER = ((110, 0.5, Model.AFFINE), (200, 0.75, Model.AFFINE), (360, 1.0, Model.HOMOGRAPHY))
"""Side of the overlap in px, spacing in blocks, and model. The last blocks do not overlap, so they are
independent witnesses."""

AGREEMENT = 1.3  # px; by chance, about one block in forty falls this close to a given place
FAINTEST = 1.25  # clarity below which a block has no vote
HINT = 1.12  # the same on the way up, where a false vote only costs time
FEWEST_VOTES = 6  # on the way up: twice what an affine transform can always satisfy
FAIR_VOTES = 10  # on the last rung, for a guess that stands out; chance gives up to about 8
PROOF_VOTES = 26  # for one that does not; the crossings of two cradles give up to about 18
UNBARRED_VOTES = 15  # for the best guess of a search that was blind to cradles
STANDS_OUT = 1.3  # times the score of every other guess
PLAIN_SHARE = 0.25  # of all blocks: with this many votes, looking for a better pose is pointless
MOST_STRETCH = 1.6  # between a pose's two axes: a photograph is never taken so obliquely


@dataclass(frozen=True)
class Pose:
    transform: Transform
    step: float  # reference px per pixel at which it was confirmed
    votes: int
    share: float


def find_poses(pair: Pair, progress: Progress) -> Iterator[Pose]:
    """Confirmed poses, the likeliest first. There are none if the images have nothing in common."""
    doubtful: list[Pose] = []
    done, search = 0.0, Search(pair)
    for round_ in LIKELY_ROUNDS + OTHER_ROUNDS:
        guesses = search.guesses(round_, part(progress, done, round_.done))
        best = max(guesses, key=lambda guess: guess.score, default=None)
        # The first guess of all nearly always holds, so nothing else is begun before it is known.
        check = map if round_ is LIKELY_ROUNDS[0] else in_parallel
        for guess, pose in zip(
            guesses, check(lambda guess: confirm(pair, guess.transform), guesses), strict=True
        ):
            needed = UNBARRED_VOTES if round_.unbarred and guess is best else PROOF_VOTES
            if pose and pose.share >= PLAIN_SHARE:
                yield pose
            elif pose and (pose.votes >= needed or _stands_out(guess, guesses)):
                doubtful.append(pose)
        done = round_.done
        # What few blocks agree on may be a chart or a symmetric ornament: first rule out the likely poses.
        if doubtful and round_ not in LIKELY_ROUNDS[:-1]:
            yield max(doubtful, key=lambda pose: pose.votes)
            doubtful.clear()


def _stands_out(guess: Guess, guesses: list[Guess]) -> bool:
    """Two cradles, or two frames, fit each other about as well in several ways. A painting fits in one."""
    return all(guess.score > STANDS_OUT * other.score for other in guesses if other is not guess)


def confirm(pair: Pair, transform: Transform) -> Pose | None:
    for side, spacing, model in LADDER:
        # A strip is seen finely enough to hold more than one row of blocks.
        step = min(pair.side(transform), 1.4 * np.ptp(pair.box(transform), axis=0).min()) / side
        if not step:
            return None
        centres = pair.grid(transform, BLOCK * step, spacing * BLOCK * step)
        matches = pair.match(transform, centres, BLOCK, step)
        matches = matches[matches.clarity > (FAINTEST if side == LADDER[-1][0] else HINT)]
        if len(matches) < FEWEST_VOTES:
            return None
        # Both sets lie on the reference, so the estimators never meet a mirror or a change of scale.
        here, there = matches.reference / step, transform.to_reference(matches.moving) / step
        if model is Model.AFFINE:
            _, agree = cv2.estimateAffine2D(here, there, ransacReprojThreshold=AGREEMENT, maxIters=500)
        else:
            _, agree = cv2.findHomography(here, there, cv2.RANSAC, AGREEMENT, maxIters=500)
        if agree is None or agree.sum() < FEWEST_VOTES:
            return None
        matches = matches[agree.ravel() > 0]
        transform = Transform(fit_matrix(matches.reference, matches.moving, model))
        if not np.linalg.cond(transform.jacobian(matches.reference.mean(axis=0))) < MOST_STRETCH:
            return None
    if len(matches) < FAIR_VOTES:
        return None
    return Pose(transform, step, len(matches), len(matches) / len(centres))
