import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from napari_paintreg import load_alignment, read_image, write_image
from napari_paintreg.cli import main
from napari_paintreg.errors import FileError
from napari_paintreg.records.tables import read_points

ROOT = Path(__file__).parent.parent
POINTS = np.array([[90, 100], [560, 80], [540, 700], [110, 720.0]])


def run(*words):
    return main([str(word) for word in words])


@pytest.fixture(scope="module")
def aligned(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("aligned")
    assert run("align", files["vis"], files["irr"], files["uv"], "--out", out, "--ppi", 254) == 0
    return out


def test_the_export_shows_the_true_layer_at_full_depth(aligned, sample):
    image = read_image(aligned / "irr.tif")
    assert (image.pixels.dtype, image.shape, image.ppi) == (np.uint16, (800, 640), 150)
    assert np.abs(image.pixels / 65535 - sample.panel.infrared)[9:-9, 9:-9].mean() < 0.012


def test_the_record_holds_its_evidence_and_no_folder(aligned, files):
    text = (aligned / "irr.json").read_text()
    record = json.loads(text)
    assert (record["format"], record["verdict"], record["settings"]["model"]) == (1, "good", "flexible")
    assert record["error_mm"] == pytest.approx(record["error_px"] / 10)
    assert record["moving"]["sha256"] == hashlib.sha256(files["irr"].read_bytes()).hexdigest()
    assert files["irr"].parent.name not in text


def test_points_go_both_ways(aligned, sample, tmp_path, capsys):
    there = sample.infrared.truth.to_moving(POINTS)
    for given_points, expected, options in ((there, POINTS, []), (POINTS, there, ["--inverse"])):
        np.savetxt(tmp_path / "p.csv", given_points, delimiter=",", header="x,y", comments="")
        capsys.readouterr()
        assert run("points", aligned / "irr.json", tmp_path / "p.csv", *options) == 0
        printed = np.loadtxt(io.StringIO(capsys.readouterr().out), delimiter=",", skiprows=1)
        np.testing.assert_allclose(printed, expected, atol=0.5)


def test_apply_gives_a_sibling_the_same_pixels_and_refuses_another_size(aligned, files, tmp_path, capsys):
    band = shutil.copy(files["irr"], tmp_path / "band.tif")
    assert run("apply", aligned / "irr.json", band, files["xray"], "--out", tmp_path / "out") == 2
    assert "xray.tif" in capsys.readouterr().err
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "out/band.tif"), tifffile.imread(aligned / "irr.tif")
    )


def test_landmarks_from_a_table_are_used_and_kept(files, sample, tmp_path):
    pairs = np.hstack([POINTS, sample.xray.truth.to_moving(POINTS)])
    np.savetxt(
        tmp_path / "l.csv",
        pairs,
        delimiter=",",
        header="reference_x,reference_y,moving_x,moving_y",
        comments="",
    )
    assert (
        run(
            "align",
            files["vis"],
            files["xray"],
            "--landmarks",
            tmp_path / "l.csv",
            "--no-refine",
            "--out",
            tmp_path,
        )
        == 0
    )
    result = load_alignment(tmp_path / "xray.json")
    np.testing.assert_allclose(result.accepted.to_moving(POINTS), pairs[:, 2:], atol=1e-6)
    np.testing.assert_allclose(result.hand.landmarks.moving, pairs[:, 2:])
    assert result.error_px is None and not read_image(tmp_path / "xray.tif").pixels[0, 0, 1]
    assert run("align", files["vis"], files["xray"], "--out", tmp_path) == 0
    (earlier,) = tmp_path.glob("xray.earlier-*.json")
    np.testing.assert_allclose(load_alignment(earlier).hand.landmarks.moving, pairs[:, 2:])


def test_a_refusal_exits_3_does_the_others_and_spares_an_earlier_result(files, aligned, tmp_path):
    out = shutil.copytree(aligned, tmp_path / "out")
    for name in ("irr", "blank"):
        tifffile.imwrite(tmp_path / f"{name}.tif", np.zeros((99, 99), "u1"))
    assert (
        run("align", files["vis"], tmp_path / "irr.tif", tmp_path / "blank.tif", files["xray"], "--out", out)
        == 3
    )
    assert [load_alignment(out / f"{name}.json").verdict for name in ("irr", "blank", "xray")] == [
        "good",
        "refused",
        "good",
    ]
    assert not (out / "blank.tif").exists()


