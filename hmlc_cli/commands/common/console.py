"""Notes, errors and progress, all on stderr."""

import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from hmlc_cli import progress

SECONDS_BETWEEN_BARS, SECONDS_BETWEEN_LINES = 0.5, 30.0
BAR = 12  # characters
KINDS = {logging.ERROR: ("error: ", 31), logging.WARNING: ("warning: ", 33)}  # with their colours
CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")

log = logging.getLogger("hmlc_cli")


def printable(text: str) -> str:
    """Text from a user's file with its control characters spelled out, so that a terminal only shows it."""
    return CONTROL_CHARACTERS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _Stderr(logging.Handler):
    program = "hmlc"

    def emit(self, record: logging.LogRecord) -> None:
        kind, colour = KINDS.get(record.levelno, ("", 0))
        if kind and _terminal() and not os.environ.get("NO_COLOR"):
            kind = f"\x1b[{colour}m{kind}\x1b[0m"
        text = "\n  ".join(map(printable, record.getMessage().split("\n")))
        _write(f"{self.program}: {kind}{text}\n")


_handler = _Stderr()


def _write(text: str) -> None:
    """On a terminal, it takes the place of any progress bar."""
    sys.stderr.write(f"\r\x1b[K{text}" if _terminal() else text)
    sys.stderr.flush()


def _terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def start(program: str, quiet: bool, verbose: bool) -> None:
    """Send the library's log to stderr, each line under the command's name, since a pipe shares stderr."""
    _handler.program = program
    log.addHandler(_handler)
    log.propagate = False
    log.setLevel(logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO)
    progress.display = _display if log.isEnabledFor(logging.INFO) else None


def stop() -> None:
    """Hand the library's log back to the program that ran the command in its own process."""
    log.removeHandler(_handler)
    log.propagate = True
    log.setLevel(logging.NOTSET)
    progress.display = None


def error(message: str, program: str | None = None) -> None:
    """Report the exception being handled; --verbose adds its traceback."""
    if log.isEnabledFor(logging.DEBUG):
        traceback.print_exc()
    _handler.program = program or _handler.program
    log.error("%s", message)


@contextmanager
def _display(task: str) -> Iterator[progress.Progress]:
    """A bar on a terminal and an occasional plain line in a log; nothing for work that ends quickly."""
    started = shown = time.monotonic()
    pause = SECONDS_BETWEEN_BARS if _terminal() else SECONDS_BETWEEN_LINES

    def report(done: int, total: int | None, detail: str = "") -> None:
        nonlocal shown
        if time.monotonic() < shown + pause:
            return
        shown = time.monotonic()
        count = f"{done:,}" + ("" if total is None else f" of {total:,}") + (f", {detail}" if detail else "")
        line = printable(f"{task}: {count}")
        if not _terminal():
            return log.info("%s", line)
        if total and done:
            left = timedelta(seconds=round((shown - started) * (total / done - 1)))
            line += f" [{'#' * (BAR * done // total):{BAR}}] {left} left"
        _write(f"{_handler.program}: {line}"[: (os.get_terminal_size(2).columns or 80) - 1])

    try:
        yield report
    finally:
        if shown > started:
            _write("")
