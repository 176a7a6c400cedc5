"""Whether a row is a header, judged by the rows below it."""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass

from hmlc_cli.formats.headings import CLASS_WORD, LEVEL_WORD, SURE_ID, names_id, words
from hmlc_cli.formats.numbers import Numbers, is_integer
from hmlc_cli.hierarchy.matching import fold, repeats
from hmlc_cli.reading.options import Role

_ROWS_JUDGED = 40
_CODED = re.compile(r"\d|\.[a-z]{3,4}$", re.IGNORECASE)  # a digit or a file's extension: ids have them
_PACKED = re.compile(r"[\[{].*[\]}]$|.+[:= (]-?\d*\.\d+\)?$|.*\D:1( |$)")  # a list, or classes with scores
_PADDED = re.compile(r"0\d+")  # no program writes the number 7 as 007


@dataclass(frozen=True)
class Evidence:
    """What a row is judged by, beside the rows below it. `known` holds folded class names."""

    role: Role
    values: Numbers
    known: Set[str]
    flagged: Set[str]  # the names that flags give to columns


def is_header(first: list[str], below: list[list[str]], by: Evidence) -> bool | None:
    """The verdict of the strongest evidence, or None if there is none, or some for each side."""
    is_headed = any(_is_usual_heading(name) for name in first if fold(name) not in by.known)
    if not below:
        return is_headed and not any(map(_CODED.search, first))
    unmet = set(first).difference(*below)
    if any(fold(name) not in by.known and name.strip("-0123456789") for name in unmet & by.flagged):
        return True
    under = [[cells[c] for cells in below[:_ROWS_JUDGED] if c < len(cells)] for c in range(len(first))]
    is_stacked = first[1:] == ["", "0"] and all(under[1])  # pandas's stack()
    if (not first[0] and all(under[0]) and all(first[1:])) or heads_a_list(first) or is_stacked:
        return True
    if any(
        _PACKED.match(top) and any(map(_PACKED.match, cells)) for top, cells in zip(first, under, strict=True)
    ):
        return False
    numeric = _numeric_columns(under, by)
    are_whole = 0 in numeric and all(map(is_integer, [first[0], *filter(None, under[0])]))
    are_numbered = are_whole and not all(map(by.values.is_code, under[0]))
    alike = are_alike(first[0], below[0][0]) or (are_numbered and not all(map(by.values.holds, first)))
    if (recurs := _recurs(first, below, numeric, by)) and alike:
        return False
    worded = [c for c in numeric if _is_word(first[c], under[c], by) and (c or not recurs)]
    if any(fold(first[c]) in by.known or (c and is_headed) for c in worded):
        has_score = re.fullmatch(r"0\.\d+", first[-1]) and first[-1] not in by.known
        return None if has_score or (alike and len(worded) == 1) else True
    if any(worded) or (worded and len(first) == 1):  # a word in the first column may be an odd id
        is_slip = len(worded) == 1 and (alike or recurs)
        return 2 * len(worded) + (0 in numeric) > len(numeric) and not is_slip
    if any(numeric) or len(numeric) == len(first):
        top, columns = (
            [first[c] for c in numeric if c not in worded],
            [under[c] for c in numeric if c not in worded],
        )
        if (is_headed or worded) and not (alike or recurs):
            return None if _could_be_values(top, columns, is_headed, by) else True
        return _numbers_name_classes(top, columns, by)
    if alike or recurs:
        return None if is_headed and not alike else False
    return _heads_text(first, below, is_headed)


def heads_ids(cell: str) -> bool:
    return bool(SURE_ID.fullmatch(words(cell))) and not _CODED.search(cell)


def heads_a_list(cells: list[str]) -> bool:
    """As ``id, labels`` does."""
    return heads_ids(cells[0]) and any(
        CLASS_WORD.fullmatch(words(c)) and not _PACKED.match(c) for c in cells[1:2]
    )


def are_alike(*cells: str) -> bool:
    """Whether two cells are like two ids: files of one type, or names that differ only in a counter."""
    ours, theirs = (re.sub(r"\d+|(?<=[_/-]).$", "0", re.sub(r".*(?=\.[A-Za-z]{3,4}$)", "", c)) for c in cells)
    return ours == theirs and bool(_CODED.search(ours) and re.search(r"[^\d.,%+-]", ours))


def _is_usual_heading(name: str) -> bool:
    if LEVEL_WORD.fullmatch(words(name)) or CLASS_WORD.fullmatch(words(name)):
        return not _CODED.search(name) or len(name) > 4
    return bool(words(name)) and not _CODED.search(name) and name.lower() != "no" and names_id(name)


