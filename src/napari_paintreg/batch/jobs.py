"""Run many projects, or folders, here or on a Dask cluster. Finished work is not done again."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from napari_paintreg.batch.folders import contents_of, extend_project, wider_photograph
from napari_paintreg.cradle.detection.photograph import has_colours
from napari_paintreg.errors import Cancelled, FileError, PaintregError, UsageError
from napari_paintreg.export.delivery import run_project
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.images.tiff_pixels import stamp_of
from napari_paintreg.progress import Progress, part, silent
from napari_paintreg.project.files import SUFFIX, load_project, save_project
from napari_paintreg.project.model import Project
from napari_paintreg.project.results import Results
from napari_paintreg.records.outputs import check_outputs, output_files, set_aside
from napari_paintreg.records.record import Record, read_record, write_record
from napari_paintreg.records.tables import write_table
from napari_paintreg.steps.cradle import CradleStep

KIND, FINISHED = "finished", "finished.json"
COLUMNS = ("painting", "image", "verdict", "error_px", "note")
FAILED, UNUSED = "failed", "not used"
CONNECT_S = 15
Row = tuple[str, str, str, float | None, str]


@dataclass(frozen=True)
class Job:
    """A project file or a painting's folder, and the folder for its outputs."""

    source: Path
    out: Path
    replace: bool = False  # even results that were made from other images


@dataclass(frozen=True)
class Outcome:
    job: Job
    rows: list[Row] = field(default_factory=list)
    resumed: bool = False  # it was finished before


def plan(sources: Sequence[Path], folder: Path, replace: bool = False) -> list[Job]:
    """Files that are no projects are passed over. Raises `UsageError` if two would share their outputs' folder."""
    sources = list(dict.fromkeys(source.resolve() for source in sources))
    folder = folder.resolve()
    jobs = [
        Job(source, output_files(folder, source.name.removesuffix(SUFFIX), "")[0], replace)
        for source in sources
        if source != folder and (source.suffix == SUFFIX or not source.is_file())
    ]
    if not jobs:
        raise UsageError(f"Name {SUFFIX} files, or folders that each hold the images of one painting.")
    check_outputs(
        [(str(job.source), [job.out / FINISHED]) for job in jobs]
        + [("the table", [folder / "verdicts.csv"])],
        [],
    )
    return jobs


def run_job(job: Job, progress: Progress = silent) -> Outcome:
    """A failure is an outcome like any other."""
    try:
        if (rows := _finished(job)) is not None:
            return Outcome(job, rows, resumed=True)
        return Outcome(job, _run(job, progress))
    except Cancelled:
        raise
    except Exception as error:  # whatever befalls one painting, the others are to be done
        return failure(job, error)


def failure(job: Job, error: BaseException) -> Outcome:
    cause = str(error) if isinstance(error, PaintregError) else f"{type(error).__name__}: {error}"
    return Outcome(job, [(job.out.name, "", FAILED, None, cause)])


def _run(job: Job, progress: Progress) -> list[Row]:
    """A folder's project is saved with its outputs. It is only ever added to, so hand work in it stays."""
    file = job.out / f"{job.out.name}{SUFFIX}" if job.source.is_dir() else job.source
    fresh = job.source.is_dir() and not file.exists()
    project = Project(name=job.out.name) if fresh else load_project(file, progress=part(progress, 0, 0.05))
    failures: dict[str, FileError] = {}
    waiting: set[Path] = set()  # files that failed, and the new tiles of their mosaics
    unused: dict[Path, str] = {}
    if job.source.is_dir():
        contents = contents_of(job.source, job.out)
        files = {path.resolve(): path for source in contents.sources.values() for path in source.files}
        if not fresh and not {path.resolve() for path in project.originals if path} & set(files):
            raise FileError(
                job.out, "it holds the outputs of another folder of this name. Choose another --out."
            )
        extended, failures = extend_project(
            project, job.source, contents.sources, set() if fresh else _seen(job), part(progress, 0.05, 0.4)
        )
        if extended is not project:
            save_project(extended, file)
            project = load_project(file)  # as a resumed job will see it
        held = {path.resolve() for path in project.originals if path}
        waiting = {
            path for name in failures for path in contents.sources[name].files if path.resolve() not in held
        }
        accounted = held | {one.path.resolve() for one in failures.values()}
        unused = contents.unused | {
            path: "another tile of its mosaic failed" if path in waiting else "it is not in the project"
            for real, path in files.items()
            if real not in accounted
        }
    # What is waiting is left out, so that the next run sees it as new and tries it again.
    inputs = _stamps(job, {file, *project.originals, *_listed(job)} - waiting)
    earlier, results = _outputs(job), Results()
    written = run_project(
        project, job.out, replace=job.replace, results=results, progress=part(progress, 0.4, 1)
    )
    set_aside(job.out, earlier - set(written))
    rows = _rows(job.out, project, results, wider_photograph(project) if job.source.is_dir() else None)
    rows += [(job.out.name, _within(job, one.path), FAILED, None, str(one)) for one in failures.values()]
    rows += [(job.out.name, _within(job, path), UNUSED, None, why) for path, why in unused.items()]
    outputs = {path.relative_to(job.out).as_posix(): path.stat().st_size for path in written}
    write_record(
        job.out / FINISHED,
        KIND,
        {"inputs": inputs, "outputs": outputs, "rows": rows, "reference": project.reference, "judged": True},
    )
    return rows


