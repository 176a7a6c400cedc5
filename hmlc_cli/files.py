"""Seekable input from any stream, and output that appears whole or not at all."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, BinaryIO, cast

from hmlc_cli.errors import HmlcError, UsageError

StrPath = str | os.PathLike[str]

SPOOL_IN_MEMORY = 64 << 20
COPY_BLOCK = 1 << 20
NO_INPUT = "no input: name a file, or pipe one in"
NO_SPOOL = "cannot spool: {}; set TMPDIR to a folder with more room, or use files in place of the pipe"


def input_name(path: StrPath) -> str:
    """How messages refer to an input."""
    return "stdin" if path == "-" else os.fspath(path)


def open_seekable(path: StrPath, named: bool = False) -> BinaryIO:
    """Open a file, a pipe or ``-`` (stdin) for random access, spooling what cannot seek.

    With `named`, the result's `name` is a path that can be opened again for as long as the result is open.
    """
    name = input_name(path)
    if path == "-" and sys.stdin is None:
        raise UsageError(NO_INPUT)
    try:
        stream = open(sys.stdin.fileno(), "rb", closefd=False) if path == "-" else open(path, "rb")  # noqa: SIM115
    except IsADirectoryError:
        raise HmlcError(f"{name} is a folder; name a file") from None
    except OSError as error:
        raise HmlcError(f"{name}: {error.strerror}") from None
    if stream.isatty():
        stream.close()
        raise UsageError(NO_INPUT)
    seekable: BinaryIO = stream
    is_file = stat.S_ISREG(os.fstat(stream.fileno()).st_mode) and stream.tell() == 0
    if not is_file or (named and path == "-"):
        with stream:
            seekable = spooled(stream, name, named)
    if seekable.seek(0, os.SEEK_END) == 0:
        seekable.close()
        cause = "the previous command wrote nothing" if path == "-" else "whatever made it wrote nothing"
        raise HmlcError(f"{name} is empty: {cause}")
    seekable.seek(0)
    return seekable


def spooled(stream: IO[bytes], name: str, named: bool = False) -> BinaryIO:
    """A seekable copy of a stream, gone once closed. It is in $TMPDIR if `named` or large, else in memory."""
    with blaming(name, NO_SPOOL):
        copy = cast(BinaryIO, tempfile.NamedTemporaryFile(prefix="hmlc-")) if named else _spool()  # noqa: SIM115
    while block := stream.read(COPY_BLOCK):
        with blaming(name, NO_SPOOL):
            copy.write(block)
            copy.flush()
    return copy


def open_stdout() -> BinaryIO:
    """A buffered stdout. Under PYTHONUNBUFFERED, `sys.stdout` silently drops the rest of a short write."""
    sys.stdout.flush()
    return open(sys.stdout.fileno(), "wb", closefd=False)


def check_writable(path: StrPath) -> None:
    """Fail now, before any long work, if `atomic_output` could not create `path`."""
    if path == "-" or _is_stream(path):
        return
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if os.path.isdir(target) or os.fspath(path).endswith(os.sep):
        raise HmlcError(f"{path}: cannot write: it names a folder; name a file")
    if not os.path.isdir(folder):
        raise HmlcError(f"{path}: cannot write: there is no folder {folder}; create it first")
    if not os.access(folder, os.W_OK) or (os.path.exists(target) and not os.access(target, os.W_OK)):
        raise HmlcError(f"{path}: cannot write: permission denied")


@contextmanager
def atomic_output(path: StrPath) -> Iterator[BinaryIO]:
    """A seekable binary file whose content reaches `path` only if the block ends normally.

    A regular target is replaced by a rename, so that readers and earlier content are safe. ``-`` (stdout),
    pipes and devices receive the content at the end, from a spool.
    """
    name = "stdout" if path == "-" else os.fspath(path)
    if path == "-" or _is_stream(path):
        with blaming(name, NO_SPOOL), _spool() as spool:
            yield spool
            spool.seek(0)
            with blaming(name), open_stdout() if path == "-" else open(path, "ab") as stream:
                shutil.copyfileobj(spool, stream, COPY_BLOCK)
        return
    check_writable(path)
    target = os.path.realpath(path)
    folder, base = os.path.split(target)
    temporary = os.path.join(folder, f".{base[:50]}.{os.urandom(6).hex()}.tmp")
    try:
        with blaming(name, "cannot write: {}; nothing was changed"):
            with open(temporary, "x+b") as file:
                with suppress(OSError):
                    shutil.copymode(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, target)
    finally:
        with suppress(OSError):
            os.unlink(temporary)
    _sync_folder(folder)


@contextmanager
def blaming(name: str, message: str = "cannot write: {}") -> Iterator[None]:
    """Name the output in an error from writing to it. A closed pipe is no error."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HmlcError(f"{name}: {message.format(error.strerror or error)}") from error


def _is_stream(path: StrPath) -> bool:
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return False
    redirected = os.fspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))
    return redirected or not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def _spool() -> BinaryIO:
    return cast(BinaryIO, tempfile.SpooledTemporaryFile(SPOOL_IN_MEMORY))


def _sync_folder(folder: str) -> None:
    with suppress(OSError):  # not every file system can sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
