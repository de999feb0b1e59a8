"""The report and the viewer, as a browser and a word processor read them."""

import base64
import json
import os
import re
import shutil
import subprocess
import zipfile
from dataclasses import replace

import cv2
import docx
import numpy as np
import pytest
from PIL import Image as Drawing
from selenium import webdriver
from selenium.webdriver.support.ui import Select, WebDriverWait

from napari_paintreg import (
    Alignment,
    DifferenceStep,
    Entry,
    Examination,
    HandOff,
    Image,
    Mark,
    Project,
    ToneStep,
    View,
    add_mark,
    load_project,
    read_image,
    run_project,
    save_project,
)
from napari_paintreg.export import viewer
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.verdict import Verdict
from tests.test_condition import HOSTILE, IRR, UV, VIS, square


def open_browser():
    options = webdriver.ChromeOptions()
    for option in (
        "headless",
        *["no-sandbox"]
        * (hasattr(os, "geteuid") and os.geteuid() == 0),  # as root it will not start otherwise
        "window-size=1200,900",
        "host-resolver-rules=MAP * ~NOTFOUND",
        "disable-background-networking",
    ):
        options.add_argument(f"--{option}")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("needs Chromium")
    with open_browser() as opened:
        yield opened


@pytest.fixture(scope="module")
def examined(aligned):
    project = add_mark(aligned, Mark("area", VIS, square(100, 100, 80), "loss"))
    project = add_mark(project, Mark("note", UV, [(200, 300)], text=HOSTILE))
    view = View((VIS, IRR), "curtain", (300, 300), 0.5, (800, 600), (400, 300), caption=HOSTILE, width_mm=80)
    return replace(
        project,
        examination=Examination(title=HOSTILE, accession_number="1902.7", text=f"First.\n{HOSTILE}"),
        figures={"Figure 1": view},
        hand_off=HandOff({"report", "word", "viewer"}, results=False),
    )


@pytest.fixture(scope="module")
def out(examined, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examined")
    save_project(examined, folder / "job.paintreg")
    run_project(load_project(folder / "job.paintreg"), folder / "out")
    return folder / "out"


def test_the_web_report_holds_text_as_text_and_figures_at_their_size(browser, out):
    browser.get((out / "report.html").as_uri())
    text = browser.find_element("tag name", "body").text
    assert not browser.find_elements("tag name", "script") and text.count("</script><script>") == 5
    assert all(words in text for words in ("1902.7", "Plate 3", "loss 1 1.84", "{{ 7*7 }}", "Appendix"))
    assert "80mm" in browser.find_element("css selector", "img[alt^='Figure 1']").get_attribute("style")
    with Drawing.open(out / "figures/Figure 1.png") as figure:
        assert (
            figure.width / figure.info["dpi"][0] * 25.4 == pytest.approx(80, abs=0.1) and figure.width > 940
        )


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_word_processor_reads_the_word_file_and_an_edited_one_stays(out, tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "txt:Text (encoded):UTF8",
        "--outdir",
        tmp_path,
    ]
    subprocess.run([*command, out / "report.docx"], check=True, timeout=120)
    text = (tmp_path / "report.txt").read_text("utf-8")
    assert text.count("=SUM(A1)</script>") == 5 and "1902.7" in text and "1.84" in text
    assert len([name for name in zipfile.ZipFile(out / "report.docx").namelist() if "media" in name]) > 10
    edited = shutil.copytree(out, tmp_path / "edited")
    docx.Document(out / "report.docx").save(edited / "report.docx")
    before = (edited / "report.docx").read_bytes()
    assert edited / "report (2).docx" in run_project(load_project(out.parent / "job.paintreg"), edited)
    assert (edited / "report.docx").read_bytes() == before


def shown(browser):
    """The canvas, once its tiles have arrived."""
    WebDriverWait(browser, 20, 0.05).until(
        lambda _: browser.execute_script("return !due && [...tiles.values()].every(t => t.ready)")
    )
    png = browser.find_element("tag name", "canvas").screenshot_as_png
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB).astype(int)


@pytest.mark.parametrize("one_file", [True, False])
def test_the_viewer_shows_true_pixels_and_follows_mouse_and_fingers(
    browser, examined, sample, tmp_path, monkeypatch, one_file
):
    monkeypatch.setattr(viewer, "ONE_FILE_PIXELS", 10**8 * one_file)
    for _ in range(2):
        run_project(replace(examined, hand_off=HandOff({"viewer"}, results=False)), tmp_path)
    assert len(list((tmp_path / "viewer").iterdir())) == 2 - one_file
    browser.get((tmp_path / "viewer/painting.html").as_uri())
    canvas, state = browser.find_element("tag name", "canvas"), lambda: browser.execute_script("return view")
    assert (
        browser.title.startswith("=SUM") and "</script><script>" in browser.find_element("id", "notes").text
    )

    browser.execute_script("put([220, 500], 200, 300, 1)")
    true = sample.visible.pixels[400:600, 120:420] / 257
    assert (
        abs(shown(browser)[200:400, 100:400] - true).mean() < 2.5
        and canvas.get_attribute("data-scale") == "20 mm"
    )
    Select(browser.find_element("id", "left")).select_by_visible_text(IRR)
    assert np.ptp(shown(browser)[200:400, 100:400], axis=2).max() <= 1

    webdriver.ActionChains(browser).drag_and_drop_by_offset(canvas, 50, 0).perform()
    assert state()["x"] < browser.execute_script("return 220 - 200 + width() / 2") - 45
    Select(browser.find_element("id", "left")).select_by_visible_text(VIS)
    webdriver.ActionChains(browser).drag_and_drop_by_offset(canvas, 200, 0).perform()
    assert state()["curtain"] > 0.7
    for kind, gap in (("touchStart", 50), ("touchMove", 80), ("touchMove", 100), ("touchEnd", 0)):
        points = [{"x": 300 + sign * gap, "y": 300, "id": sign + 1} for sign in (-1, 1) if gap]
        browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert state()["zoom"] == pytest.approx(2, rel=0.02)
    assert not browser.find_element("id", "missing").is_displayed() and not browser.get_log("browser")


