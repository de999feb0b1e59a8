"""`paintreg batch`, here and on a real Dask scheduler."""

import csv
import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from distributed import LocalCluster

from napari_paintreg import load_project, read_image, save_project, write_image
from napari_paintreg.batch.folders import contents_of
from napari_paintreg.cli import main
from tests.test_mosaic import cut
from tests.test_stacks import CUBE, write_envi


@pytest.fixture
def collection(files, sample, tmp_path):
    for painting, names in {
        "a": ["vis", "xray"],
        "b": ["vis", "uv"],
        "broken": ["vis"],
        "d": ["vis"],
    }.items():
        (tmp_path / "in" / painting).mkdir(parents=True)
        for name in names:
            shutil.copy(files[name], tmp_path / "in" / painting)
    (tmp_path / "in/broken/irr.tif").write_bytes(b"II*\0 cut short")
    (tmp_path / "in/a/._vis.tif").write_bytes(b"left by macOS")
    for number, tile in enumerate(next(cut(sample.panel.infrared, 300))):
        write_image(tmp_path / f"in/d/irr frames/{number}.tif", tile)
    (tmp_path / "in/readme.txt").write_text("no project")
    return ["batch", *map(str, sorted((tmp_path / "in").iterdir())), "--out"]


def verdicts(folder):
    rows = csv.DictReader((folder / "verdicts.csv").read_text("utf-8-sig").splitlines())
    return {(row["painting"], row["image"]): row["verdict"] for row in rows if row["verdict"] != "reference"}


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.suffix in (".tif", ".html", ".partial")
    }


def test_it_carries_on_resumes_and_spares_hand_work(collection, files, tmp_path, capsys):
    out = tmp_path / "out"
    assert main([*collection, str(out)]) == 1
    expected = {
        ("a", "xray"): "good",
        ("a", "xray without cradle"): "good",
        ("b", "uv"): "good",
        ("broken", "irr.tif"): "failed",
        ("d", "irr frames"): "good",
    }
    assert verdicts(out) == expected and "4 vertical and 3 horizontal" in capsys.readouterr().out
    assert (out / "a/layers/xray without cradle.tif").exists() and (
        out / "d/mosaics/irr frames/mosaic.tif"
    ).exists()

    project = load_project(out / "b/b.paintreg")
    save_project(
        replace(project, entries=(replace(project["vis"], mm_per_px=0.5), project["uv"])),
        out / "b/b.paintreg",
    )
    shutil.copy(files["irr"], tmp_path / "in/b")
    shutil.copy(files["irr"], tmp_path / "in/broken")
    untouched = (out / "a/report.html").stat().st_mtime_ns
    assert main([*collection, str(out)]) == 0
    said = capsys.readouterr().out
    assert "a: finished before" in said and "d: finished before" in said and "b: done" in said
    assert (out / "a/report.html").stat().st_mtime_ns == untouched and verdicts(out)["b", "irr"] == "good"
    assert load_project(out / "b/b.paintreg")["vis"].mm_per_px == 0.5

    (out / "b/layers/uv.tif").unlink()
    assert (
        main(["batch", str(out / "b/b.paintreg"), "--out", str(out)]) == 0
        and (out / "b/layers/uv.tif").exists()
    )


def test_a_cluster_that_loses_a_worker_gives_the_same_files(collection, tmp_path):
    assert main([*collection, str(tmp_path / "here")]) == 1
    out = tmp_path / "there"
    with LocalCluster(
        n_workers=0, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        start = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--no-nanny",
            "--no-dashboard",
        ]
        start += ["--host", "127.0.0.1", "--nthreads", "1", "--local-directory", str(tmp_path)]
        started = [
            subprocess.Popen([*start, "--name", str(name)], stderr=subprocess.DEVNULL) for name in range(2)
        ]
        try:
            cluster.wait_for_workers(2, timeout=60)
            words = [*collection, str(out), "--scheduler", cluster.scheduler_address]
            started.append(
                batch := subprocess.Popen(
                    [sys.executable, "-m", "napari_paintreg", *words], stdout=subprocess.DEVNULL
                )
            )
            while not list(out.glob("*/*.paintreg")) and batch.poll() is None:
                time.sleep(0.02)
            busy = next(worker for worker in list(cluster.scheduler.workers.values()) if worker.processing)
            started[int(busy.name)].kill()
            assert batch.wait(180) == 1
        finally:
            for process in started:
                process.kill()
                process.wait()
    assert verdicts(out) == verdicts(tmp_path / "here") and contents(out) == contents(tmp_path / "here")


