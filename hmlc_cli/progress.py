"""How long-running library code reports its progress without printing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol


class Progress(Protocol):
    """Called as work advances; `total` is None where the end is not known in advance."""

    def __call__(self, done: int, total: int | None, detail: str = "") -> None: ...


def silent(done: int, total: int | None, detail: str = "") -> None:
    """The default `Progress`, which shows nothing."""


# For work in several stages: opens the `Progress` of the stage that it is given the name of.
Stages = Callable[[str], AbstractContextManager[Progress]]


def no_stages(name: str) -> AbstractContextManager[Progress]:
    """The default `Stages`, which shows nothing."""
    return nullcontext(silent)