def pair(vis, irr, matrix=None, verdict="good"):
    """Two images that are known to lie so."""
    placed = replace(
        Alignment.coinciding(vis, vis),
        transform=Transform(np.eye(3) if matrix is None else np.array(matrix, float)),
        moving_shape=irr.shape,
        verdict=Verdict(verdict),
    )
    return Project([Entry(vis), Entry(irr, alignments={vis.name: placed})], vis.name)


def report_pictures(folder):
    """By the start of their captions."""
    tags = re.findall("<img[^>]*>", (folder / "report.html").read_text("utf-8"))
    jpegs = {re.search('alt="([^".]*)', tag)[1]: re.search('base64,([^"]*)', tag)[1] for tag in tags}
    return {
        name: cv2.imdecode(np.frombuffer(base64.b64decode(jpeg), np.uint8), cv2.IMREAD_GRAYSCALE)
        for name, jpeg in jpegs.items()
    }


def patch_size(picture):
    """The width and height of the largest light thing."""
    stats = cv2.connectedComponentsWithStats((picture > 128).view(np.uint8))[2][1:]
    return stats[stats[:, 4].argmax(), 2:4].tolist()


def test_what_is_square_on_the_painting_is_square_in_print(tmp_path):
    pixels = np.zeros((150, 400), np.uint8)
    pixels[50:100, 200:300] = 255
    project = Project([Entry(Image(pixels, "p", aspect=2))], "p").with_step(ToneStep("p"))
    view = View(("p",), "blink", (199.5, 74.5), 1, (400, 150), (0, 0))
    run_project(replace(project, figures={"Figure": view}), tmp_path)
    assert patch_size(cv2.imread(tmp_path / "figures/Figure.png", cv2.IMREAD_GRAYSCALE)) == [100, 100]
    pictures = report_pictures(tmp_path)
    for name in ("Plate 1", "Figure", "Before", "After"):
        width, height = patch_size(pictures[name])
        assert height == pytest.approx(width, rel=0.02)


@pytest.mark.parametrize("width", [280, 40])
def test_a_plate_shows_what_lies_beyond_the_reference(tmp_path, width):
    wider = np.zeros((300, 400), np.uint8)
    wider[100:160, 10:90] = 255
    project = pair(
        Image(wider[50:250, 100 : 100 + width], "vis"),
        Image(wider, "irr"),
        [[1, 0, 100], [0, 1, 50], [0, 0, 1]],
    )
    run_project(replace(project, hand_off=HandOff({"report"}, results=False)), tmp_path)
    plate = report_pictures(tmp_path)["Plate 2"]
    assert ("other, aligned to vis" in (tmp_path / "report.html").read_text("utf-8")) == (width > 40)
    assert plate.shape == (300, 400) and patch_size(plate) == [80, 60]


def test_doubts_and_the_present_scale_reach_all_that_is_made_of_an_image(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 200, (120, 400, 3), np.uint8)
    vis, irr = Image(pixels, "vis", "VIS", ppi=72), Image(pixels[..., 0], "irr", "IRR")
    project = pair(vis, irr, verdict="check").with_step(DifferenceStep("vis", "irr", "vis"))
    project = project.with_step(ToneStep("irr less vis")).with_step(ToneStep("vis"))
    view = View(("vis",), "blink", (199.5, 59.5), 1, (400, 120), (0, 0))
    project = replace(project, hand_off=HandOff({"viewer"}, false_colour=True), figures={"Figure": view})

    def doubted(project):
        run_project(project, tmp_path, replace=True)
        page = (tmp_path / "viewer/painting.html").read_text("utf-8")
        layers = json.loads(re.search('id="content">(.*?)</script>', page)[1])["layers"]
        return {layer["name"] for layer in layers if "doubt" in layer["remark"]}

    project, differences = project.with_entry("vis", mm_per_px=0.1), {"irr less vis", "irr less vis toned"}
    assert doubted(project) == {"irr", "irr false colour (uncalibrated)", *differences}
    assert read_image(tmp_path / "differences/irr less vis.tif").ppi == pytest.approx(254)
    project = project.with_reference("irr").with_alignment("vis", pair(irr, vis).alignment("vis"))
    assert doubted(project.with_entry("irr", mm_per_px=0.13)) == differences
    assert read_image(tmp_path / "differences/irr less vis.tif").ppi == pytest.approx(25.4 / 0.13)
    assert (cv2.imread(tmp_path / "figures/Figure.png")[106, :, 0] == 255).sum() == 77  # 10 mm


def test_layers_and_differences_do_not_outlive_their_alignment(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 200, (60, 80), np.uint8)
    project = pair(Image(pixels, "vis"), Image(pixels + 1, "irr")).with_step(ToneStep("irr"))
    project = replace(project, hand_off=HandOff({"tiff"}))
    run_project(project.with_step(DifferenceStep("vis", "irr", "vis")), tmp_path)
    run_project(project.with_alignment("irr", None), tmp_path)
    for name in ("layers/irr.tif", "differences/irr less vis.tif"):
        assert (tmp_path / "earlier" / name).exists() and not (tmp_path / name).exists()
