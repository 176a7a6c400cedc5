"""Ontology annotations, which a qualifier may negate: GAF, GPAD, and tables cut from them."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.formats.listed import Listed, to_matrix
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.text import open_text
from hmlc_cli.formats.vocabulary import Vocabulary
from hmlc_cli.hierarchy.spelling import words
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)

_EXPERIMENTAL = ("EXP", "IDA", "IPI", "IMP", "IGI", "IEP", "HTP", "HDA", "HMP", "HGI", "HEP")
_OTHER_CODES = ("IBA", "IBD", "IKR", "IRD", "ISS", "ISO", "ISA", "ISM", "IGC", "RCA", "TAS", "NAS", "IC")
_GO_CODES = frozenset([*_EXPERIMENTAL, *_OTHER_CODES, "ND", "IEA"])
_VERSION = re.compile(r'"?!\s*(gaf|gpa|gpad)-version:\s*(\d)', re.IGNORECASE)
_TERM = re.compile(r"[A-Za-z][\w.]*:\w+")
_ID_HEADINGS = ("db object id", "gene product id", "geneid", "gene id", "database id", "protein id")
_TERM_HEADINGS = ("go id", "go term", "hpo id", "term id", "term", "go")
_EVIDENCE_HEADINGS = ("go evidence code", "evidence code", "evidence")


@dataclass(frozen=True)
class _Columns:
    """Where a line has what, from 0, and the fewest cells that a whole line has."""

    subject: int
    qualifier: int
    term: int
    evidence: int | None
    width: int
    database: int | None = None
    delimiter: str = "\t"
    header: str | None = None


_GAF = _Columns(subject=1, qualifier=3, term=4, evidence=6, width=9, database=0)
_GPAD = {
    "1": _Columns(subject=1, qualifier=2, term=3, evidence=5, width=6, database=0),
    "2": _Columns(subject=0, qualifier=1, term=3, evidence=5, width=6),
}


def is_gaf(lines: Sequence[str]) -> bool:
    """Whether a file that starts with these lines declares the format, or has its columns."""
    return _find_columns(lines) is not None


def read_gaf(source: Source, role: Role, options: ReadOptions) -> NamedMatrix:
    """A row for each annotated object and a class for each term. NOT is a negative."""
    if role == "features":
        raise HmlcError(f"{source.name} holds ontology annotations, not features; give it as --labels")
    cells, codes = _annotations(source, options.evidence)
    objects, terms = Vocabulary(), Vocabulary()
    rows = objects.encode(subject for subject, _, _ in cells)
    columns = terms.encode(term for _, term, _ in cells)
    negated = np.array([is_negated for _, _, is_negated in cells], dtype=bool)
    listed = Listed(
        (len(objects), len(terms)), rows, columns, np.where(negated, NEGATIVE, POSITIVE).astype(np.int8)
    )
    disputed = listed.without_repeats()[1]
    if len(disputed):
        pairs = rows.astype(np.int64) * len(terms) + columns
        listed.values[np.isin(pairs, pairs[disputed])] = UNKNOWN
        log.warning(
            "%s both asserts and denies (NOT) %s, left unknown: %s",
            *(source.name, counted(len(disputed), "pair")),
            listing(" ".join(cells[pair][:2]) for pair in disputed),
        )
    evidence = ", ".join(f"{code} {count:,}" for code, count in codes.most_common() if code)
    log.info(
        "%s: %s, of which %s negated by NOT%s",
        *(source.name, counted(len(cells), "distinct annotation"), f"{negated.sum():,}"),
        f"; lines by evidence (see --evidence): {evidence}" if evidence else "",
    )
    if role == "scores":
        listed = replace(listed, values=np.where(listed.values == POSITIVE, 1.0, np.nan))
    return to_matrix(listed.without_repeats()[0], source.name, objects.words, terms.words, role, options)


def _annotations(source: Source, choice: str | None) -> tuple[list[tuple[str, str, bool]], Counter[str]]:
    """Each distinct (object, term, is it negated) of the chosen evidence, and the lines by evidence code."""
    lines = Counter(_read_lines(source))
    if not lines:
        raise HmlcError(f"{source.name} has a header but no annotation; is it cut short?")
    present = {line[-1] for line in lines}
    chosen = present if choice is None else _chosen_codes(choice, present, source.name)
    homes = Counter(subject for _, subject in {line[:2] for line in lines})
    if shared := sorted(subject for subject, count in homes.items() if count > 1):
        log.warning("%s: several databases use %s, so those ids are DB:ID", source.name, listing(shared))
    cells: dict[tuple[str, str, bool], None] = {}
    codes: Counter[str] = Counter()
    subjects = set()
    for (database, subject, term, is_negated, code), count in lines.items():
        subjects.add(subject := f"{database}:{subject}" if homes[subject] > 1 else subject)
        if code in chosen:
            cells[subject, term, is_negated] = None
            codes[code] += count
    if left_out := lines.total() - codes.total():
        emptied = sorted(subjects.difference(subject for subject, _, _ in cells))
        log.info(
            "%s: --evidence left out %s%s",
            *(source.name, counted(left_out, "line")),
            f", and with them {counted(len(emptied), 'row')}: {listing(emptied)}" if emptied else "",
        )
    return list(cells), codes


def _chosen_codes(choice: str, present: set[str], name: str) -> set[str]:
    """`EXP,IDA` keeps those codes, and `-IEA` all but that one."""
    if present == {""}:
        raise UsageError(f"--evidence: {name} has no column of evidence codes; drop the flag")
    kept: set[str] = set()
    dropped: set[str] = set()
    for item in choice.upper().replace(",", " ").split():
        code = item.removeprefix("-")
        if code not in {"EXPERIMENTAL", "ALL", *_GO_CODES, *present}:
            raise UsageError(
                f"--evidence: {code!r} is no evidence code; {name} has {listing(sorted(present), 30)}"
            )
        group = {"EXPERIMENTAL": _EXPERIMENTAL, "ALL": tuple(present)}.get(code, (code,))
        (kept if code == item else dropped).update(group)
    if not (chosen := ((kept or present) - dropped) & present):
        raise HmlcError(
            f"--evidence {choice} leaves nothing of {name}, which has {listing(sorted(present), 30)}"
        )
    return chosen


def _read_lines(source: Source) -> Iterator[tuple[str, str, str, bool, str]]:
    """Each line's database, object, term, whether it is negated, and its evidence code."""
    with open_text(source) as stream:
        lines = ((number, line) for number, line in enumerate(stream, 1) if line.strip(" \t\n,;"))
        head = list(islice(lines, 200))
        at = _find_columns([line.strip() for _, line in head]) or _GAF
        for number, line in chain(head, lines):
            if line.lstrip('" ').startswith("!") or line.startswith("#") or line.strip() == at.header:
                continue
            # GAF has no quoting, and its free text holds stray quotation marks.
            cells = line.split("\t") if at.delimiter == "\t" else _split(line, at.delimiter)
            database, subject, qualifier, term, code = (
                cells[column].strip().strip('"') if column is not None and column < len(cells) else ""
                for column in (at.database, at.subject, at.qualifier, at.term, at.evidence)
            )
            if len(cells) < at.width or not subject or not (term if at.header else _TERM.fullmatch(term)):
                raise HmlcError(
                    f"{source.name}, line {number}: expected {at.width} or more columns, with an id in "
                    f"column {at.subject + 1} and a term in column {at.term + 1}; correct or remove the line"
                )
            yield database, subject, term, "NOT" in re.split(r"[|\s_,]+", qualifier.upper()), code.upper()


