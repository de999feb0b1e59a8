"""Time the Align panel in a real window: one button, and the overlay following a dragged landmark.

python -m benchmarks.overlay REFERENCE MOVING
"""

import sys
import time

import numpy as np
from qtpy.QtCore import QEvent, QPointF

import napari_paintreg as paintreg
from napari_paintreg.geometry.transform import outline
from napari_paintreg.widgets import launch
from napari_paintreg.widgets.viewer.coordinates import look_at
from napari_paintreg.widgets.viewer.internals import canvas_of
from tests.window import Mouse, finish, press, settle

viewer, panels = launch.open_viewer([])
viewer.window.set_geometry(0, 0, 1366, 768)
panel = panels["Align"]
reference, moving = (viewer.open(path, plugin="napari-paintreg")[0] for path in sys.argv[1:3])
panel.choices.reference.choose(reference)
settle(500)
start = time.perf_counter()
press(panel.align_button)
finish(panel.jobs)
print(f"Align automatically: {time.perf_counter() - start:.2f} s")

result: paintreg.Alignment = panel.work.results[moving]
corners = 0.7 * outline(result.reference_shape) + 0.15 * np.array(result.reference_shape[::-1])
for here, there in zip(corners, result.accepted.to_moving(corners), strict=True):
    panel.work.book.click(reference, moving, here)
    panel.work.book.click(moving, reference, there)
press(panel.pick_button)
finish(panel.jobs)
marks = panel.picker.marks[1]
mouse = Mouse(marks.viewer, panel.picker.second_view.canvas, marks.shown)
for view, zoom in (("whole", None), ("at 100 %", 1)):
    if zoom:
        look_at(viewer, reference, corners[0], zoom)
    settle(300)
    place, times = mouse.on_screen(panel.work.book.point(0, moving)), []
    mouse.send(QEvent.MouseButtonPress, place)
    for step in range(1, 21):
        start = time.perf_counter()
        mouse.send(QEvent.MouseMove, place + QPointF(step % 5, step % 3))
        canvas_of(viewer).repaint()
        times.append(time.perf_counter() - start)
        settle(50)
    mouse.send(QEvent.MouseButtonRelease, place)
    print(
        f"Mouse move to overlay, {view}: median {np.median(times) * 1e3:.0f} ms, worst {max(times) * 1e3:.0f} ms"
    )
viewer.close()
