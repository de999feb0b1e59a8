"""Keep BLAS on one thread while the engine works: its sums, and so our pixels, depend on how it splits them."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


class _Limit:
    """The limit is the whole process's, so the first to need it sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.users, self.undo = threading.Lock(), 0, ExitStack()
        self.libraries: ThreadpoolController | None = None


_limit = _Limit()


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Sought anew when the number of `modules` has changed, as SciPy brings a BLAS of its own."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context, or a decorator. It may be nested, and entered from any thread."""
    with _limit.lock:
        if (libraries := _libraries(len(sys.modules))) is not _limit.libraries:
            _limit.libraries = libraries
            _limit.undo.enter_context(libraries.limit(limits=1))
        _limit.users += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.users -= 1
            if not _limit.users:
                _limit.libraries = None
                _limit.undo.close()
