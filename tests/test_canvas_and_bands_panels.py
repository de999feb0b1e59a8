"""The Canvas and Bands panels, driven with the mouse."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from napari_paintreg import Image, make_canvas_sample, write_image
from tests.test_stacks import scanned  # noqa: F401 (a fixture)
from tests.window import export, finish, go_to, mouse_on, pick, settle, work

pytestmark = pytest.mark.window


def test_count_check_protect_and_compare(window, answer, tmp_path):
    canvas = make_canvas_sample((500, 1000), rng=2)
    app = window(
        [replace(canvas.xray, pixels=canvas.xray.pixels[:, :50:-1].copy(), name="other"), *canvas.images]
    )
    panel = go_to(app, "Canvas")
    for name in ("other", "canvas X-ray"):
        pick(panel.choice, name)
        finish(app)
        work(panel, panel.run_button)
        assert "per pixel" in panel.note.text()
        pick(panel.scale.source, "resolution")
        finish(app)
        work(panel, panel.scale.set_button)
    assert panel.weave.counts.figures(0)[0] == pytest.approx(np.ptp(canvas.places[0][250]) / 10, abs=0.2)
    work(panel, panel.protect_button)
    mouse_on(app).drag((600, 100), (800, 120))
    work(panel, panel.check_button)
    for point in ((100, 350), (400, 350)):
        mouse_on(app).click(point)
    finish(app)
    assert "vertical threads" in panel.checks.text()
    app.window.grab().save(str(tmp_path / "canvas.png"))
    for view in ("What was removed", "Angle of the horizontal threads"):
        pick(panel.view, view)
        finish(app)
        assert app.session.stage.grid.name == view
        app.window.grab().save(str(tmp_path / f"{view}.png"))
    pick(panel.other, "other")
    finish(app)
    assert "reversed" in panel.evidence.text()
    app.window.grab().save(str(tmp_path / "match.png"))
    export(app, tmp_path / "out", answer)
    removed = tifffile.imread(tmp_path / "out/canvas/canvas X-ray.removed.tif")
    assert (removed[105:115, 680:720] == 32768).all() and removed[300:].std() > 500
    assert (tmp_path / "out/canvas/canvas X-ray.match.png").exists()


def test_open_align_browse_and_click_for_a_spectrum(window, sample, scanned, answer, tmp_path):  # noqa: F811
    cube, paths = scanned[0], [tmp_path / f"xrf_{name}.tif" for name in ("Ca", "Cu", "Fe", "Hg", "Pb")]
    for path, band in zip(paths, cube, strict=True):
        write_image(path, Image(band))
    app = window([sample.visible, Image(cube[0], "late map")])
    answer("ask_images", paths[::-1])
    panel = go_to(app, "Bands")
    work(panel, panel.open_button)
    panel.slider.setValue(3)
    finish(app)
    mouse_on(app).click((150, 200))
    finish(app)
    assert panel.shown == ("Hg",) and panel.spot == pytest.approx((150, 200), abs=1)
    work(panel, panel.pin_button, panel.composite, panel.keep_button)
    app.window.grab().save(str(tmp_path / "bands.png"))
    app.session.choose("late map")
    panel = go_to(app, "Align")
    pick(panel.same_as, "xrf")
    finish(app)
    work(panel, panel.align_button)
    assert app.session.project.verdicts == {"late map": "check", "xrf": "good"}
    settle(300)
    app.window.grab().save(str(tmp_path / "align.png"))
    export(app, tmp_path / "out", answer)
    assert (tmp_path / "out/layers/xrf Hg, Fe, Pb.tif").exists() and (
        tmp_path / "out/stacks/xrf.spectra.csv"
    ).exists()
