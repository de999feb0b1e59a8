"""Projects: saved, moved, damaged, run, and handed on."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from psd_tools import PSDImage

from napari_paintreg import (
    Entry,
    HandOff,
    Image,
    Landmarks,
    PaintregError,
    Placement,
    Project,
    align,
    join_tiles,
    load_alignment,
    load_project,
    read_image,
    run_project,
    save_project,
    survey,
    write_image,
)
from napari_paintreg.cli import main
from napari_paintreg.errors import UsageError
from napari_paintreg.export import psd
from napari_paintreg.project.hand_off import Form, Resolution
from napari_paintreg.project.links import ImageWanted
from tests.test_viewing import ADOBE

RECORDS = Path(__file__).with_name("records")
HOSTILE = '<script>alert("x")</script> Größe'


@pytest.fixture(scope="module")
def project(sample):
    visible = replace(sample.visible, name="vis", profile=ADOBE)
    others = (
        replace(sample.ultraviolet.image, name="uv"),
        replace(sample.xray.image, name="xray"),
        replace(sample.infrared.image, name=HOSTILE),
    )
    entries = [Entry(image, alignments={"vis": align(visible, image)}) for image in others]
    return Project((Entry(visible, mm_per_px=0.2), *entries), "vis")


def test_the_layers_stack_exactly_at_the_finest_resolution(project, sample, tmp_path):
    choices = HandOff(frozenset({Form.TIFF}), Resolution.FINEST, (100, 200, 400, 600), false_colour=True)
    run_project(replace(project, hand_off=choices), tmp_path)
    layers = {path.stem: read_image(path) for path in (tmp_path / "layers").iterdir()}
    assert len(layers) == 5 and {image.shape for image in layers.values()} == {layers["vis"].shape}
    assert np.allclose(layers["vis"].shape, (440, 330), atol=3) and layers["vis"].ppi == pytest.approx(
        127 * 1.1, rel=0.01
    )
    assert layers["vis"].profile == ADOBE and layers["uv"].pixels.dtype == np.uint8
    spots = np.array([[50, 60], [300, 400.0]])
    for name in ("uv", "xray"):
        assert np.allclose(align(layers["vis"], layers[name]).transform.to_moving(spots), spots, atol=0.4)
    assert load_alignment(tmp_path / "records/uv.json").verdict == "good"


@pytest.mark.parametrize("suffix", [".psd", ".psb"])
@pytest.mark.skipif(sys.platform == "win32", reason="its `convert` is not ImageMagick")
def test_two_programs_read_the_photoshop_file_back(project, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(psd, "PSD_SIDE", 30_000 if suffix == ".psd" else 100)
    for _ in range(2):
        run_project(replace(project, hand_off=HandOff(frozenset({Form.TIFF, Form.PSD}))), tmp_path)
    document = PSDImage.open(path := tmp_path / f"painting{suffix}")
    assert (document.depth, [layer.name for layer in document]) == (16, ["vis", "uv", "xray", HOSTILE])
    assert document.image_resources.get_data(1039) == ADOBE

    def by_imagemagick(index):
        raw = subprocess.check_output(
            ["convert", f"{path}[{index}]", "-depth", "16", "-endian", "LSB", "rgba:-"]
        )
        return np.frombuffer(raw, "<u2").reshape(800, 640, 4)

    xray = read_image(tmp_path / "layers/xray.tif").pixels
    for index in (0, 1):  # the merged picture, and the lowest layer
        assert np.array_equal(by_imagemagick(index)[..., :3], project["vis"].image.pixels)
    assert np.array_equal(by_imagemagick(3), xray[..., [0, 0, 0, 1]])
    assert np.array_equal(np.rint(document[2].numpy()[..., 1] * 65535), xray[..., 0])


def test_the_pyramid_and_the_report(project, tmp_path):
    run_project(
        replace(project, hand_off=HandOff(frozenset({Form.IIIF, Form.REPORT})), name=HOSTILE), tmp_path
    )
    with tifffile.TiffFile(tmp_path / "iiif/xray.tif") as file:
        assert [page.shape for page in file.pages] == [(800, 640, 3), (400, 320, 3)]
        whole, half = (page.asarray().astype(float) for page in file.pages)
        assert all(page.is_tiled for page in file.pages)
    assert np.abs(whole.reshape(400, 2, 320, 2, 3).mean((1, 3)) - half).mean() < 2

    tags, text = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        (lambda tag, found: tags.append((tag, dict(found)))),
        text.append,
    )
    parser.feed((tmp_path / "report.html").read_text("utf-8"))
    assert not {"script", "link", "a"} & {tag for tag, _ in tags} and f"{HOSTILE} on vis" in text
    sources = [found["src"] for tag, found in tags if tag == "img"]
    assert len(sources) == 4 + 3 * (3 + 6) and all(source.startswith("data:image/jpeg") for source in sources)
    assert f"missed by {project['uv'].alignments['vis'].error_px:.2f} px" in "".join(text)


def test_a_project_survives_a_move_and_asks_for_its_images(project, tmp_path):
    save_project(project, tmp_path / "here/job.paintreg")
    path = Path(shutil.move(tmp_path / "here", tmp_path / "there")) / "job.paintreg"
    opened = load_project(path)
    assert (
        np.array_equal(opened["uv"].image.pixels, project["uv"].image.pixels)
        and opened["vis"].mm_per_px == 0.2
    )
    assert np.array_equal(*(one["uv"].alignments["vis"].transform.matrix for one in (opened, project)))
    save_project(opened, path)
    assert len(list(path.parent.glob("job images/*"))) == 4

    away = (uv := path.parent / "job images/uv.tif").rename(tmp_path / "away.tif")
    with pytest.raises(ImageWanted, match=r"uv\.tif: it is missing"):
        load_project(path)
    assert load_project(path, locate=lambda _: away)["uv"].image.path == away
    assert len(load_project(path, locate=lambda _: None).entries) == 3
    write_image(uv, Image(project["uv"].image.pixels // 2))
    with pytest.raises(ImageWanted, match="has changed"):
        load_project(path)
    assert main(["run", str(path)]) == 1
    with pytest.raises(UsageError, match="not an earlier result"):
        (tmp_path / "notes.paintreg").write_text("mine")
        save_project(project, tmp_path / "notes.paintreg")


def test_an_image_whose_file_went_away_is_saved_with_the_project(tmp_path):
    write_image(source := tmp_path / "vis.tif", np.eye(80, dtype=np.uint8))
    project = Project((Entry(read_image(source)),))
    source.unlink()
    save_project(project, tmp_path / "job.paintreg")
    assert np.array_equal(load_project(tmp_path / "job.paintreg")["vis"].image.pixels, np.eye(80))


def test_a_project_of_format_1_opens_whole_and_runs(tmp_path):
    project = load_project(RECORDS / "project-1.paintreg")
    xray, result = project["xray"], project["xray"].alignments["vis"]
    assert np.allclose(result.transform.to_moving([10, 20]), [[14, 17]]) and len(result.hand.landmarks) == 4
    cradle, cracks = project.steps
    assert (len(cradle.cradle.members), cradle.cradle.members[0].strength, cradle.grain) == (1, 0.9, "none")
    assert cracks.threshold == 0.6 and len(cracks.paint.tiles) == len(cradle.cradle.paint.tiles) == 1
    assert project.looks["vis"].gamma == 0.9 and cracks.source == cradle.source == xray.name
    assert project["vis"].mm_per_px == 0.1 and len(project["vis"].masks) == 1 and len(project.landmarks) == 4
    assert project["joined"].mosaic.placements[1].on == 0 and project.method.kind == "mfd"
    assert project.hand_off.crop == (8, 8, 88, 88) and project.figures["detail"].mode == "spyglass"
    assert main(["run", str(RECORDS / "project-1.paintreg"), "--out", str(tmp_path)]) == 0
    made = {
        "cracks",
        "decradled",
        "figures",
        "iiif",
        "layers",
        "mosaics",
        "records",
        "painting.json",
        "painting.psd",
        "report.html",
    }
    assert {path.name for path in tmp_path.iterdir()} == made | {"painting joined.psd"}


@pytest.mark.parametrize("number", [2, 3, 4])
def test_later_formats_keep_their_pieces_and_chains(number):
    project = load_project(RECORDS / f"project-{number}.paintreg")
    assert np.allclose(project.placed("xray").transform.to_moving([[10, 20], [70, 20]]), [[14, 17], [74, 20]])
    assert [step.source for step in project.steps[:3]] == ["xray", "xray", "xray without cradle"][:number]
    assert project.steps[1].threshold == 0.6 and project.figures["detail"].layers and project["joined"].mosaic


def test_a_project_with_marks_tone_canvas_and_a_stack_opens_whole(tmp_path):
    project = load_project(RECORDS / "project-4.paintreg")
    found, (tone, _, canvas, bands) = survey(project), project.steps[-4:]
    assert (found.totals[0].category, found.totals[0].area) == ("bloom", pytest.approx(0.05))
    assert (
        found.marks[found.numbered[0]].points[0] == pytest.approx([10, 20])
        and found.numbered[0].text == "Blue"
    )
    assert (tone.curve[1], tone.crop, canvas.strength, bands.bands) == (
        (0.4, 0.6),
        (5, 5, 50, 40),
        0.8,
        ("xray",),
    )
    assert canvas.protected.tiles[0, 0].sum() == 81 and project["scan"].same_as == "xray"
    assert (project.examination.title, project.figures["detail"].width_mm) == ("Still life", 60)
    assert main(["run", str(RECORDS / "project-4.paintreg"), "--out", str(tmp_path)]) == 0


def places_in(value, path=()):
    yield path
    for key, inner in (
        value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    ):
        yield from places_in(inner, (*path, key))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["project-1.paintreg", "project-4.paintreg", "alignment-1.json"])
@settings(max_examples=250, suppress_health_check=list(HealthCheck))
@given(
    st.integers(1),
    st.sampled_from([None, "", "x", -1, 0, 1e300, 10**12, True, [], {}, [[1]], [1, 2], float("nan"), "drop"]),
)
def test_damage_anywhere_is_refused_plainly_or_does_no_harm(tmp_path, name, where, junk):
    shutil.copytree(RECORDS, tmp_path, dirs_exist_ok=True)
    record = holder = json.loads((RECORDS / name).read_text())
    places = list(places_in(record))[1:]
    *way, last = places[where * 7919 % len(places)]
    for key in way:
        holder = holder[key]
    if junk == "drop":
        del holder[last]
    else:
        holder[last] = junk
    (tmp_path / name).write_text(json.dumps(record))
    try:
        opened = (load_project if name.endswith("paintreg") else load_alignment)(tmp_path / name)
    except PaintregError as error:
        assert str(tmp_path) in str(error)
    else:
        assert opened.verdicts is not None if isinstance(opened, Project) else opened.describe()


def test_outputs_spare_inputs_and_other_paintings(project, tmp_path):
    fixture = load_project(RECORDS / "project-1.paintreg")
    run_project(fixture, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    reused = Entry(replace(read_image(tmp_path / "decradled/xray.tif"), name="reused"))
    with pytest.raises(UsageError, match="is an input"):
        run_project(replace(fixture, entries=(*fixture.entries, reused)), tmp_path)
    with pytest.raises(PaintregError, match="another painting"):
        run_project(project, tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}


def test_a_mosaic_keeps_its_placements_and_outlives_a_lost_tile(sample, tmp_path):
    for folder, rows in (("top", np.s_[:300]), ("middle", np.s_[250:550]), ("bottom", np.s_[500:])):
        write_image(tmp_path / folder / "1.tif", sample.panel.infrared[rows])
    marks = np.array([[20, 10], [600, 20], [300, 45.0]])
    tiles = [read_image(tmp_path / folder / "1.tif") for folder in ("top", "middle", "bottom")]
    mosaic = join_tiles(
        tiles, placements={2: Placement(1, Landmarks(marks + (0, 250), marks))}, balance=False
    )
    save_project(Project((Entry(mosaic.image, mosaic=mosaic),)), tmp_path / "job.paintreg")
    assert {
        tile: place.on
        for tile, place in load_project(tmp_path / "job.paintreg")["mosaic"].mosaic.placements.items()
    } == {2: 1}
    tiles[0].path.unlink()
    rest = load_project(tmp_path / "job.paintreg", locate=lambda _: None)["mosaic"].image.pixels
    assert not rest[:240].any() and np.abs(rest[400:].astype(int) - mosaic.canvas[400:]).max() <= 1


def test_a_photoshop_layer_keeps_the_peaks_of_a_float_map(tmp_path):
    counts = np.zeros((100, 100), np.float32)
    counts[0, :3] = 1000, 2000, 4000
    psd.write_psd(tmp_path / "map.psd", [Image(counts, "caf\udce9")], lambda *_: None)
    assert np.allclose(PSDImage.open(tmp_path / "map.psd")[0].numpy()[0, :4, 0], [0.25, 0.5, 1, 0], atol=1e-3)


def test_a_folder_takes_its_painting_again_with_another_reference(project, tmp_path):
    run_project(project, tmp_path)
    uv, xray = project["uv"].image, project["xray"].image
    run_project(Project((Entry(uv), Entry(xray, alignments={"uv": align(uv, xray)})), "uv"), tmp_path)
    assert json.loads((tmp_path / "records/xray.json").read_text())["reference"]["name"] == "uv"


def test_a_wrong_word_is_refused():
    assert HandOff(["tiff"], "finest layer").resolution is Resolution.FINEST
    for words in ((["TIFF"],), (["tiff"], "finest")):
        with pytest.raises(UsageError, match="is none of"):
            HandOff(*words)


def test_work_is_saved_though_a_file_that_is_read_on_demand_has_gone(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (12_000, 12_000), np.uint8)
    tifffile.imwrite(path := tmp_path / "large.tif", pixels)
    project = Project([Entry(read_image(path), mm_per_px=0.25)], "large")
    away = path.rename(tmp_path / "away.tif")
    save_project(project, tmp_path / "job.paintreg")
    with pytest.raises(PaintregError, match=r"large\.tif: it is missing"):
        load_project(tmp_path / "job.paintreg")
    entry = load_project(tmp_path / "job.paintreg", locate=lambda _: away)["large"]
    assert entry.mm_per_px == 0.25 and np.array_equal(entry.image.pixels[:9, :9], pixels[:9, :9])
