"""Ontology annotations, which a qualifier may negate: GAF, GPAD, and tables cut from them."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.reading.formats.nested import column
from hmlc_cli.reading.headings import words
from hmlc_cli.reading.opening import Source, open_text
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import Stated, Table

log = logging.getLogger(__name__)

_Columns = dict[str, int]  # where a line has each field, from 0

_GAF = {"database": 0, "id": 1, "symbol": 2, "qualifier": 3, "term": 4, "code": 6, "taxon": 12, "date": 13}
_GPAD_1 = {"database": 0, "id": 1, "qualifier": 2, "term": 3, "code": 5, "date": 8}
_GPAD_2 = {"id": 0, "qualifier": 1, "term": 3, "code": 5, "date": 8}
_HEADINGS = {
    "id": "db object id|gene product id|(gene|database|protein) ?id|gene|protein|id",
    "symbol": "(db object |gene )?symbol",
    "qualifier": "qualifier",
    "term": "(go|hpo|term) id|go term|term|go",
    "code": "(go )?evidence code|evidence",
    "taxon": "tax(on)? id|taxon",
    "date": "date|biocuration",
}
_EXPERIMENTAL = ("EXP", "IDA", "IPI", "IMP", "IGI", "IEP", "HTP", "HDA", "HMP", "HGI", "HEP")
_OTHER_CODES = ("IBA", "IBD", "IKR", "IRD", "ISS", "ISO", "ISA", "ISM", "IGC", "RCA", "TAS", "NAS", "IC")
_VERSION = re.compile(r'^"?!\s*(gaf|gpa|gpad)-version:\s*(\d)', re.IGNORECASE | re.MULTILINE)
_DATE = re.compile(r"(?<!\d)(\d{4})-?(0\d|1[012])-?([0-3]\d)(?!\d)")


def matches(source: Source, options: ReadOptions) -> bool:
    return _find_columns(source) is not None


def parse(source: Source, options: ReadOptions) -> Table:
    """Each pair of an annotated object and a term, with 1, or 0 for NOT, or null if the file says both."""
    if options.until and not _DATE.fullmatch(options.until):
        raise UsageError(f"--until takes a date such as 2020-12-31, not {options.until!r}")
    until, (kept, dropped) = _DATE.findall(options.until or ""), _evidence_choice(options.evidence or "")
    # A symbol names a gene only within a species, as an accession does within a database.
    home, name = ("taxon", "symbol") if options.gene_ids == "symbol" else ("database", "id")
    verdicts: dict[tuple[str, str, str], int | None] = {}
    lines, codes, left_out = {}, Counter[str](), 0
    for line, cells in _annotations(source, options):
        codes[code := cells.get("code", "").upper()] += 1
        if until and not (dates := _DATE.findall(cells["date"])):  # HPO lists one for each curator
            raise HmlcError(f"{source.name}, line {line} has no date, which --until needs")
        if code in dropped or (kept and code not in kept) or (until and min(dates) > until[0]):
            left_out += 1
            continue
        pair = cells.get(home, "").partition("|")[0], cells[name] or cells["id"], cells["term"]
        verdict = int("NOT" not in re.split(r"[|\s_,]+", cells["qualifier"].upper()))
        verdicts[pair] = verdict if verdicts.get(pair, verdict) == verdict else None
        lines[pair] = line
    if strange := sorted((kept | dropped).difference(_EXPERIMENTAL, _OTHER_CODES, ("ND", "IEA"), codes)):
        raise UsageError(f"--evidence: {strange[0]!r} is no evidence code; the file has {listing(codes, 30)}")
    if not verdicts:
        raise HmlcError(
            f"{source.name} has no annotation" + " that --evidence and --until keep" * bool(codes)
        )
    counts = Counter(verdicts.values())
    log.info("%s: %s negated by NOT, %s also asserted and so unknown", source.name, counts[0], counts[None])
    if left_out:
        log.info("%s: left out %s by evidence or date", source.name, counted(left_out, "line"))
    homes = Counter(name for _, name in {pair[:2] for pair in verdicts})
    ids = [f"{home}:{name}" if homes[name] > 1 else name for home, name, _ in verdicts]
    columns: dict[str, list] = {"id": ids, "class": [p[2] for p in verdicts], "label": [*verdicts.values()]}
    table = pa.table({heading: column(cells, {}) for heading, cells in columns.items()})
    stated, used = Stated(id="id", classes="class", labels="label"), {"evidence", "gene_ids", "until"}
    return Table(source.name, table, np.array([*lines.values()]), "line", "annotations", stated, used=used)


def _evidence_choice(choice: str) -> tuple[set[str], set[str]]:
    """The codes to keep (if none, all) and to drop, for `EXP,IDA`, `experimental` or `-IEA`."""
    kept, dropped = set[str](), set[str]()
    for item in choice.upper().replace(",", " ").split():
        code = item.removeprefix("-")
        (kept if code == item else dropped).update(
            {"EXPERIMENTAL": _EXPERIMENTAL, "ALL": ()}.get(code, [code])
        )
    return kept, dropped


def _annotations(source: Source, options: ReadOptions) -> Iterator[tuple[int, dict[str, str]]]:
    """Each line's number and fields."""
    at, delimiter, header = _find_columns(source) or (_GAF, "\t", None)
    needs = {"code": options.evidence, "date": options.until, "symbol": options.gene_ids == "symbol"}
    if lacking := [field for field in needs if needs[field] and field not in at]:
        raise UsageError(f"{source.name} has no column for the {lacking[0]}; drop the flag that asks for it")
    padding = [""] * (max(at.values()) + 1)
    with open_text(source) as stream:
        for number, line in enumerate(stream, 1):
            if _is_remark(line) or line.strip() == header:
                continue
            cells = _split(line, delimiter) + padding
            fields = {field: cells[column].strip(' \n"') for field, column in at.items()}
            if not (fields["id"] and fields["term"] and (header or fields["code"])):
                raise HmlcError(f"{source.name}, line {number} lacks an id, a term or evidence; correct it")
            yield number, fields


def _find_columns(source: Source) -> tuple[_Columns, str, str | None] | None:
    """Also the delimiter and any header: by a declared version, a heading `qualifier`, or GAF's taxon."""
    if version := _VERSION.search(source.start):
        return _GAF if version[1].lower() == "gaf" else _GPAD_1 if version[2] == "1" else _GPAD_2, "\t", None
    for line in source.start.split("\n"):
        if "qualifier" in line[:2000].lower():
            headings = list(map(words, _split(line, delimiter := max("\t,;", key=line.count))))
            at = {}
            for field, pattern in _HEADINGS.items():
                if found := [place for place, text in enumerate(headings) if re.fullmatch(pattern, text)]:
                    at[field] = found[0]
            if at.keys() >= {"qualifier", "term"}:
                return {"id": at.get("symbol", 0)} | at, delimiter, line.strip()
        if not _is_remark(line):
            cells = line.split("\t")
            is_gaf = len(cells) > 12 and ":" in cells[4] and re.match("(NCBI)?[Tt]axon:", cells[12])
            return (_GAF, "\t", None) if is_gaf else None
    return None


def _is_remark(line: str) -> bool:
    return line.lstrip('" ').startswith(("!", "#")) or not line.strip(" \t\n,;")


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == "\t":  # GAF has no quoting, and its free text holds stray quotation marks
        return line.split("\t")
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
