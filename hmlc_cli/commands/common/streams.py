"""A command's input and output: files, stdin and stdout."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from hmlc_cli.commands.common import history
from hmlc_cli.commands.common.options import parse_renames
from hmlc_cli.errors import UsageError
from hmlc_cli.files import atomic_output, blaming, check_writable, open_stdout

if TYPE_CHECKING:
    from hmlc_cli.data.container import Container
    from hmlc_cli.data.datafile import DataFile


def check_binary_output(output: str) -> None:
    """Fail before any work is done if binary output could not go to `output`."""
    if output == "-" and sys.stdout.isatty():
        raise UsageError("will not write binary data to a terminal; give -o FILE, or pipe it on")
    check_writable(output)


@contextmanager
def read_data(
    source: str, hierarchy: str | None = None, rename: Sequence[str] | None = None
) -> Iterator[DataFile]:
    """Open a command's input data file, with any --hierarchy attached."""
    from hmlc_cli.data.datafile import DataFile

    renames = parse_renames(rename, hierarchy)
    with DataFile.open(source) as data:
        if hierarchy is not None:
            from hmlc_cli.data.attach import attach_hierarchy
            from hmlc_cli.reading.vocabularies.load import load_hierarchy

            attach_hierarchy(data, load_hierarchy(hierarchy), renames)
        yield data


def write_file(container: Container, output: str) -> None:
    """Add the running command to /history and write a data file, a model or a shard."""
    earlier = container.read_strings("history") if container.has("history") else []
    container.put("history", [*earlier, history.line()], container.attrs("history"))
    container.save(output)


@contextmanager
def edit_data(
    source: str, output: str, hierarchy: str | None = None, rename: Sequence[str] | None = None
) -> Iterator[DataFile]:
    """Read a data file, let the block change it, and write it out."""
    with read_data(source, hierarchy, rename) as data:
        yield data
        write_file(data, output)


@contextmanager
def text_output(output: str) -> Iterator[TextIO]:
    """UTF-8 text to a file, whole or not at all, or to stdout as it is written."""
    if output == "-":
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        with (
            blaming("stdout"),
            io.TextIOWrapper(open_stdout(), encoding, "backslashreplace", newline="") as text,
        ):
            yield text
        return
    with atomic_output(output) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        try:
            yield text
        finally:
            text.detach()
