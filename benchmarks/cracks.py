"""Time the crack network, once loaded, beside scikit-image's Sato ridge filter.

python benchmarks/cracks.py [IMAGE...]      (by default, the sample)
"""

import sys
import time

import numpy as np
from skimage.filters import sato
from timing import yardstick

import napari_paintreg as paintreg

images = [paintreg.read_image(path) for path in sys.argv[1:]] or [paintreg.make_sample((3000, 2400)).visible]
start = time.perf_counter()
paintreg.segment_cracks(np.eye(16))
print(f"Loading: {time.perf_counter() - start:.1f} s.", yardstick())
for image in images:
    start = time.perf_counter()
    paintreg.segment_cracks(image)
    ours, corner = time.perf_counter() - start, image.grey.level(0)[:1000, :1000].astype(np.float32)
    start = time.perf_counter()
    sato(corner, (1, 2, 3))
    theirs = (time.perf_counter() - start) / corner.size * 1e6
    print(
        f"{image.name}: {ours / np.prod(image.shape) * 1e6:.2f} s/MP. Sato, dark cracks only: {theirs:.2f} s/MP."
    )
