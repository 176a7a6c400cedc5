"""Refusing, before any work, a command line on which an output would destroy an input or another output."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hmlc_cli.commands.common.catalogue import WRITE_DATA, WRITE_MODELS
from hmlc_cli.errors import HmlcError, UsageError

OUTPUT_FLAGS = ("--output", "--changes", "--save-model")
_NAMES_A_FILE = re.compile(r"FILE|TABLE|MODEL|YAML|PATH|^H$")  # in an option's metavar


def refuse_overwriting(context: Any) -> None:
    paths = list(_paths(context))
    outputs = [(flag, path) for flag, path in paths if flag in OUTPUT_FLAGS and path != "-"]
    inputs = [path for flag, path in paths if flag not in OUTPUT_FLAGS]
    for number, (flag, output) in enumerate(outputs):
        if os.path.exists(output) and not os.path.isfile(output):
            continue
        for other, path in outputs[:number]:
            if os.path.realpath(path) == os.path.realpath(output):
                raise UsageError(f"{other} and {flag} both name {output}; give each a file of its own")
        is_input = any(_is_same(path, output) for path in inputs)
        if is_input and not _replaces_its_own_kind(context, flag, output):
            raise UsageError(f"{flag} {output} would destroy that input; name another file")


def _paths(context: Any) -> Iterator[tuple[str, str]]:
    """Each argument, and each option that names a file, with its flag."""
    for parameter in context.command.params:
        is_argument = parameter.param_type_name == "argument"
        if is_argument or _NAMES_A_FILE.search(parameter.metavar or ""):
            value = context.params.get(parameter.name) or ("-" if is_argument else None)
            for path in value if isinstance(value, list | tuple) else [value]:
                if isinstance(path, str | os.PathLike):
                    yield parameter.opts[0], os.fspath(path)


def _is_same(given: str, output: str) -> bool:
    """An input may be stdin, or a part of a file as in ``book.xlsx:Sheet2``."""
    for path in (given, given.rpartition(":")[0]):
        with suppress(OSError, ValueError, AttributeError):
            found = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
            return os.path.samestat(found, os.stat(output))
    return False


def _replaces_its_own_kind(context: Any, flag: str, output: str) -> bool:
    """Whether a model is to be written over a model, or a data file over a data file."""
    command = context.info_name
    if flag == "--save-model" or (flag == "--output" and command in WRITE_MODELS):
        written = "hmlc-model"
    elif flag == "--output" and command in WRITE_DATA and not context.params.get("shard"):
        written = "hmlc"
    else:
        return False
    from hmlc_cli.data.container import Container

    with suppress(HmlcError), Container.open(output) as file:
        return file.root_attrs["format"] == written
    return False
