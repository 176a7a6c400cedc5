"""Ontology annotations, which a qualifier may negate: GAF, GPAD, and tables cut from them."""

import csv
import datetime
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.reading.headings import words
from hmlc_cli.reading.opening import Source, open_text
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import Stated, Table, strings

log = logging.getLogger(__name__)


class _Annotation(NamedTuple):
    """The cells of a line that matter. One that the file has no column for is empty."""

    subject: str
    qualifier: str
    term: str
    evidence: str = ""
    date: str = ""
    database: str = ""
    symbol: str = ""
    taxon: str = ""


_Columns = dict[str, int]  # where a line has each field of `_Annotation`, from 0

_GAF = {
    "database": 0,
    "subject": 1,
    "symbol": 2,
    "qualifier": 3,
    "term": 4,
    "evidence": 6,
    "taxon": 12,
    "date": 13,
}
_GPAD_1 = {"database": 0, "subject": 1, "qualifier": 2, "term": 3, "evidence": 5, "date": 8}
_GPAD_2 = {"subject": 0, "qualifier": 1, "term": 3, "evidence": 5, "date": 8}
_HEADINGS = {
    "subject": ("db object id", "gene product id", "geneid", "gene id", "database id", "protein id"),
    "qualifier": ("qualifier",),
    "term": ("go id", "go term", "hpo id", "term id", "term", "go"),
    "evidence": ("go evidence code", "evidence code", "evidence"),
    "date": ("date", "biocuration"),
    "symbol": ("db object symbol", "gene symbol", "symbol"),
    "taxon": ("taxon id", "taxon", "tax id"),
}
_EXPERIMENTAL = ("EXP", "IDA", "IPI", "IMP", "IGI", "IEP", "HTP", "HDA", "HMP", "HGI", "HEP")
_OTHER_CODES = ("IBA", "IBD", "IKR", "IRD", "ISS", "ISO", "ISA", "ISM", "IGC", "RCA", "TAS", "NAS", "IC")
_GO_CODES = frozenset([*_EXPERIMENTAL, *_OTHER_CODES, "ND", "IEA"])
_VERSION = re.compile(r'^"?!\s*(gaf|gpa|gpad)-version:\s*(\d)', re.IGNORECASE | re.MULTILINE)
_TERM = re.compile(r"[A-Za-z][\w.]*:\w+")
_DATE = re.compile(r"(?<!\d)(\d{4})-?(\d\d)-?(\d\d)(?!\d)")


def matches(source: Source, options: ReadOptions) -> bool:
    return _find_columns(source) is not None


def parse(source: Source, options: ReadOptions) -> Table:
    """Each pair of an annotated object and a term, with 1, or 0 for NOT, or null if the file says both."""
    verdicts: dict[tuple[str, str, str], int | None] = {}
    lines, codes, left_out, objects = [], Counter[str](), Counter[str](), set[tuple[str, str]]()
    until, (kept_codes, dropped_codes) = _last_day(options.until), _evidence_choice(options.evidence)
    for line, cells in _annotations(source, options):
        # A symbol names a gene only within a species, as an accession does within a database.
        by_symbol = options.gene_ids == "symbol" and cells.symbol
        owner = (
            (cells.taxon.partition("|")[0], cells.symbol) if by_symbol else (cells.database, cells.subject)
        )
        objects.add(owner)
        codes[code := cells.evidence.upper()] += 1
        if code in dropped_codes or (kept_codes and code not in kept_codes):
            left_out["--evidence"] += 1
        elif until and _first_day(cells.date, f"{source.name}, line {line}") > until:
            left_out["--until"] += 1
        else:
            verdict, key = (
                int("NOT" not in re.split(r"[|\s_,]+", cells.qualifier.upper())),
                (*owner, cells.term),
            )
            lines += [line] * (key not in verdicts)
            verdicts[key] = verdict if verdicts.get(key, verdict) == verdict else None
    _report(source.name, verdicts, codes, (kept_codes | dropped_codes), left_out, objects)
    homes = Counter(name for _, name in objects)
    columns = {
        "id": strings([f"{home}:{name}" if homes[name] > 1 else name for home, name, _ in verdicts]),
        "class": strings([term for *_, term in verdicts]),
        "label": pa.array(verdicts.values(), pa.int8()),
    }
    return Table(
        source.name,
        pa.table(columns),
        np.array(lines),
        title="ontology annotations",
        stated=Stated(id="id", classes="class", labels="label"),
        used=frozenset({"evidence", "gene_ids", "until"}),
    )