def _numeric_columns(under: list[list[str]], by: Evidence) -> list[int]:
    """Not those of known codes such as 007, nor the odd one in a ragged list."""
    numeric = [c for c, cells in enumerate(under) if any(cells) and by.values.mostly(cells)]
    if len(set(map(len, under))) > 1 and 2 * len(numeric) <= len(under):
        return [0] * (0 in numeric)
    return [c for c in numeric if not (by.known >= set(under[c]) and any(map(_PADDED.fullmatch, under[c])))]


def _is_word(cell: str, under: list[str], by: Evidence) -> bool:
    return not by.values.holds(cell) or (bool(_PADDED.fullmatch(cell)) and not all(map(is_integer, under)))


def _names(cells: list[str]) -> list[str]:
    return [fold(name) for cell in cells for name in {cell, *re.split("[;|,]", cell)} if name]


def _recurs(first: list[str], below: list[list[str]], numeric: list[int], by: Evidence) -> bool:
    """Whether some text of the first row comes again below it, or is a known class."""
    texts = {*range(len(first))}.difference(c for c in numeric if by.values.holds(first[c]))
    ours = set(_names([first[c] for c in texts if c or len(first) == 1]))
    is_met = bool(ours) and any(ours.intersection(_names(cells[:100])) for cells in below)
    return is_met or bool(ours & by.known) or any(cells[0] == first[0] != "" for cells in below)


def _heads_text(first: list[str], below: list[list[str]], is_headed: bool) -> bool | None:
    """For a row of text above text, none of which comes again."""
    ids, has_list = [cells[0] for cells in below], bool(re.search("[;|]", "".join(first)))
    is_coded, are_coded = any(map(_CODED.search, first)), all(map(_CODED.search, ids[:_ROWS_JUDGED]))
    are_letters = len(first) > 1 and all(len(cell) == 1 for cell in [first[0], *ids])
    numbered = re.fullmatch(r"([^\W\d]\D*)(\d)\n\1(\d)", "\n".join([*filter(None, first)][-2:]))
    if numbered and int(numbered[3]) == int(numbered[2]) + 1:
        return True  # text, l1, l2
    if is_headed:
        return None if are_letters or has_list or (are_coded and _CODED.search(first[0])) else True
    if are_letters or has_list or is_coded or not all(first):
        return False
    if len(first) > 1:  # "protein, function" above "P1, binding"
        return are_coded or (None if len(first) in (2, len(below[0])) else False)
    uses = Counter(fold(name) for cells in below for cell in cells for name in re.split("[;|,]", cell))
    return None if min(uses.values()) > 1 and len(below[0]) == 1 else False  # the only name that is used once


def _could_be_values(top: list[str], under: list[list[str]], is_headed: bool, by: Evidence) -> bool:
    """Whether the numbers beside a heading such as ``id`` would fit among those below them."""
    rest = {cell for cells in under[-9:] for cell in cells}
    if top == list(map(str, range(len(top)))) and len(top) > 1:  # as pandas names columns
        return len(top) == 2 and rest <= set(top) and not is_headed
    are_labels = all(by.values.is_code(cell) and (cell in rest or not cell.isalpha()) for cell in top)
    are_scores = all(re.fullmatch(r"-?0[.,]\d+|[01]|.*e-\d+", cell) for cell in top)
    return are_labels or bool(repeats(top)) or (are_scores and not by.known >= set(top))


def _numbers_name_classes(top: list[str], under: list[list[str]], by: Evidence) -> bool:
    """Whether distinct numbers stand above cells of another kind, as codes or pandas's default header do."""
    rest = {cell for cells in under[1:] for cell in cells}
    if len(top) < 2 or repeats(top):
        return False
    are_codes, strange = all(map(by.values.is_code, rest)), sum(not by.values.is_code(cell) for cell in top)
    if by.role != "features" and by.known >= set(map(fold, top)) and strange:
        return are_codes or (not any(map(is_integer, rest - {"0", "1"})) and not by.known >= rest)
    if by.role == "labels":  # class codes, such as 111 or 1.2; a single one may be a slip
        return are_codes and (strange > 1 or top in (["0", "1", "2"], ["1", "2"]))
    if not all(map(is_integer, top)):
        return False
    counts_up = int(top[0]) <= 1 and list(map(int, top)) == list(range(int(top[0]), int(top[0]) + len(top)))
    fractions = not any(map(is_integer, rest)) or (len(top) > 2 and not all(map(is_integer, rest)))
    if by.role == "scores":
        return fractions or (len(top) > 2 and counts_up and are_codes)
    return fractions and counts_up
