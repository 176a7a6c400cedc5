"""What every command line is checked for before any work, so that no command need do it.

A parameter's metavar says whether it names a file. That of an output says which format is written.
"""

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from hmlc_cli.commands.common.streams import check_binary_output
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.files import check_writable

NAMES_A_FILE = re.compile(r"FILE|TABLE|DATA|MODEL|YAML|PATH|^H$")  # as does every argument
OUTPUT_FLAGS = ("--output", "--changes", "--save-model")
FORMATS = {"DATA": "hmlc", "MODEL": "hmlc-model"}
REHEARSALS = ("list_", "dry_run")  # with which no such file is written


class File(NamedTuple):
    flag: str
    path: str
    format: str | None


def check_command_line(context: Any) -> None:
    for parameter in context.command.params:
        value = context.params.get(parameter.name)
        if isinstance(value, float) and not math.isfinite(value):  # a range lets nan through
            raise UsageError(f"{parameter.opts[0]} {value} is not a finite number")
    files = list(_files(context))
    for file in files:
        if not file.path:  # as from a shell variable that was never set
            raise UsageError(f"{file.flag} is empty; name a file")
    inputs = [file.path for file in files if file.flag not in OUTPUT_FLAGS]
    if inputs.count("-") > 1:
        raise UsageError("only one input can be stdin (-); name the others as files")
    outputs = [file for file in files if file.flag in OUTPUT_FLAGS]
    for number, output in enumerate(outputs):
        _refuse_overwriting(output, outputs[:number], [*inputs, "-"], bool(context.params.get("shard")))
        if output.format and not any(map(context.params.get, REHEARSALS)):
            check_binary_output(output.path)
        else:
            check_writable(output.path)


def _files(context: Any) -> Iterator[File]:
    for parameter in context.command.params:
        if parameter.param_type_name == "argument" or NAMES_A_FILE.search(parameter.metavar or ""):
            value = context.params.get(parameter.name)
            for path in value if isinstance(value, list | tuple) else [value]:
                if path is not None:
                    yield File(parameter.opts[0], str(path), FORMATS.get(parameter.metavar))


def _refuse_overwriting(output: File, others: list[File], inputs: list[str], is_shard: bool) -> None:
    """Only a model may replace a model that was read, and a data file a data file."""
    if os.path.exists(output.path) and not os.path.isfile(output.path):  # such as /dev/null
        return
    for other in others:
        if os.path.realpath(other.path) == os.path.realpath(output.path):
            raise UsageError(
                f"{other.flag} and {output.flag} both name {output.path}; give each its own file"
            )
    is_input = output.path != "-" and any(_is_same(path, output.path) for path in inputs)
    if is_input and (is_shard or not output.format or output.format != _format_of(output.path)):
        raise UsageError(f"{output.flag} {output.path} would destroy that input; name another file")


def _is_same(given: str, output: str) -> bool:
    """An input may be stdin, or a part of a file as in ``book.xlsx:Sheet2``."""
    for path in (given, given.rpartition(":")[0]):
        with suppress(OSError, ValueError, AttributeError):
            found = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
            return os.path.samestat(found, os.stat(output))
    return False


def _format_of(path: str) -> str | None:
    from hmlc_cli.data.container import Container

    with suppress(HmlcError), Container.open(path) as file:
        return file.root_attrs["format"]
    return None
