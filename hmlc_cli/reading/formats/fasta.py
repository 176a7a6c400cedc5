"""FASTA: a line ``>id description`` above the lines of each sequence."""

import re

import numpy as np
import pyarrow as pa

from hmlc_cli.reading.opening import Source, open_text
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import Stated, Table, strings

_HEADING = re.compile(r">\s*(?:(?:sp|tr)\|([^|\s]+)\|\S*|(\S*))\s*(.*)")  # UniProt's is >sp|ACCESSION|NAME


def matches(source: Source, options: ReadOptions) -> bool:
    return bool(re.match(r">.*\n[A-Za-z*\- ]+$", "\n".join(source.first_lines[:2])))


def parse(source: Source, options: ReadOptions) -> Table:
    lines, headings, sequences = [], [], list[list[str]]()
    with open_text(source) as stream:
        for number, line in enumerate(stream, 1):
            if heading := _HEADING.match(line.strip()):
                lines.append(number)
                headings.append(heading)
                sequences.append([])
            elif sequences and not line.startswith((";", "#")):
                sequences[-1] += line.split()
    columns = {
        "id": strings([heading[1] or heading[2] for heading in headings]),
        "sequence": strings(["".join(parts) for parts in sequences]),
        "description": strings([heading[3] for heading in headings]),
    }
    stated = Stated(id="id", text="sequence", ignored=("description",))
    return Table(source.name, pa.table(columns), np.array(lines), title="FASTA", stated=stated)
