"""Results for programs to read: JSON and TSV."""

import csv
import json
from collections.abc import Iterable
from typing import Any, TextIO

from hmlc_cli.commands.common.console import printable


def write_json(stream: TextIO, result: Any) -> None:
    """Indented for a terminal; elsewhere one line, so that a loop's results append to JSON Lines."""
    stream.write(json.dumps(result, indent=2 if stream.isatty() else None, allow_nan=False) + "\n")


def write_tsv(stream: TextIO, rows: Iterable[Iterable[str]]) -> None:
    """One line for each row, whatever its cells hold."""
    csv.writer(stream, delimiter="\t", lineterminator="\n").writerows(map(printable, row) for row in rows)
