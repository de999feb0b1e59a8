"""How far a result can be trusted."""

from collections.abc import Iterable, Sized

from napari_paintreg.errors import Choice


class Verdict(Choice):
    """From the best to the worst."""

    GOOD = "good"
    CHECK = "check"
    REFUSED = "refused"

    @classmethod
    def given(cls, doubts: Sized) -> "Verdict":
        """The verdict on a result: any doubt at all rules out `good`."""
        return cls.CHECK if len(doubts) else cls.GOOD

    @classmethod
    def worst(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        """The verdict on a whole, from those on its parts."""
        return max(verdicts, key=lambda verdict: verdict.rank)

    @property
    def rank(self) -> int:
        """0 for the best."""
        return list(Verdict).index(self)
