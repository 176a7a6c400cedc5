"""How long-running library code reports its progress without printing."""

from typing import Protocol


class Progress(Protocol):
    """Called as work advances; `total` is None where the end is not known in advance."""

    def __call__(self, done: int, total: int | None, detail: str = "") -> None: ...


def silent(done: int, total: int | None, detail: str = "") -> None:
    """The default `Progress`, which shows nothing."""
