"""How long work says how far it is. As with logging, nothing is passed down, and nothing shows by default."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    """Called as work advances; `total` is None where the end is not known in advance."""

    def __call__(self, done: int, total: int | None, detail: str = "") -> None: ...


def silent(done: int, total: int | None, detail: str = "") -> None:
    """The `Progress` that shows nothing."""


display: Callable[[str], AbstractContextManager[Progress]] | None = None  # the command line sets it
_showing = threading.Lock()


@contextmanager
def stage(task: str) -> Iterator[Progress]:
    """The `Progress` of a task. Only the outermost shows, so a fit inside a search is silent."""
    if display is None or _showing.locked():
        yield silent
        return
    with _showing, display(task) as progress:
        yield progress


def tracked(task: str, items: Iterable[T], total: int | None = None) -> Iterator[T]:
    """The items of a loop that is a `stage`."""
    with stage(task) as progress:
        for done, item in enumerate(items):
            progress(done, len(items) if isinstance(items, Sized) else total)
            yield item
