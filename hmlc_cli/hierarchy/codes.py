"""A hierarchy from codes whose prefixes are their ancestors: CORINE, ICD, FunCat and the like."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy

_ICD10 = re.compile(r"[A-Z]\d[\dA-Z](\.?[\dA-Z]{1,4})?")
_ICD9 = re.compile(r"(\d{3}|V\d\d)(\.\d\d?)?|E\d{3}(\.\d)?")
_ICD_BLOCK = re.compile(r"([A-Z\d]\d[\dA-Z])-([A-Z\d]\d[\dA-Z])")
_LAST_SEGMENT = re.compile(r"(.+)[./_:-]")


class Entry(NamedTuple):
    """One row of a code list."""

    line: int
    code: str
    name: str | None = None
    description: str | None = None


def from_codes(entries: Sequence[Entry], source_name: str) -> Hierarchy:
    """Put each code under its next shorter prefix, adding the prefixes that the list leaves out.

    A class is named by its name, or else by its code. Of classes that share a name, a sole leaf keeps it,
    since data sets label leaves; the others have their code added, as in `Pastures (23)`.
    """
    by_code: dict[str, Entry] = {}
    for entry in entries:
        code = entry.code.replace("\N{EN DASH}", "-").rstrip("./") or entry.code
        first = by_code.setdefault(code, entry)
        if first.name != entry.name:
            raise HmlcError(
                f"{source_name}, line {entry.line}: the code {code!r} is already {first.name!r}, on line "
                f"{first.line}; give each class its own code (a spreadsheet may have cut 1.10 to 1.1)"
            )
    parent_of = _choose_scheme(by_code)
    parents: dict[str, str | None] = {}
    for listed in by_code:
        chain: dict[str, str | None] = {}
        step: str | None = listed
        while step is not None and step not in parents:
            chain[step] = parent_of(step)
            step = chain[step]
        parents.update(reversed(chain.items()))

    plain = {code: (code in by_code and by_code[code].name) or code for code in parents}
    inner = set(parents.values())
    uses = Counter(plain.values())
    leaf_uses = Counter(name for code, name in plain.items() if code not in inner)
    names = {
        code: name if uses[name] == 1 or (code not in inner and leaf_uses[name] == 1) else f"{name} ({code})"
        for code, name in plain.items()
    }
    info = {
        name: ClassInfo(code=code, description=by_code[code].description if code in by_code else None)
        for code, name in names.items()
    }
    pairs = [(names[parent], names[code]) for code, parent in parents.items() if parent is not None]
    return Hierarchy.from_pairs(pairs, names.values(), info)


def _choose_scheme(codes: Collection[str]) -> Callable[[str], str | None]:
    """The function from a code to its parent's, for the scheme that all these codes follow."""
    single = [code for code in codes if not _ICD_BLOCK.fullmatch(code)]
    is_icd10 = all(map(_ICD10.fullmatch, single)) and not any(map(_is_atc, single))
    is_icd9 = all(map(_ICD9.fullmatch, single)) and any("." in code for code in single)
    if is_icd10 or is_icd9:
        return _icd_scheme(codes, is_icd10)
    if any(map(_LAST_SEGMENT.match, codes)):  # whole segments: 1.10 is not under 1.1
        return lambda code: found[1] if (found := _LAST_SEGMENT.match(code)) else None
    # Without separators, the levels are the lengths in use. A list of leaves has a level a character.
    lengths = sorted({len(code) for code in codes})
    if not any(code[:length] in codes for code in codes for length in lengths if length < len(code)):
        lengths = list(range(1, lengths[-1] + 1))
    shorter = dict(zip(lengths[1:], lengths, strict=False))
    return lambda code: code[: shorter[len(code)]] if len(code) in shorter else None


def _is_atc(code: str) -> bool:
    """Drug codes such as A10BA02 pass for ICD-10, but their last level takes two digits."""
    return bool(re.fullmatch(r"[A-Z]\d\d[A-Z]{2}\d\d", code))


def _icd_scheme(codes: Collection[str], is_icd10: bool) -> Callable[[str], str | None]:
    """H35.31 is under H35.3, under H35, under the narrowest listed block that spans it, such as H30-H36."""
    blocks = [found.groups() for code in codes if (found := _ICD_BLOCK.fullmatch(code))]
    blocks.sort(key=lambda block: block[1])
    blocks.sort(key=lambda block: block[0], reverse=True)

    def parent_of(code: str) -> str | None:
        block = _ICD_BLOCK.fullmatch(code)
        if not block and ("." in code or (is_icd10 and len(code) > 3)):
            return code[:-1].rstrip(".")
        first, last = block.groups() if block else (code, code)
        spans = (f"{low}-{high}" for low, high in blocks if low <= first and last <= high)
        return next((span for span in spans if span != code), None)

    return parent_of
