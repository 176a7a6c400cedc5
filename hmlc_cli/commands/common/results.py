"""Results for people or for programs to read."""

import csv
import json
from collections.abc import Iterable
from typing import Any

from hmlc_cli.commands.common.console import printable
from hmlc_cli.commands.common.streams import text_output


def write_result(output: str, result: str | dict[str, Any] | Iterable[list[str]]) -> None:
    """Text as it is, a dict as JSON, and rows as TSV, one to a line whatever their cells hold."""
    with text_output(output) as stream:
        if isinstance(result, str):
            stream.write(result)
        elif isinstance(result, dict):  # on one line in a file, so that a loop's results make JSON Lines
            stream.write(json.dumps(result, indent=2 if stream.isatty() else None, allow_nan=False) + "\n")
        else:
            writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
            writer.writerows(map(printable, row) for row in result)
