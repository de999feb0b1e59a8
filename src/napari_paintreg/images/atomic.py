"""Write files whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from napari_paintreg.errors import FileError


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the name `path` only once it is complete and on the disk."""
    partial = path.with_name(f".paintreg-{secrets.token_hex(6)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise FileError(path, f"it cannot be written ({error.strerror or error})") from error
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def together(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Places to write files that belong together. They take their names only once all are complete."""
    folder = paths[0].with_name(f".paintreg-{secrets.token_hex(6)}.partial")
    try:
        yield [folder / path.name for path in paths]
        for path in paths:
            (folder / path.name).replace(path)
    except OSError as error:
        raise FileError(paths[0].parent, f"it cannot be written ({error.strerror or error})") from error
    except FileError as error:
        if error.path.parent != folder:
            raise
        raise FileError(folder.with_name(error.path.name), error.cause) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
