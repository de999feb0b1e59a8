"""`paintreg run` and `paintreg batch`."""

from argparse import Namespace
from collections.abc import Iterator

from napari_paintreg.batch.jobs import COLUMNS, FAILED, Outcome, on_cluster, plan, run_job, save_table
from napari_paintreg.commands import Status, progress_bar, say
from napari_paintreg.export.delivery import run_project
from napari_paintreg.progress import part
from napari_paintreg.project.files import load_project
from napari_paintreg.project.results import Results


def run(options: Namespace) -> Status:
    folder = options.out or options.project.with_name(f"{options.project.stem} outputs")
    with progress_bar(options.project.name) as progress:
        project, results = load_project(options.project, progress=part(progress, 0, 0.05)), Results()
        files = run_project(
            project, folder, replace=options.replace, results=results, progress=part(progress, 0.05, 1)
        )
    for name, verdict in project.verdicts.items():
        say(f"{name}: {verdict}")
    for step in project.steps:
        if judged := results.verdict(project, step):
            say(f"{step.name}: {judged[1]}")
    say(f"Saved {len(files)} files in {folder}")
    return Status.REFUSED if "refused" in project.verdicts.values() else Status.DONE


def batch(options: Namespace) -> Status:
    jobs, done = plan(options.sources, options.out, options.replace), {}
    planned = {job.source for job in jobs}
    for source in options.sources:
        if source.is_file() and source.resolve() not in planned:
            say(f"{source}: passed over, as it is neither a project nor a folder")

    def here() -> Iterator[Outcome]:
        for job in jobs:
            with progress_bar(job.out.name) as progress:
                outcome = run_job(job, progress)
            yield outcome

    for outcome in on_cluster(jobs, options.scheduler) if options.scheduler else here():
        done[outcome.job] = outcome
        failures = [f"failed: {row[-1]}" for row in outcome.rows if row[2] == FAILED]
        state = "finished before" if outcome.resumed else next(iter(failures), "done")
        say(f"[{len(done)}/{len(jobs)}] {outcome.job.out.name}: {state}")
    outcomes = [done[job] for job in jobs]
    rows = [row for outcome in outcomes for row in outcome.rows]
    cells = [["" if cell is None else str(cell) for cell in row] for row in (COLUMNS, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say("\n".join(["", *("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)]))
    say(f"Saved as {save_table(outcomes, options.out)}")
    verdicts = {row[2] for row in rows}
    return Status.FILE if FAILED in verdicts else Status.REFUSED if "refused" in verdicts else Status.DONE
