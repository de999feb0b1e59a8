"""Progress, cancelling and the use of all cores, for long engine calls."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[float, str], None]
"""Called with the share done (0 to 1) and the stage's name. It cancels by raising `Cancelled`."""

MOST_THREADS = 8  # beyond this, memory traffic and the interpreter lock eat the gain


def silent(share: float, stage: str) -> None:
    """The default callback: shows nothing and never cancels."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """A callback for a step that takes up `start` to `end` of the whole."""
    return lambda share, stage: progress(start + share * (end - start), stage)


def in_steps(steps: Sequence[Callable[[Progress], Result]], progress: Progress) -> list[Result]:
    """Take the steps in turn, each with an equal part of the progress."""
    return [
        step(part(progress, done / len(steps), (done + 1) / len(steps))) for done, step in enumerate(steps)
    ]


@cache
def _keep_freed_memory() -> None:
    """Until it has freed one large block, glibc asks the system anew for every array, which is slow."""
    bytes(30 * 2**20)


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], progress: Progress = silent, stage: str = ""
) -> Generator[Result, None, None]:
    """Yield `work(item)` in order, computed on threads that run only a few items ahead of the consumer."""
    items = list(items)
    _keep_freed_memory()
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    if len(items) == 1:
        progress(0, stage)
        yield work(items[0])
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for done in range(len(items)):
            progress(done / len(items), stage)
            ahead = items[done + len(pending) : done + 2 * threads]
            pending.extend(pool.submit(work, item) for item in ahead)
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
