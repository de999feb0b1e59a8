"""The way from one image to another, through whatever alignments lie between them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from napari_paintreg.geometry.transform import Transform

Link = tuple[str, str, Transform]
"""A moving image's name, its reference's, and their transform."""


@dataclass(frozen=True)
class Route:
    """Each of the `legs` is a transform, and whether it is taken towards its reference."""

    target: str
    legs: tuple[tuple[Transform, bool], ...] = ()

    def carry(self, points: np.ndarray) -> np.ndarray:
        for transform, to_reference in self.legs:
            points = transform.to_reference(points) if to_reference else transform.to_moving(points)
        return points


def routes_from(source: str, links: Iterable[Link]) -> dict[str, Route]:
    """The shortest way to each image that can be reached."""
    links, found, queue = list(links), {source: Route(source)}, [source]
    for here in queue:
        for moving, reference, transform in links:
            there = {moving: reference, reference: moving}.get(here)
            if there is not None and there not in found:
                found[there] = Route(there, (*found[here].legs, (transform, here == moving)))
                queue.append(there)
    return found
