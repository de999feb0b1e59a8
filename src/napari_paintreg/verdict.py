"""How far a result can be trusted."""

from enum import StrEnum


class Verdict(StrEnum):
    """From the best to the worst."""

    GOOD = "good"
    CHECK = "check"
    REFUSED = "refused"
