"""What a project hands on, and the particulars that head its report."""

from dataclasses import dataclass

from napari_paintreg.errors import Choice, UsageError


class Resolution(Choice):
    REFERENCE = "reference"
    FINEST = "finest layer"


class Form(Choice):
    """What the aligned layers are handed on as."""

    TIFF = "tiff"
    PSD = "psd"
    IIIF = "iiif"
    REPORT = "report"
    WORD = "word"
    VIEWER = "viewer"


@dataclass(frozen=True)
class HandOff:
    """What `run_project` makes.

    Parameters
    ----------
    forms : set of {"tiff", "psd", "iiif", "report", "word", "viewer"}
    resolution : {"reference", "finest layer"}
    crop : (left, top, right, bottom), optional
        On the reference, the last two exclusive.
    false_colour : bool
        Whether each false colour is a further layer.
    results : bool
        Whether each step's own files are written too.
    stacks_on_reference : bool
        Whether all bands of a stack are written on the reference's grid, and not the reference on the stack's.

    Examples
    --------
    >>> project = dataclasses.replace(project, hand_off=HandOff({"psd", "report"}))
    """

    forms: frozenset[Form] = frozenset({Form.TIFF, Form.REPORT})
    resolution: Resolution = Resolution.REFERENCE
    crop: tuple[int, int, int, int] | None = None
    false_colour: bool = False
    results: bool = True
    stacks_on_reference: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "forms", frozenset(map(Form, self.forms)))
        object.__setattr__(self, "resolution", Resolution(self.resolution))
        if self.crop and not (self.crop[0] < self.crop[2] and self.crop[1] < self.crop[3]):
            raise UsageError("The crop is empty: it is left, top, right and bottom.")


@dataclass(frozen=True)
class Examination:
    """The particulars at the head of the report. Those left empty are not printed.

    Parameters
    ----------
    artist, title, accession_number, support, size, examiner, date : str
    text : str
        The examiner's findings. Its lines are kept.

    Examples
    --------
    >>> project = dataclasses.replace(project, examination=Examination(title="Still life", support="Oak"))
    """

    artist: str = ""
    title: str = ""
    accession_number: str = ""
    support: str = ""
    size: str = ""
    examiner: str = ""
    date: str = ""
    text: str = ""

    @property
    def particulars(self) -> dict[str, tuple[str, str]]:
        """The heading and the value of each field but the text."""
        return {
            name: (name.replace("_", " ").capitalize(), value)
            for name, value in vars(self).items()
            if name != "text"
        }
