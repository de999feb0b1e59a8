"""Run by an installed Python: the window, and all three networks, on the samples. It saves a screenshot."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))  # for the helpers of the tests

import napari_paintreg as paintreg
from tests.window import finish, go_to, open_application, press, settle

sample, canvas = paintreg.make_sample((600, 480)), paintreg.make_canvas_sample((500, 400))
print(paintreg.__file__)
print(paintreg.align(sample.visible, sample.infrared.image, method="superpoint").describe())
print(f"{paintreg.segment_cracks(sample.infrared.image).share():.1%} is cracked.")
print(paintreg.remove_weave(canvas.xray, mm_per_px=0.1).describe(), flush=True)
application = open_application(sample.images[:2])
press(go_to(application, "Align").align_button)
finish(application)
settle(1000)
application.window.grab().save(sys.argv[1])
print(application.session.project.verdicts, flush=True)
assert application.session.project.verdicts == {"sample IRR": "good"}
application.session.workspace.start(paintreg.Project())
application.viewer.close()
