"""Findings and amendments as tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TextIO

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.writing.write import TextWriter

if TYPE_CHECKING:
    from hmlc_cli.curation.audit import Findings

LABELS = ["negative", "positive", "unknown"]
BLOCK_LINES = 1 << 16

Coded = tuple[Sequence[str], NDArray[np.integer]]  # some names, and each line's place among them
Columns = Mapping[str, Coded | NDArray]


def finding_columns(data: DataFile, findings: Findings) -> Columns:
    columns: dict[str, Coded | NDArray] = {
        "id": (data.ids, findings.rows),
        "class": (data.classes, findings.columns),
        "kind": (["missing", "wrong"], findings.wrong.astype(np.int8)),
        "probability": findings.probabilities,
        "given": (LABELS, findings.given()),
        "similar": findings.support(),
    }
    return columns | (
        {"class_name": (data.class_names(), findings.columns)} if data.has("class_names") else {}
    )


def amendment_columns(data: DataFile, record: Amendments) -> Columns:
    return {
        "id": (data.ids, record.rows),
        "class": (data.classes, record.columns),
        "was": (LABELS, record.was),
        "now": (LABELS, record.now),
        "cause": (["hierarchy", "answer"], record.answered.astype(np.int8)),
        "round": record.round,
    }


def write_columns(stream: TextIO, form: str, columns: Columns, escape: Callable[[str], str] | None) -> None:
    """As "tsv", "csv" or "jsonl". `escape` makes a name safe for a terminal."""
    writer = TextWriter(stream, form, escape)
    template = writer.delimiter.join(["%s"] * len(columns)) + "\n"
    if writer.is_json:
        template = "{" + ", ".join(f'"{key}": %s' for key in columns) + "}\n"
    else:
        stream.write(template % tuple(columns))
    coded = [column if isinstance(column, tuple) else (None, column) for column in columns.values()]
    spelled = [
        None if names is None else np.array(list(map(writer.name, names)), object) for names, _ in coded
    ]
    for start in range(0, len(coded[0][1]), BLOCK_LINES):
        blocks = [values[start : start + BLOCK_LINES] for _, values in coded]
        cells = [
            [f"{value:.6g}" if value == value else "null" * writer.is_json for value in block.tolist()]
            if names is None
            else names[block]
            for names, block in zip(spelled, blocks, strict=True)
        ]
        stream.write("".join(template % line for line in zip(*cells, strict=True)))
