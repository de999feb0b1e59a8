"""What the subcommands do: read files, call the engine, and report."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

from napari_paintreg.errors import FileError, NeedsConsent, PaintregError
from napari_paintreg.progress import Progress, silent


class Status(IntEnum):
    DONE = 0
    FILE = 1
    USAGE = 2
    REFUSED = 3
    FAULT = 4
    INTERRUPTED = 130


def say(text: str) -> None:
    """Print, even a file name that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:  # a full disk, or a closed pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush fails too
        raise FileError("standard output", error) from error


def complain(error: PaintregError) -> Status:
    option = f" The option is {error.option}." if isinstance(error, NeedsConsent) else ""
    print(f"paintreg: {error}{option}", file=sys.stderr)
    return Status.FILE if isinstance(error, FileError) else Status.USAGE


def mm_per_px(options: Namespace, width: int) -> float | None:
    """The scale that the user gave for a reference so many px wide."""
    return (
        25.4 / options.ppi
        if options.ppi
        else options.width_mm / width
        if options.width_mm
        else options.mm_per_px
    )


def for_each(paths: Sequence[Path], work: Callable[[Path, Progress], tuple[Status, str]]) -> Status:
    """Do every file, whatever becomes of the others. The status is that of the most basic failure."""
    failures = []
    for path in paths:
        try:
            with progress_bar(path.name) as progress:
                status, report = work(path, progress)
            say(f"{path.name}: {report}")
        except PaintregError as error:
            status = complain(error)
        failures += [status] if status else []
    return min(failures, default=Status.DONE)


@contextmanager
def progress_bar(name: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import console, progress

    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(name, total=1)
        yield lambda share, stage: bar.update(task, completed=share, description=f"{name}: {stage}")