@pytest.mark.parametrize(
    ("moving", "cause"),
    [
        (["scan.tif"], "is an input"),
        (["a/scan.png"], "not an earlier result"),
        (["a/x.png", "b/X.tif"], "both be saved"),
    ],
)
def test_nothing_is_overwritten(files, tmp_path, capsys, moving, cause):
    write_image(tmp_path / "scan.tif", np.eye(99))
    before = (tmp_path / "scan.tif").read_bytes()
    assert run("align", files["vis"], *(tmp_path / name for name in moving), "--out", tmp_path) == 2
    assert cause in capsys.readouterr().err and (tmp_path / "scan.tif").read_bytes() == before


def test_the_result_of_another_input_is_not_replaced(files, aligned, tmp_path, capsys):
    assert run("align", files["vis"], shutil.copy(files["uv"], tmp_path / "irr.tiff"), "--out", aligned) == 1
    assert "is the result for irr.tif" in capsys.readouterr().err
    assert run("align", files["vis"], files["uv"], "--out", tmp_path / ("x" * 300)) == 1


def test_a_missing_file_exits_1(files, tmp_path, capsys):
    assert run("align", files["vis"], tmp_path / "gone.tif", "--out", tmp_path / "out") == 1
    assert "gone.tif" in capsys.readouterr().err


def test_a_record_of_format_1_still_opens():
    result = load_alignment(ROOT / "tests/records/alignment-1.json")
    np.testing.assert_allclose(result.accepted.to_moving([[50, 50]]), [[2 * 51 + 10, 2 * 49.5 + 20]])
    assert (result.error_px, result.reference_ppi, len(result.hand.exclude_moving)) == (0.25, 300, 1)


@given(st.data())
def test_a_damaged_record_is_refused_plainly_or_still_works(tmp_path_factory, data):
    record = part = json.loads((ROOT / "tests/records/alignment-1.json").read_text())
    while True:
        key = data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
        if not (isinstance(part[key], dict | list) and part[key] and data.draw(st.booleans())):
            break
        part = part[key]
    part[key] = data.draw(st.sampled_from([None, "x", -1, 0, 1e999, [], {}, [[1]], 10**400]))
    path = tmp_path_factory.mktemp("damaged") / "r.json"
    path.write_text(json.dumps(record))
    try:
        assert np.isfinite(load_alignment(path).accepted.to_reference([[5, 5]])).all()
    except FileError as error:
        assert "r.json" in str(error)


@pytest.mark.parametrize(
    "text",
    ["x,y\n1200.5,20\n", "\ufeffX;Y\r\n1200,5;20\r\n;\r\n", "My points\n\nlabel\ty (px)\tx (px)\nA\t20\t1.2005E3\n",
     'x,y\n"1,200.5",20\n', "x;y\n1.200,5;20\n", "index,axis-0,axis-1\n0,20,1200.5\n"],
)  # fmt: skip
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "p.csv").write_bytes(text.encode())
    assert read_points(tmp_path / "p.csv").tolist() == [[1200.5, 20]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1,2\n", "header"),
     ("x,y\n#REF!,2\n", "line 2.*#REF!"), ("x,y\n1.5,\n", "missing"),
     ("x,y\n1,\n", "line 2.*missing"), ("x,y\n1,2\nnan,3\n", "line 3.*nan"),
     ("x;y\n1,200;5\n", "decimal or thousands"), ("x,y\n1,5,2,5\n", "more values")],
)  # fmt: skip
def test_doubtful_tables_name_the_cause(tmp_path, text, cause):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(FileError, match=cause):
        read_points(tmp_path / "p.csv")


def test_help_and_import_load_no_engine():
    code = "import sys, napari_paintreg.cli; assert not {'numpy', 'napari', 'cv2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_demo_without_a_display_says_where_its_files_are(tmp_path, capsys):
    assert run("demo", "--out", tmp_path, "--no-window") == 0
    printed = capsys.readouterr().out
    assert printed.count("Good.") == 3 and str(tmp_path) in printed
    assert len(list(tmp_path.glob("aligned/*.tif"))) == len(list(tmp_path.glob("decradled/*.tif"))) == 3


def test_the_readme_example(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, path in files.items():
        shutil.copy(path, f"{name}.tif")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.S)[1], {})
    assert (
        load_alignment("aligned/irr.json").verdict == "good" and Path("decradled/xray.removed.tif").exists()
    )
