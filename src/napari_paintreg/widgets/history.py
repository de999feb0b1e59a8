"""Undo and redo for hand work that napari keeps no history of."""

from typing import Generic, TypeVar

State = TypeVar("State")


class History(Generic[State]):
    """States must not be changed once they are handed over."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.past: list[State] = []
        self.future: list[State] = []

    def do(self, state: State, *, amend: bool = False) -> None:
        """Take a step. With `amend` it joins the last one, as the moves of one drag do."""
        if not amend:
            self.past.append(self.state)
        self.state = state
        self.future.clear()

    def undo(self) -> None:
        if self.past:
            self.future.append(self.state)
            self.state = self.past.pop()

    def redo(self) -> None:
        if self.future:
            self.past.append(self.state)
            self.state = self.future.pop()
