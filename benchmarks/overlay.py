"""Time the Align panel in a real window: one button, and the overlay following a dragged landmark.

python -m benchmarks.overlay REFERENCE MOVING
"""

import sys
import time

import numpy as np
from qtpy.QtCore import QEvent, QPointF

from napari_paintreg import read_image
from napari_paintreg.geometry.transform import outline
from napari_paintreg.widgets.viewer.coordinates import look_at
from tests.window import click_at, go_to, mouse_beside, mouse_on, open_application, settle, work

app = open_application(map(read_image, sys.argv[1:3]))
panel = go_to(app, "Align")
start = time.perf_counter()
work(panel, panel.align_button)
print(f"Align automatically: {time.perf_counter() - start:.2f} s")

result = app.session.project.placed(panel.moving)
corners = 0.7 * outline(result.reference_shape) + 0.15 * np.array(result.reference_shape[::-1])
work(panel, panel.pick_button)
left, mouse = mouse_on(app), mouse_beside(app)
for here, there in zip(corners, result.accepted.to_moving(corners), strict=True):
    click_at(left, here)
    click_at(mouse, there)
app.session.stage.fit()
for view, zoom in (("whole", None), ("at 100 %", 1)):
    if zoom:
        look_at(app.viewer, left.layer, corners[-1], zoom)
    settle(300)
    place, times = mouse.on_screen(app.session.project.landmarks[-1][panel.moving]), []
    mouse.send(QEvent.MouseButtonPress, place)
    for step in range(1, 21):
        start = time.perf_counter()
        mouse.send(QEvent.MouseMove, place + QPointF(step % 5, step % 3))
        settle(0)
        left.canvas.repaint()
        times.append(time.perf_counter() - start)
        settle(50)
    mouse.send(QEvent.MouseButtonRelease, place)
    print(
        f"Mouse move to overlay, {view}: median {np.median(times) * 1e3:.0f} ms, worst {max(times) * 1e3:.0f} ms"
    )
app.viewer.close()