def _listed(job: Job) -> list[Path]:
    """The images that are there now."""
    if not job.source.is_dir():
        return [job.source]
    return [path for source in contents_of(job.source, job.out).sources.values() for path in source.files]


def _within(job: Job, path: Path) -> str:
    """A file's path from the source, which stays true when a collection is moved as a whole."""
    with suppress(ValueError):  # on Windows, nothing leads from one drive to another
        return Path(os.path.relpath(path, job.source)).as_posix()
    return path.as_posix()


def _outputs(job: Job) -> set[Path]:
    """The files that the last run wrote."""
    with suppress(FileError):
        names = read_record(job.out / FINISHED, KIND, lambda record: set(record["outputs"]))
        return {path for path in job.out.rglob("*") if path.relative_to(job.out).as_posix() in names}
    return set()


def _stamps(job: Job, paths: Iterable[Path | None]) -> dict[str, list[int]]:
    return {_within(job, path): list(stamp_of(path)) for path in sorted(filter(None, paths))}


def _inputs(job: Job, record: Record) -> set[Path]:
    return {Path(os.path.normpath(job.source / name)) for name in record["inputs"]}


def _seen(job: Job) -> set[Path]:
    """The files that the last run knew. Those that its project now lacks, the user has taken out."""
    with suppress(FileError):
        return read_record(job.out / FINISHED, KIND, partial(_inputs, job))
    return set()


def _finished(job: Job) -> list[Row] | None:
    """The rows of the last run, if its inputs and outputs are still as they were."""

    def parse(record: Record) -> list[Row] | None:
        # Release 0.2 names no reference, and may have taken a detail for it. 0.3 gave no verdict on a cradle.
        if (
            "reference" not in record
            or not record.get("judged")
            or any(row[2] == FAILED for row in record["rows"])
        ):
            return None
        same = _stamps(job, [*_inputs(job, record), *_listed(job)]) == record["inputs"]
        whole = all((job.out / name).stat().st_size == size for name, size in record["outputs"].items())
        named = {row[1] for row in record["rows"] if row[2] == UNUSED}
        unused = contents_of(job.source, job.out).unused if job.source.is_dir() else {}
        same = same and {_within(job, path) for path in unused} <= named
        return [tuple(row) for row in record["rows"]] if same and whole else None

    with suppress(FileError):
        return read_record(job.out / FINISHED, KIND, parse)
    return None


def _rows(out: Path, project: Project, results: Results, wider: Image | None) -> list[Row]:
    rows: list[Row] = []
    verdicts = project.verdicts
    for entry in project.entries:
        name, result = entry.image.name, project.alignment(entry.name)
        cradle = project.step_on(name, CradleStep)
        removal = cradle and results.make(project, cradle).result
        notes = (
            wider
            and name == project.reference
            and f"{wider.name} shows more of the painting, but hand work depends on this reference. "
            "Change it in the project, or delete that to start afresh.",
            entry.mosaic and entry.mosaic.describe(),
            result and result.pieces_in_words(),
            result and result.advice,
            removal and f"Cradle removed: {removal.cradle.describe()}",
            entry.image.modality is Modality.XRAY
            and not cradle
            and has_colours(entry.image)
            and "It is in colour, so it is no X-ray, and no cradle was sought.",
        )
        verdict = str(verdicts.get(name, "reference" if name == project.reference else "not aligned"))
        error = None if result is None or result.error_px is None else round(result.error_px, 2)
        rows.append((out.name, name, verdict, error, " ".join(str(note) for note in notes if note)))
        for step in project.steps:
            if project[step.name] is entry and (judged := results.verdict(project, step)):
                rows.append((out.name, step.name, str(judged[0]), None, judged[1]))
    return rows


def on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Outcome]:
    """In the order in which they finish. The scheduler hands the job of a worker that dies to another."""
    try:
        import distributed
    except ImportError as error:
        raise UsageError(
            "--scheduler needs Dask: install napari-paintreg with its [cluster] extra."
        ) from error
    try:
        client = distributed.Client(address, timeout=CONNECT_S)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address} ({error}).") from error
    with client:
        futures = {client.submit(run_job, job, pure=False): job for job in jobs}
        for future in distributed.as_completed(futures):
            try:
                yield future.result()
            except Exception as error:  # it has killed several workers in turn, or none can import it
                yield failure(futures[future], error)


def save_table(outcomes: Sequence[Outcome], folder: Path) -> Path:
    write_table(
        path := folder / "verdicts.csv", COLUMNS, (row for outcome in outcomes for row in outcome.rows)
    )
    return path
