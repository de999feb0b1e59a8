"""SuperPoint as a descriptor. As in the paper, a picture is rescaled until a patch is one cell of its output."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import safe_open

from napari_paintreg.descriptors.interface import Features
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.images.pixels import grown, tiles
from napari_paintreg.networks.contrast import local_contrast
from napari_paintreg.networks.device import device
from napari_paintreg.networks.published import read_state_dict
from napari_paintreg.networks.running import SHIPPED, as_batch, ready
from napari_paintreg.networks.superpoint import CELL, SuperPointNet, sample_descriptors, widths_of

TILE, MARGIN = 768, 48  # px; the margin covers what a descriptor sees, and both are whole cells
APART_PX = 4  # between keypoints
PATCHES_AT_ONCE = 12  # more no longer fit the cache


class SuperPoint:
    span, side = CELL, 14 * CELL  # all that a descriptor can see, and a margin for the local contrast
    invariant = False

    def __init__(self, weights: Path | None = None) -> None:
        self._network, self._evened = _load(weights or SHIPPED / "superpoint.safetensors")

    def _input(self, picture: np.ndarray) -> np.ndarray:
        return local_contrast(picture) if self._evened else picture

    @torch.inference_mode()
    def describe(self, patches: np.ndarray) -> np.ndarray:
        vectors = []
        for batch in torch.split(
            as_batch(np.array([self._input(patch) for patch in patches])), PATCHES_AT_ONCE
        ):
            # Only the middle of the descriptor head's output is wanted: 2 x 2 cells, and their neighbours.
            middle = slice(batch.shape[-1] // CELL // 2 - 2, batch.shape[-1] // CELL // 2 + 2)
            dense = self._network.descriptor(self._network.backbone(batch)[:, :, middle, middle])
            vectors.append(
                sample_descriptors(dense, batch.new_full((len(batch), 1, 2), 2 * CELL - 0.5))[:, 0]
            )
        return torch.cat(vectors).cpu().numpy()

    @torch.inference_mode()
    def detect(self, picture: np.ndarray, most: int) -> Features:
        picture = np.pad(self._input(picture), [(0, -side % CELL) for side in picture.shape], "edge")
        found = []
        for window in tiles(picture.shape, TILE):
            outer, inner = grown(window, MARGIN, picture.shape)
            logits, dense = self._network(as_batch(picture[outer][None]))
            scores = torch.pixel_shuffle(logits.softmax(1)[:, :-1], CELL)[0, 0].cpu().numpy()
            peaks = scores == cv2.dilate(scores, np.ones((2 * APART_PX + 1,) * 2, np.uint8))
            rows, columns = np.nonzero(peaks[inner])
            strongest = np.argsort(-scores[inner][rows, columns])[:most]
            rows, columns = rows[strongest] + inner[0].start, columns[strongest] + inner[1].start
            points = np.column_stack([columns, rows]).astype(np.float32)
            vectors = sample_descriptors(dense, torch.from_numpy(points)[None].to(device()))[0].cpu().numpy()
            found.append((scores[rows, columns], points + (outer[1].start, outer[0].start), vectors))
        scores, points, vectors = map(np.concatenate, zip(*found, strict=True))
        strongest = np.argsort(-scores)[:most]
        return Features(points[strongest], vectors[strongest])


@lru_cache(2)
def _load(path: Path) -> tuple[SuperPointNet, bool]:
    """The network, and whether it takes local contrast (ours) or grey levels (the published one)."""
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "pt") as file:
                weights, notes = {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
        else:
            weights, notes = read_state_dict(path), {}
        return ready(SuperPointNet(widths_of(weights)), weights), notes.get("input") == "local contrast"
    except UsageError:
        raise
    except OSError as error:
        raise FileError(path, error) from error
    except Exception as error:  # the archive, the pickle scanner, safetensors and torch each have their own
        raise FileError(path, f"it does not hold SuperPoint weights ({str(error)[:200]})") from error