def _report(
    name: str, verdicts: dict, codes: Counter[str], chosen: set[str], left_out: Counter[str], objects: set
) -> None:
    if not codes:
        raise HmlcError(f"{name} has a header but no annotation; is it cut short?")
    if strange := sorted(chosen - _GO_CODES - codes.keys()):
        raise UsageError(f"--evidence: {strange[0]!r} is no evidence code; {name} has {listing(codes, 30)}")
    if not verdicts:
        raise HmlcError(f"{' with '.join(left_out)} leaves nothing of {name}, which has {listing(codes, 30)}")
    evidence = ", ".join(f"{code} {count:,}" for code, count in codes.most_common() if code)
    negated = counted(sum(verdict == 0 for verdict in verdicts.values()), "pair")
    log.info("%s: %s negated by NOT%s", name, negated, evidence and f"; see --evidence for {evidence}")
    if disputed := [
        f"{subject} {term}" for (_, subject, term), verdict in verdicts.items() if verdict is None
    ]:
        log.info("%s both asserts and denies (NOT) these, which are unknown: %s", name, listing(disputed))
    if left_out:
        emptied = sorted(subject for _, subject in objects.difference(key[:2] for key in verdicts))
        rows = f", and with them {counted(len(emptied), 'row')}: {listing(emptied)}" if emptied else ""
        log.info(
            "%s: %s left out %s%s", name, " and ".join(left_out), counted(left_out.total(), "line"), rows
        )


def _evidence_choice(choice: str | None) -> tuple[set[str], set[str]]:
    """The codes to keep (if none, all) and to drop, for `EXP,IDA`, `experimental` or `-IEA`."""
    chosen = defaultdict[bool, set[str]](set)
    for item in (choice or "").upper().replace(",", " ").split():
        code = item.removeprefix("-")
        chosen[code == item].update({"EXPERIMENTAL": _EXPERIMENTAL, "ALL": ()}.get(code, (code,)))
    return chosen[True], chosen[False]


def _last_day(until: str | None) -> str:
    try:
        return f"{datetime.date.fromisoformat(str(until)):%Y%m%d}" if until else ""
    except ValueError:
        raise UsageError(f"--until takes a date such as 2020-12-31, not {until!r}") from None


def _first_day(cell: str, place: str) -> str:
    """As YYYYMMDD. The Human Phenotype Ontology lists a date for each curator."""
    if not (dates := _DATE.findall(cell)):
        raise HmlcError(f"{place} has no date, which --until needs; write one as YYYYMMDD")
    return "".join(min(dates))


def _annotations(source: Source, options: ReadOptions) -> Iterator[tuple[int, _Annotation]]:
    at, delimiter, header = _find_columns(source) or (_GAF, "\t", None)
    needs = {"evidence": options.evidence, "date": options.until, "symbol": options.gene_ids == "symbol"}
    for field, flag in zip(needs, ("--evidence", "--until", "--gene-ids symbol"), strict=True):
        if needs[field] and field not in at:
            raise UsageError(f"{flag}: {source.name} has no column for the {field}; drop the flag")
    width = 1 + max(at["subject"], at["term"], 0 if header else at["evidence"])
    columns = [at.get(field, -1) for field in _Annotation._fields]
    with open_text(source) as stream:
        for number, line in enumerate(stream, 1):
            if (
                line.lstrip('" ').startswith(("!", "#"))
                or line.strip() == header
                or not line.strip(" \t\n,;")
            ):
                continue
            cells = _split(line, delimiter)
            found = _Annotation(
                *(cells[c].strip().strip('"') if 0 <= c < len(cells) else "" for c in columns)
            )
            if (
                len(cells) < width
                or not found.subject
                or not (found.term if header else _TERM.fullmatch(found.term))
            ):
                raise HmlcError(
                    f"{source.name}, line {number}: expected an id in column {at['subject'] + 1}, a term in "
                    f"column {at['term'] + 1}, and {width} or more columns; correct or remove the line"
                )
            yield number, found


def _find_columns(source: Source) -> tuple[_Columns, str, str | None] | None:
    """Also the delimiter and any header. The format is declared, or shown by the first line of cells."""
    if version := _VERSION.search(source.start):
        return _GAF if version[1].lower() == "gaf" else _GPAD_1 if version[2] == "1" else _GPAD_2, "\t", None
    for line in source.start.split("\n"):
        if "qualifier" in line[:2000].lower():
            delimiter = max("\t,;", key=line.count)
            if columns := _headed_columns(_split(line.removeprefix("#"), delimiter)):
                return columns, delimiter, line.strip()
        if line.strip(" \t,;") and not line.lstrip('"').startswith(("!", "#")):
            cells = line.split("\t")
            is_gaf = len(cells) > 12 and _TERM.fullmatch(cells[4]) and "taxon" in cells[12].lower()
            return (_GAF, "\t", None) if is_gaf else None
    return None


def _headed_columns(header: Sequence[str]) -> _Columns | None:
    """The columns of a table that heads one `qualifier` and another with the terms."""
    headings, columns = list(map(words, header)), {}
    for field, names in _HEADINGS.items():
        if found := [headings.index(name) for name in names if name in headings]:
            columns[field] = found[0]
    rest = [column for column in range(len(headings)) if column not in columns.values()]
    if "subject" not in columns and (len(rest) == 1 or "symbol" in columns):
        columns["subject"] = rest[0] if len(rest) == 1 else columns["symbol"]
    return columns if columns.keys() >= {"subject", "qualifier", "term"} else None


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == "\t":  # GAF has no quoting, and its free text holds stray quotation marks
        return line.split("\t")
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
