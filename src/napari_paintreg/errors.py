"""The errors that a user can act on. Each message names the file or the cause, and what to try."""

from enum import StrEnum
from pathlib import Path
from typing import NoReturn


class PaintregError(Exception):
    """Base of every error that is shown to the user as it stands.

    Examples
    --------
    >>> try:
    ...     run_project(project, "outputs")
    ... except PaintregError as error:
    ...     print(error)
    """


class FileError(PaintregError):
    """A file cannot be read or written.

    Examples
    --------
    >>> try:
    ...     image = read_image("irr.tif")
    ... except FileError as error:
    ...     print(error)
    """

    def __init__(self, path: Path | str, cause: str | BaseException) -> None:
        if isinstance(cause, BaseException):
            cause = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
        super().__init__(f"{path}: {cause}")
        self.path, self.cause = Path(path), cause


class HoldsBands(FileError):
    """A stack was given where a single picture is wanted."""

    def __init__(self, path: Path, what: str) -> None:
        super().__init__(
            path, f"{what}. A stack can be aligned and browsed; for this, save one picture as a file"
        )


class NeedsConsent(FileError):
    """Refused only because it looks like a slip. `action` names the button, and `option` the flag, that go ahead."""

    action, option = "", ""


class WouldReplace(NeedsConsent):
    """An earlier result, made from other images, is in the way."""

    action, option = "Replace it", "--replace"

    def __init__(self, path: Path, what: str) -> None:
        super().__init__(path, f"it is {what}, so it stays. Choose another folder, or ask to replace it.")


class OtherMasks(NeedsConsent):
    """Masks were drawn on another X-ray of the same size."""

    action, option = "Use them", "--borrow-masks"


class UsageError(PaintregError):
    """The request contradicts itself, or would harm an original.

    Examples
    --------
    >>> try:
    ...     align(visible, infrared, refine=False)
    ... except UsageError as error:
    ...     print(error)
    """


class LandmarkError(UsageError):
    """The landmarks do not determine a transform."""


class ChoiceError(UsageError, ValueError):
    """A word is not among those allowed."""


class Choice(StrEnum):
    """One of a few words."""

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise ChoiceError(f"{value!r} is none of: {', '.join(cls)}.")


class Cancelled(PaintregError):
    """Raised by a progress callback to stop the work that called it."""


def legible(name: str) -> str:
    """A file's name that is not UTF-8 holds code points which no other format or font takes."""
    return name.encode(errors="backslashreplace").decode()


class NotAnXray(UsageError):
    """A colour picture was given where an X-ray is wanted."""
