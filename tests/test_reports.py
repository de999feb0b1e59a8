"""The report and the viewer, as a browser and a word processor read them."""

import os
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
    Examination,
    HandOff,
    Mark,
    View,
    add_mark,
    load_project,
    run_project,
    save_project,
)
from napari_paintreg.export import viewer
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
