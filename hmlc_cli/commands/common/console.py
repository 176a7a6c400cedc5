"""Notes, errors and progress, all on stderr."""

import logging
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hmlc_cli import progress as library
from hmlc_cli.progress import Progress, stage

SECONDS_BEFORE_BAR = 0.7
SECONDS_BETWEEN_LINES = 30.0
CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")

log = logging.getLogger("hmlc_cli")


def printable(text: str) -> str:
    """Text from a user's file with its control characters spelled out, so that a terminal only shows it."""
    return CONTROL_CHARACTERS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _Stderr(logging.Handler):
    program = "hmlc"
    bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        kind, colour = {logging.ERROR: ("error: ", 31), logging.WARNING: ("warning: ", 33)}.get(
            record.levelno, ("", 0)
        )
        if kind and _fancy():
            kind = f"\x1b[{colour}m{kind}\x1b[0m"
        text = "\n  ".join(map(printable, record.getMessage().split("\n")))
        clear_progress()
        sys.stderr.write(f"{self.program}: {kind}{text}\n")
        sys.stderr.flush()


_handler = _Stderr()


def _terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _fancy() -> bool:
    return _terminal() and not os.environ.get("NO_COLOR")


def start(program: str, quiet: bool, verbose: bool) -> None:
    """Send the library's log to stderr, each line under the command's name, since a pipe shares stderr."""
    _handler.program = program
    log.addHandler(_handler)
    log.propagate = False
    log.setLevel(logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO)
    library.display = _display if log.isEnabledFor(logging.INFO) else None


def stop() -> None:
    """Hand the library's log back to the program that ran the command in its own process."""
    log.removeHandler(_handler)
    log.propagate = True
    log.setLevel(logging.NOTSET)
    library.display = None


def error(message: str, program: str | None = None) -> None:
    """Report the exception being handled; --verbose adds its traceback."""
    if log.isEnabledFor(logging.DEBUG):
        import traceback

        traceback.print_exc()
    _handler.program = program or _handler.program
    log.error("%s", message)


def clear_progress() -> None:
    if _handler.bar is not None:
        _handler.bar.stop()
        _handler.bar = None


progress = stage


@contextmanager
def _display(task: str) -> Iterator[Progress]:
    """A bar on a terminal and an occasional plain line in a log; nothing for work that ends quickly."""
    terminal = _terminal()
    due = time.monotonic() + (SECONDS_BEFORE_BAR if terminal else SECONDS_BETWEEN_LINES)

    def report(done: int, total: int | None, detail: str = "") -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        count = f"{done:,}" + ("" if total is None else f" of {total:,}") + (f", {detail}" if detail else "")
        if terminal:
            _draw(f"{_handler.program}: {task}", done, total, count)
        else:
            log.info("%s: %s", task, count)
            due = time.monotonic() + SECONDS_BETWEEN_LINES

    try:
        yield report
    finally:
        clear_progress()


def _draw(task: str, done: int, total: int | None, count: str) -> None:
    if _handler.bar is None:
        from rich import progress as bars
        from rich.console import Console

        _handler.bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(bar_width=20),
            bars.TextColumn("{task.fields[count]}", markup=False),
            bars.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        _handler.bar.add_task(task, total=total, count=count)
        _handler.bar.start()
    _handler.bar.update(_handler.bar.task_ids[0], description=task, completed=done, total=total, count=count)
