"""Findings and amendments as tables."""

import numpy as np

from hmlc_cli.curation.findings import KINDS, Findings
from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.matrices import UNKNOWN
from hmlc_cli.writing.content import Lines

LABELS = ["negative", "positive", "unknown"]
FLOAT = np.dtype(np.float32)
BLOCK_LINES = 1 << 16


def findings_table(data: DataFile, findings: Findings) -> Lines:
    rows, columns, (have_it, similar) = findings.rows, findings.columns, findings.similar()
    given = data.label_matrix().at(rows, columns) if data.has("labels") else np.full(len(rows), UNKNOWN)
    table: dict[str, tuple] = {
        "id": (data.ids, rows),
        "class": (data.classes, columns),
        "kind": (KINDS, findings.kinds),
        "probability": (FLOAT, findings.probabilities.round(6).astype(FLOAT)),
        "given": (LABELS, given % len(LABELS)),
        "similar": (FLOAT, np.ma.divide(have_it, similar).round(6).astype(FLOAT)),
    }
    if data.has("class_names"):
        table["class_name"] = data.class_names(), columns
    return _lines(table)


def amendments_table(data: DataFile) -> Lines:
    record = Amendments.of(data)
    table: dict[str, tuple] = {
        "id": (data.ids, record.rows),
        "class": (data.classes, record.columns),
        "was": (LABELS, record.was % len(LABELS)),
        "now": (LABELS, record.now % len(LABELS)),
        "cause": (["hierarchy", "answer"], record.answered.astype(np.intp)),
        "round": (record.round.dtype, record.round),
    }
    return _lines(table)


def _lines(table: dict[str, tuple]) -> Lines:
    """From each column's words or type, and its values."""
    kinds, values = zip(*table.values(), strict=True)
    starts = range(0, len(values[0]), BLOCK_LINES)
    blocks = ([column[start : start + BLOCK_LINES] for column in values] for start in starts)
    return Lines(dict(zip(table, kinds, strict=True)), blocks)