def test_new_tiles_are_joined_and_what_was_taken_out_stays_out(collection, files, tmp_path):
    folder, out = tmp_path / "in/d", tmp_path / "out"
    words, file = ["batch", str(folder), "--out", str(out)], out / "d/d.paintreg"
    (late := folder / "irr frames/0.tif").rename(aside := tmp_path / "0.tif")
    shutil.copy(files["uv"], folder)
    main(words)
    project = load_project(file)
    save_project(replace(project, entries=(project["vis"], project["irr frames"])), file)
    aside.rename(late)
    assert main(words) == 0 and verdicts(out) == {("d", "irr frames"): "good", ("d", "uv.tif"): "not used"}
    project = load_project(file)
    assert len(project["irr frames"].mosaic.tiles) == len(list(late.parent.iterdir()))

    save_project(
        replace(project, entries=(project["vis"], replace(project["irr frames"], mm_per_px=1))), file
    )
    shutil.copy(late, late.with_name("again.tif"))
    assert main(words) == 1 and "again.tif: it is new" in (out / "verdicts.csv").read_text()


def test_another_folder_of_the_same_name_is_not_taken_for_finished(collection, tmp_path):
    shutil.copytree(tmp_path / "in/b", tmp_path / "other/b", copy_function=shutil.copy)
    for place, status in (("in", 0), ("other", 1), ("in", 0)):
        assert main(["batch", str(tmp_path / place / "b"), "--out", str(tmp_path / "out")]) == status


@pytest.mark.parametrize("case", ["unnamed", "added", "worked on", "release 0.2"])
def test_a_detail_gives_way_to_a_wider_photograph(sample, files, tmp_path, case):
    work, out = tmp_path / "work", tmp_path / "out"
    words, file = ["batch", str(work), "--out", str(out)], out / "work/work.paintreg"
    write_image(work / "vis_detail.tif", sample.visible.pixels[200:560, 150:500])
    shutil.copy(files["irr"], work)

    def set_scale(mm_per_px):
        project = load_project(file)
        first, *others = project.entries
        save_project(replace(project, entries=(replace(first, mm_per_px=mm_per_px), *others)), file)

    if case != "unnamed":
        assert main(words) == 0
    if case in ("worked on", "release 0.2"):
        set_scale(0.5)
    wider = "overall" if case == "unnamed" else "vis_overall"
    shutil.copy(files["vis"], work / f"{wider}.tif")
    assert main(words) == 0
    if case == "release 0.2":  # which left a finished painting on the detail
        set_scale(None)
        record = json.loads((out / "work/finished.json").read_text())
        del record["reference"]
        record["inputs"]["../out/work/work.paintreg"] = [file.stat().st_size, file.stat().st_mtime_ns]
        (out / "work/finished.json").write_text(json.dumps(record))
        assert main(words) == 0
    kept = case == "worked on"
    assert load_project(file).reference == ("vis_detail" if kept else wider)
    assert ("vis_overall shows more" in (out / "verdicts.csv").read_text()) == kept
    shapes = [read_image(path).shape for path in out.glob("work/layers/*")]
    assert shapes == [(360, 350) if kept else sample.visible.shape] * 3


def test_unreadable_files_cost_only_themselves(collection, tmp_path):
    folder, out = tmp_path / "in/d", tmp_path / "out"
    words, bad = ["batch", str(folder), "--out", str(out)], ["irr frames/bad.tif", "vis_detail.jpg"]
    for name in bad:
        (folder / name).write_bytes(b"II*\0 cut short")
    assert main(words) == 1 and load_project(out / "d/d.paintreg").reference == "vis"
    assert [name for (_, name), verdict in verdicts(out).items() if verdict == "failed"] == bad
    (folder / bad[0]).unlink()
    assert main(words) == 1 and verdicts(out) == {("d", "irr frames"): "good", ("d", bad[1]): "failed"}
    (folder / bad[1]).unlink()
    assert main(words) == 0 and verdicts(out) == {("d", "irr frames"): "good"}


def test_only_a_whole_word_names_a_folder_of_tiles(tmp_path):
    tiled = {"Tiles", "IR_FRAMES", "OsirisFrames", "xrayplates"}
    for name in (*tiled, "Templates", "IR textiles"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.tif").touch()
    sources = contents_of(tmp_path, tmp_path / "out/a").sources
    assert {name for name, source in sources.items() if source.path.is_dir()} == tiled


def test_a_cube_is_one_image_and_its_values_are_not_called_unused(tmp_path):
    write_envi(tmp_path / "scan.hdr", CUBE)
    contents = contents_of(tmp_path, tmp_path / "out/painting")
    assert list(contents.sources) == ["scan"] and not contents.unused
