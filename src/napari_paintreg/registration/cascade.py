"""The sources of a pose, in the order that they are tried: structure, SuperPoint, then MFD on craquelure."""

import math
from collections.abc import Iterator
from itertools import islice

from napari_paintreg.craquelure.segmentation import segment_cracks
from napari_paintreg.descriptors.interface import Kind
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.images.image import Image
from napari_paintreg.images.pyramid import Pyramid, reduced
from napari_paintreg.progress import Progress, part
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.keypoints import Matcher, Proposal, propose_poses
from napari_paintreg.registration.pose import PLAIN_SHARE, PROOF_VOTES, confirm, find_poses
from napari_paintreg.registration.refine import Evidence, refine

AUTO, STRUCTURE = "auto", "structure"
FALLBACKS = (Matcher(Kind.SUPERPOINT), Matcher(Kind.MFD, on_cracks=True))
UNCONFIRMED_RATE = 0.25  # of blocks that must match when no thumbnail has confirmed the pose
CRACK_SIDE = 4200  # px: a larger image is reduced before its cracks are sought for matching
BRIEF_CRACK_PIXELS = 2_500_000  # of both images: finding their cracks takes a second
MOST_PROPOSALS = 4  # that are refined in vain; further ones repeat them


def by_structure(pair: Pair, progress: Progress) -> Evidence | None:
    for pose in find_poses(pair, part(progress, 0, 0.7)):
        if evidence := refine(pair, pose.transform, pose.step, part(progress, 0.7, 1)):
            return evidence
    return None


def by_descriptors(
    pair: Pair, images: tuple[Image, Image], matcher: Matcher, progress: Progress
) -> tuple[Evidence, Proposal] | None:
    """The `FALLBACKS` only take a brief look, so that a refusal is quick."""
    brief = any(matcher is fallback for fallback in FALLBACKS)
    if brief and matcher.on_cracks and sum(math.prod(image.shape) for image in images) > BRIEF_CRACK_PIXELS:
        return None
    share = 0.25 * matcher.on_cracks
    reference, moving = (
        _cracks(image, part(progress, index * share, (index + 1) * share))
        if matcher.on_cracks
        else image.grey
        for index, image in enumerate(images)
    )
    proposals: Iterator[Proposal] = propose_poses(
        pair, (reference, moving), matcher, brief, part(progress, 2 * share, 0.8)
    )
    for proposal in islice(proposals, 2 if brief else MOST_PROPOSALS):
        if evidence := from_rough_pose(pair, proposal.transform, part(progress, 0.8, 1), trusted=False):
            return evidence, proposal
    return None


def _cracks(image: Image, progress: Progress) -> Pyramid:
    pixels = reduced(image.pixels, 2 ** image.grey.index_within(CRACK_SIDE))
    return Pyramid(segment_cracks(Image(pixels), progress=progress).for_matching)


def from_rough_pose(
    pair: Pair, transform: Transform, progress: Progress, *, trusted: bool
) -> Evidence | None:
    """Refine a pose. Unless the user has vouched for it, it takes more votes than two cradles can give."""
    pose = confirm(pair, transform)
    confirmed = pose and (trusted or pose.share >= PLAIN_SHARE or pose.votes >= PROOF_VOTES)
    evidence = refine(pair, pose.transform, pose.step, progress) if pose and confirmed else None
    # The images may share only their craquelure, which no thumbnail shows: start finer and finer.
    step = pair.side(transform) / (500 if trusted else 1000)
    while evidence is None and step > 0.25:
        evidence = refine(pair, transform, step, progress, UNCONFIRMED_RATE)
        step /= 2
    return evidence
