"""Run the paper's experiment on aligned images, to learn which descriptor and patch size suit a painting."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_paintreg.craquelure.cracks import Cracks
from napari_paintreg.craquelure.segmentation import segment_cracks
from napari_paintreg.descriptors.experiment import (
    KEYPOINTS,
    KINDS,
    SEEDS,
    SIZES_MM,
    SIZES_PX,
    Score,
    Trial,
    run_trial,
)
from napari_paintreg.descriptors.interface import Kind
from napari_paintreg.errors import UsageError
from napari_paintreg.images.compressed_array import compressed
from napari_paintreg.images.image import Image
from napari_paintreg.progress import Progress, part, silent
from napari_paintreg.registration.result import Alignment
from napari_paintreg.threads import one_blas_thread

ROUGHLY = 0.02  # of accuracy: a smaller patch that comes this close to the best is preferred


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`skipped` names, for each image, the sizes that did not fit. `cracked` is each image's share of cracks."""

    reference: Image
    others: list[Image]
    unit: str
    keypoints: int
    scores: list[Score]
    skipped: dict[str, list[float]]
    cracked: dict[str, float]

    def best(self, image: str, kind: Kind | None = None, on_cracks: bool | None = None) -> Score:
        """The smallest patch that does about as well as any."""
        scores = [
            score
            for score in self.scores
            if score.image == image and kind in (None, score.kind) and on_cracks in (None, score.on_cracks)
        ]
        top = max(score.accuracy for score in scores)
        return min(
            (one for one in scores if one.accuracy >= top - ROUGHLY),
            key=lambda one: (one.size, -one.accuracy),
        )

    def describe(self) -> str:
        lines = []
        for image in self.others:
            best = self.best(image.name)
            line = (
                f"{image.name}: {best.kind.label}{' on crack masks' * best.on_cracks} suits it best, with patches of "
                f"{best.size:g} {self.unit}: {best.accuracy:.0%} of {self.keypoints} keypoints are matched rightly."
            )
            if sizes := self.skipped[image.name]:
                line += f" Skipped, as so many patches do not fit: {', '.join(map('{:g}'.format, sizes))} {self.unit}."
            lines.append(line)
        return "\n".join(lines)


@one_blas_thread()
def evaluate(
    reference: Image,
    aligned: Sequence[tuple[Image, Alignment]],
    *,
    mm_per_px: float | None = None,
    sizes: Sequence[float] | None = None,
    keypoints: int = KEYPOINTS,
    seeds: int = SEEDS,
    on_cracks: bool = True,
    kinds: Sequence[Kind] = KINDS,
    weights: Path | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measure how often each descriptor finds a patch's own place in aligned images, at several patch sizes.

    Parameters
    ----------
    reference : Image
    aligned : sequence of (Image, Alignment)
    mm_per_px : float, optional
        The reference's scale.
    sizes : sequence of float, optional
        The patches' sides: in mm given `mm_per_px`, else in px of the reference.
    keypoints, seeds : int
        The patches in each run, and the runs at each size.
    on_cracks : bool
        Whether to try the crack masks too. The originals are always tried.
    kinds : sequence of Kind
        The descriptors.
    weights : Path, optional
        For SuperPoint, instead of our own.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> print(evaluate(visible, [(infrared, alignment)], sizes=[32, 64]).describe())
    """
    sizes, unit = sorted(set(sizes or (SIZES_MM if mm_per_px else SIZES_PX))), "mm" if mm_per_px else "px"
    images = [reference, *(image for image, _ in aligned)]
    if len({image.name for image in images}) < len(images):
        raise UsageError("Two of the images have the same name: rename one.")
    for image, alignment in aligned:
        if (alignment.reference_shape, alignment.moving_shape) != (reference.shape, image.shape):
            raise UsageError(
                f"The alignment that was given does not lead from {image.name} to {reference.name}."
            )
    if min(keypoints, seeds) < 1 or sizes[0] <= 0:
        raise UsageError("The keypoints, the seeds and the sizes must all be above zero.")
    steps = np.linspace(0, 0.15, len(images) + 1)
    cracks: list[Cracks] = [
        segment_cracks(image, progress=part(progress, *steps[index : index + 2]))
        for index, image in enumerate(images if on_cracks else [])
    ]
    masks = [Image(compressed(found.for_matching, silent, "")) for found in cracks]
    scores, skipped, steps = [], {}, np.linspace(0.15, 1, len(images))
    for index, (image, alignment) in enumerate(aligned):
        trial = Trial(reference, image, alignment.accepted, (masks[0], masks[index + 1]) if masks else None)
        found, skipped[image.name] = run_trial(
            trial,
            sizes,
            mm_per_px=mm_per_px,
            kinds=kinds,
            keypoints=keypoints,
            seeds=seeds,
            weights=weights,
            progress=part(progress, *steps[index : index + 2]),
        )
        if not found:
            raise UsageError(
                f"{keypoints} patches of {sizes[0]:g} {unit} do not fit on {image.name}. Try smaller ones."
            )
        scores += found
    cracked = {found.image.name: found.share() for found in cracks}
    return Evaluation(reference, images[1:], unit, keypoints, scores, skipped, cracked)
