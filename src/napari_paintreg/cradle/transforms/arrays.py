"""The few operations in which NumPy and torch differ, so that MCA is written once for the CPU and for a GPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from scipy import fft, sparse

Array = Any
"""NumPy's or torch's."""
Operator = Callable[[Array], Array]


class Host:
    """NumPy, SciPy and OpenCV, which are quicker on a CPU than torch is."""

    xp: Any = np
    fft: Any = fft
    device = "cpu"

    def put(self, values: np.ndarray) -> Array:
        return values

    def get(self, values: Array) -> np.ndarray:
        return values

    def transposed(self, block: Array) -> Array:
        return cv2.transpose(block)

    def product(self, matrix: sparse.csr_array) -> Operator:
        return matrix.__matmul__

    def filter(self, along_x: np.ndarray, along_y: np.ndarray, side: int) -> Operator:
        return partial(
            cv2.sepFilter2D, ddepth=-1, kernelX=along_x, kernelY=along_y, borderType=cv2.BORDER_REFLECT
        )


class Device(Host):
    """torch, on any of its devices."""

    def __init__(self, device: str) -> None:
        import torch

        self.xp, self.fft, self.device = torch, torch.fft, device

    def put(self, values: np.ndarray) -> Array:
        return self.xp.tensor(np.ascontiguousarray(values), device=self.device)

    def get(self, values: Array) -> np.ndarray:
        return values.cpu().numpy()

    def transposed(self, block: Array) -> Array:
        return block.T.contiguous()

    def product(self, matrix: sparse.csr_array) -> Operator:
        """Each row gathers its few entries: unlike scattering, that adds them in the same order every time."""
        counts = np.diff(matrix.indptr)
        rank = np.arange(counts.max())
        entries = np.minimum(matrix.indptr[:-1, None] + rank, matrix.nnz - 1)
        columns = self.put(matrix.indices[entries].astype(np.int64))
        weights = self.put(matrix.data.real[entries] * (rank < counts[:, None]))
        return lambda values: (
            values[columns] * weights.reshape(weights.shape + (1,) * (values.ndim - 1))
        ).sum(1)

    def filter(self, along_x: np.ndarray, along_y: np.ndarray, side: int) -> Operator:
        unit, one = np.eye(side, dtype=np.float32), np.ones(1, np.float32)
        right = self.put(HOST.filter(along_x, one, side)(unit))
        left = self.put(HOST.filter(one, along_y, side)(unit))
        return lambda block: left @ block @ right


HOST = Host()
