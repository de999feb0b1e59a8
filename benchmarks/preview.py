"""Time the Cradle panel in a real window: from moving a member to the new result on the screen.

python -m benchmarks.preview XRAY...
"""

import sys
import time

import numpy as np

import napari_paintreg as paintreg
from napari_paintreg.widgets import launch
from tests.window import finish, press, settle

for path in sys.argv[1:]:
    viewer, panels = launch.open_viewer([paintreg.read_image(path)])
    viewer.window.set_geometry(0, 0, 1366, 768)
    panel, times = panels["Cradle"], []
    panel.parentWidget().raise_()
    for button in (panel.detect_button, panel.shadow_button, panel.tools["Move"]):
        settle(300)
        press(button)
        finish(panel.jobs)
    for shift in (1, -1, 1):
        first, *others = panel.editor.shapes.data
        panel.editor.shapes.data = [first + shift, *others]
        start = time.perf_counter()
        finish(panel.jobs)
        times.append(time.perf_counter() - start)
        assert panel.work.removal.cradle is panel.work.cradle and panel.work.cradle.by_hand
    print(f"{path}: {np.median(times):.2f} s")
    viewer.close()