def _find_columns(lines: Sequence[str]) -> _Columns | None:
    for line in lines:
        if version := _VERSION.match(line):
            return _GAF if version[1].lower() == "gaf" else _GPAD.get(version[2], _GPAD["2"])
        if not line.lstrip('"').startswith("!"):
            cells = line.split("\t")
            if (
                len(cells) >= 13
                and _TERM.fullmatch(cells[4])
                and cells[12].startswith(("taxon", "NCBITaxon"))
            ):
                return _GAF
            if (headed := _headed_columns(line)) or not line.startswith("#"):
                return headed
    return (
        _GAF if len(lines) >= 10 and all(line.startswith("!") for line in lines) else None
    )  # a long preamble


def _headed_columns(line: str) -> _Columns | None:
    """The columns of a table that heads one `qualifier` and another with the terms."""
    if "qualifier" not in line[:2000].lower():
        return None
    delimiter = max("\t,;", key=line.count)
    headings = [words(cell) for cell in _split(line.removeprefix("#"), delimiter)]
    subject, qualifier, term, evidence = (
        next((headings.index(name) for name in names if name in headings), None)
        for names in (_ID_HEADINGS, ("qualifier",), _TERM_HEADINGS, _EVIDENCE_HEADINGS)
    )
    rest = [column for column in range(len(headings)) if column not in (qualifier, term, evidence)]
    subject = rest[0] if len(rest) == 1 else subject
    if subject is None or qualifier is None or term is None:
        return None
    return _Columns(subject, qualifier, term, evidence, max(subject, term) + 1, None, delimiter, line)


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
