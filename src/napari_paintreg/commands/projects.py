"""`paintreg run`."""

from argparse import Namespace

from napari_paintreg.casebook.delivery import run_project
from napari_paintreg.casebook.project_files import load_project
from napari_paintreg.commands import Status, progress_bar, say
from napari_paintreg.progress import part


def run(options: Namespace) -> Status:
    folder = options.out or options.project.with_name(f"{options.project.stem} outputs")
    with progress_bar(options.project.name) as progress:
        project = load_project(options.project, progress=part(progress, 0, 0.05))
        files = run_project(project, folder, progress=part(progress, 0.05, 1))
    for name, verdict in project.verdicts.items():
        say(f"{name}: {verdict}")
    say(f"Saved {len(files)} files in {folder}")
    return Status.REFUSED if "refused" in project.verdicts.values() else Status.DONE
