"""Place, move and delete landmarks, on any number of images."""

from dataclasses import dataclass

import numpy as np

from napari_paintreg.project.model import Spot
from napari_paintreg.registration.landmarks import Landmarks


@dataclass
class LandmarkBook:
    """Spots are shared between images, so the reference's landmarks serve every further layer.

    `current` is the spot being worked on; one past the last stands for a new one.
    """

    spots: tuple[Spot, ...] = ()
    current: int = 0

    def point(self, index: int, image: str) -> np.ndarray | None:
        return self.spots[index].get(image) if index < len(self.spots) else None

    def points(self, image: str) -> dict[int, np.ndarray]:
        return {
            index: point for index, spot in enumerate(self.spots) if (point := spot.get(image)) is not None
        }

    def pairs(self, reference: str, moving: str) -> tuple[list[int], Landmarks]:
        """The numbers (from 0) of the spots clicked on both images, and their points."""
        here, there = self.points(reference), self.points(moving)
        both = [index for index in here if index in there]
        sides = (np.array([points[index] for index in both]) for points in (here, there))
        return both, Landmarks(next(sides), next(sides), tuple(index + 1 for index in both))

    def waiting(self, image: str, other: str) -> int | None:
        """The spot that the next click on `image` completes: the current one, else the first that lacks it."""
        open_ = [index for index in self.points(other) if image not in self.spots[index]]
        passed_over = self.point(self.current, image) is None and self.point(self.current, other) is not None
        return self.current if passed_over else next(iter(open_), None)

    def click(self, image: str, other: str, point: np.ndarray) -> int:
        """Complete a waiting spot, or start a new one."""
        index = self.waiting(image, other)
        self.current = len(self.spots) if index is None else index
        self.move(self.current, image, point)
        return self.current

    def move(self, index: int, image: str, point: np.ndarray | None) -> None:
        spots = [*self.spots, {}][: max(index + 1, len(self.spots))]
        spots[index] = {**spots[index], image: point}
        self.spots = tuple(spots)

    def delete(self, index: int, reference: str, moving: str) -> None:
        """Remove a pair. A spot that a third image uses is only passed over on `moving`."""
        if index >= len(self.spots):
            return
        if any(
            point is not None and image not in (reference, moving)
            for image, point in self.spots[index].items()
        ):
            self.move(index, moving, None)
            self.current = len(self.spots)
        else:
            self.spots = self.spots[:index] + self.spots[index + 1 :]
            self.current = max(0, min(index, len(self.spots) - 1))
