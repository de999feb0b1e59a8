"""The values of a cradle's mask."""

from enum import IntEnum

import numpy as np


class Mark(IntEnum):
    """In `Paint`, NONE leaves the members' own outlines in force."""

    NONE = 0
    VERTICAL = 1
    HORIZONTAL = 2
    CROSSING = 3
    PROTECTED = 4
    ERASED = 5


def is_member(marks: np.ndarray) -> np.ndarray:
    return (marks >= Mark.VERTICAL) & (marks <= Mark.CROSSING)
