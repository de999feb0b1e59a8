"""The places that a removal's review asks the user to look at, and the candidates that wait for a word."""

from collections.abc import Callable, Sequence
from functools import partial

from napari.layers import Shapes
from qtpy.QtWidgets import QHeaderView, QTableWidgetItem, QWidget

from napari_paintreg.cradle.members import Candidate
from napari_paintreg.cradle.review import Finding
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.viewer.coordinates import swapped

CANDIDATE_COLOUR = "#ff4fd8"


class FindingList(QWidget):
    """`go` is called with a finding that is clicked, and `accept` with a candidate's number, or None for all."""

    def __init__(self, go: Callable[[Finding], None], accept: Callable[[int | None], None]) -> None:
        super().__init__()
        self._findings: Sequence[Finding] = ()
        self._accept = accept
        self.table = controls.table(
            ["To check", ""], "Click one to go there", 130, lambda row: go(self._findings[row])
        )
        self.table.horizontalHeader().hide()
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeToContents)
        self.all_button = controls.button("All are wood", "Remove every candidate too", partial(accept, None))
        controls.column(self.table, self.all_button, into=self)
        self.hide()

    def list(self, findings: Sequence[Finding]) -> None:
        if findings == self._findings:
            return
        self._findings = findings
        self.table.setRowCount(0)
        self.table.setRowCount(len(findings))
        for row, finding in enumerate(findings):
            self.table.setItem(row, 0, QTableWidgetItem(finding.reason[0].upper() + finding.reason[1:]))
            if finding.candidate is not None:
                wood = controls.button(
                    "Is wood", "Remove this bar too", partial(self._accept, finding.candidate)
                )
                self.table.setCellWidget(row, 1, wood)
        candidates = sum(finding.candidate is not None for finding in findings)
        self.table.setColumnHidden(1, not candidates)
        self.all_button.setVisible(candidates > 1)
        self.setVisible(bool(findings))


def candidate_marks(candidates: Sequence[Candidate], side: int) -> Shapes:
    """Their outlines and numbers, for an X-ray of `side` px."""
    return Shapes(
        [swapped(one.member.outline) for one in candidates],
        shape_type="polygon",
        face_color="transparent",
        edge_color=CANDIDATE_COLOUR,
        edge_width=side / 400,
        text={
            "string": [str(number + 1) for number in range(len(candidates))],
            "color": CANDIDATE_COLOUR,
            "size": 16,
        },
    )
