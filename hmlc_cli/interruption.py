"""The signals that ask a run to save and stop."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT)


class Interrupted(BaseException):
    """Training was asked to stop. The same job in the same folder carries on from there.

    Like `KeyboardInterrupt`, it passes through handlers that are meant for errors.
    """


@contextmanager
def on_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Call `handle` with the number of each stop signal that arrives during the block."""
    earlier = {number: signal.signal(number, lambda number, _: handle(number)) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def interrupt(number: int) -> None:
    """The handler for work that has nothing to save."""
    raise Interrupted
