"""What the user is doing in the Align panel: the choices, the hand work and the results. No Qt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from napari.layers import Image as ImageLayer

from napari_paintreg.casebook.alignments import alignment_files, save_alignment
from napari_paintreg.casebook.outputs import check_outputs, check_same_inputs
from napari_paintreg.errors import LandmarkError
from napari_paintreg.geometry.fitting import FEWEST_PAIRS
from napari_paintreg.geometry.transform import Model
from napari_paintreg.mosaic.assembly import METHOD
from napari_paintreg.progress import Progress, in_steps, part
from napari_paintreg.registration.alignment import align, align_with
from napari_paintreg.registration.cascade import AUTO
from napari_paintreg.registration.hand import HandWork
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.result import Alignment
from napari_paintreg.registration.subject import Polygons
from napari_paintreg.widgets.landmark_book import LandmarkBook, Spot
from napari_paintreg.widgets.layers import image_of, shown

Results = dict[ImageLayer, Alignment]
Pair = tuple[ImageLayer | None, ImageLayer]  # reference, moving


class AlignWork:
    def __init__(self, masks: Callable[[ImageLayer], Polygons]) -> None:
        self.reference: ImageLayer | None = None
        self.model = Model.FLEXIBLE
        self.method: Matcher | str = AUTO
        self.book = LandmarkBook()
        self._problems: dict[Pair, str] = {}
        self._computed: dict[Pair, tuple[Landmarks, Alignment]] = {}  # each job's result, and the pairs then
        self._reviews: dict[Alignment, tuple[Alignment, tuple[Spot, ...]]] = {}  # what each one replaced
        self._lasting: dict[Pair, HandWork] = {}  # rejected matches and work on regions outlast the results
        self._masks = masks
        self._results: dict[ImageLayer | None, Results] = {}

    @property
    def results(self) -> Results:
        """Those for the present reference; the others come back with theirs."""
        return self._results.setdefault(self.reference, {})

    def all_of(self, layer: ImageLayer) -> Results:
        """The layer's results, by their reference."""
        return {reference: results[layer] for reference, results in self._results.items() if layer in results}

    def uses(self, layer: ImageLayer) -> bool:
        """Whether any alignment or landmark rests on it. An anchored mosaic's own alignment is no work."""
        worked = any(result.method != METHOD or result.hand for result in self.all_of(layer).values())
        return bool(worked or self._results.get(layer) or self.book.points(layer))

    def accepted(self, layer: ImageLayer | None) -> bool:
        return layer in self.results and self.results[layer].transform is not None

    def forget(self, layer: ImageLayer) -> None:
        """The layer is gone, or holds other pixels now."""
        self._results.pop(layer, None)
        for results in self._results.values():
            results.pop(layer, None)
        self._lasting = {pair: hand for pair, hand in self._lasting.items() if layer not in pair}
        self._computed = {pair: entry for pair, entry in self._computed.items() if layer not in pair}

    def drop(self, layer: ImageLayer) -> None:
        """The user wants no alignment of this layer."""
        self.results.pop(layer, None)
        self._computed.pop((self.reference, layer), None)

    def problem(self, layer: ImageLayer) -> str | None:
        """Why the layer's landmarks give no fit."""
        return self._problems.get((self.reference, layer))

    def landmarks(self, layer: ImageLayer) -> Landmarks | None:
        """The layer's pairs, if there are enough for the model."""
        numbers, landmarks = self.book.pairs(self.reference, layer)
        return landmarks if len(numbers) >= FEWEST_PAIRS[self.model] else None

    def follow_landmarks(self, edited: ImageLayer) -> None:
        """Fit the landmarks as they now are, on the edited layer and on all that rest on landmarks alone."""
        others = (layer for layer, result in self.results.items() if result.method == "landmarks")
        for layer in {edited, *others}:
            self._follow(layer)

    def _follow(self, layer: ImageLayer) -> None:
        """A job's result stands, or comes back, while the pairs are those it had or too few to replace it."""
        pair, landmarks = (self.reference, layer), self.landmarks(layer)
        self._problems.pop(pair, None)
        had, result = self._computed.get(pair, (None, None))
        if result and (landmarks is None or (had and landmarks.same_as(had))):
            self.results[layer] = result
        elif landmarks is None:
            self.results.pop(layer, None)
        elif not (
            (now := self.results.get(layer)) and now.hand.landmarks and now.hand.landmarks.same_as(landmarks)
        ):
            self.results.pop(layer, None)
            try:
                images = image_of(self.reference), image_of(layer)
                fitted = align(*images, model=self.model, landmarks=landmarks, refine=False)
                hand = replace(self._lasting.get(pair, fitted.hand), landmarks=landmarks)
                self.results[layer] = replace(fitted, hand=hand)
            except LandmarkError as error:
                self._problems[pair] = str(error)

    def landmark_misses(self, layer: ImageLayer) -> dict[int, tuple[float | None, float | None]]:
        """By spot: the residual and the held-out miss in reference px, where they mean anything."""
        numbers, landmarks = self.book.pairs(self.reference, layer)
        if not self.accepted(layer):
            return {}
        result = self.results[layer]
        residuals = np.linalg.norm(
            result.accepted.to_reference(landmarks.moving) - landmarks.reference, axis=1
        )
        if result.method != "landmarks":
            return {number: (residual, None) for number, residual in zip(numbers, residuals, strict=True)}
        if len(result.witnesses) != len(numbers):  # an exact fit: its zeros are no accuracy
            return {}
        return dict(zip(numbers, zip(residuals, result.witnesses.errors, strict=True), strict=True))

    def aligning(self, layers: Sequence[ImageLayer], *, by_hand: bool) -> Callable[[Progress], Results]:
        """A job on copies of the present choices, so that the user may go on changing them."""
        hands = {
            layer: replace(
                self._lasting.get((self.reference, layer), HandWork()),
                landmarks=self.landmarks(layer) if by_hand else None,
                exclude_reference=self._masks(self.reference),
                exclude_moving=self._masks(layer),
            )
            for layer in layers
        }
        return self._job(hands, self.model)

    def revising(self, layer: ImageLayer, hand: HandWork) -> Callable[[Progress], Results]:
        """A job that aligns a layer as before, with other seams or local landmarks."""
        result = self.results[layer]
        return self._job(
            {layer: hand if result.from_landmarks else replace(hand, landmarks=None)}, result.model
        )

    def _job(self, hands: Mapping[ImageLayer, HandWork], model: Model) -> Callable[[Progress], Results]:
        steps = [
            partial(
                align_with, hand, image_of(self.reference), image_of(layer), model=model, method=self.method
            )
            for layer, hand in hands.items()
        ]
        calls = [lambda progress, step=step: step(progress=progress) for step in steps]
        return lambda progress: dict(zip(hands, in_steps(calls, progress), strict=True))

    def take(self, reference: ImageLayer, results: Results) -> list[ImageLayer]:
        """Keep a job's results. Return the layers whose refusal was set aside for their earlier alignment."""
        kept = self._results.setdefault(reference, {})
        spared = [
            layer
            for layer, result in results.items()
            if not result.transform and layer in kept and kept[layer].transform
        ]
        for layer in (layer for layer in results if layer not in spared):
            kept[layer] = result = results[layer]
            self._problems.pop((reference, layer), None)
            self._lasting[reference, layer] = result.hand
            self._computed[reference, layer] = (
                result.hand.landmarks or self.book.pairs(reference, layer)[1],
                result,
            )
        return spared

    def review(self, layer: ImageLayer, result: Alignment) -> None:
        """Take the layer's result with a match overruled. One that was kept joins the landmarks."""
        before, book = self.results[layer], self.book
        self._reviews[result] = before, book.spots
        if (marks := result.hand.landmarks) and marks is not before.hand.landmarks:
            book.history.do((*book.spots, {self.reference: marks.reference[-1], layer: marks.moving[-1]}))
        self._stand(layer, result)

    def can_undo_review(self, layer: ImageLayer | None) -> bool:
        return self.results.get(layer) in self._reviews

    def undo_review(self, layer: ImageLayer) -> None:
        now = self.results[layer]
        before, spots = self._reviews.pop(now)
        if now.hand.landmarks is not before.hand.landmarks and self.book.spots[:-1] == spots:
            self.book.history.do(spots)
        self._stand(layer, before)

    def _stand(self, layer: ImageLayer, result: Alignment) -> None:
        self.results[layer], self._lasting[self.reference, layer] = result, result.hand
        self._computed[self.reference, layer] = self.book.pairs(self.reference, layer)[1], result

    def exporting(
        self, layers: Sequence[ImageLayer], folder: Path, originals: Sequence[ImageLayer]
    ) -> Callable[[bool, Progress], list[Path]]:
        reference, mm_per_px = image_of(self.reference), shown(self.reference).mm_per_px
        inputs = [(self.results[layer], image_of(layer)) for layer in layers]
        paths = [image_of(layer).path for layer in originals]

        def export(overwrite: bool, progress: Progress) -> list[Path]:
            check_outputs([(image.name, alignment_files(folder, image.name)) for _, image in inputs], paths)
            for _, image in inputs if not overwrite else ():
                check_same_inputs(
                    alignment_files(folder, image.name), {"moving": image, "reference": reference}
                )
            written = []
            for number, (result, image) in enumerate(inputs):
                share = part(progress, number / len(inputs), (number + 1) / len(inputs))
                written += save_alignment(
                    result, reference, image, folder, mm_per_px=mm_per_px, replace=overwrite, progress=share
                )
            return written

        return export
