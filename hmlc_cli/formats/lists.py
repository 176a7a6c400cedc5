"""The evidence for what a column's cells hold: vectors, class:score pairs, or names and their separator."""

import logging
import re
from collections import Counter
from collections.abc import Sequence, Set

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats.cells import BRACKETED, GAP, QUOTED, URI, choices, literal, scored, vector
from hmlc_cli.formats.numbers import Numbers, is_integer
from hmlc_cli.hierarchy.matching import fold, repeats
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)


def holds_vectors(cells: Sequence[str], role: Role, known: Set[str]) -> bool:
    """Whether cells have a number for each class. A list of class numbers has no repeat and no fraction."""
    rows, values = [vector(cell) for cell in cells if cell not in ("", "?", "NA", "[]")], Numbers()
    items = {item for row in rows for item in row}
    if max(map(len, rows), default=0) < 2 or not all(map(values.holds, items)):
        return False
    is_even = len(set(map(len, rows))) == 1
    if all(map(str.isdigit, cells)):  # 100 and 101 may be codes, but then hardly beside 010
        return is_even and items <= {"0", "1"} and known.isdisjoint(cells) and min(cells)[0] == "0"
    if all(map(values.is_code, items)):
        return is_even or any(map(repeats, rows))
    fractions = {item for item in items if not is_integer(item)}
    in_range = role != "labels" or all(abs(values[item]) <= 1 for item in fractions)
    return bool(fractions) and known.isdisjoint(fractions) and in_range and (is_even or role == "scores")


def holds_pairs(cells: Sequence[str], role: Role, known: Set[str]) -> bool:
    """Whether most cells pair classes with values, where GO:0005 or "type 2" is only a name."""
    given = [cell for cell in cells if cell not in ("", "?", "NA")]
    rows = [row for cell in given if fold(cell) not in known and (row := scored(cell))]
    if 2 * len(rows) <= len(given):
        return False
    names, numbers = ({pair[side] for row in rows for pair in row} for side in (0, 1))
    are_names = any(re.match(r"0\d", item) for item in numbers) or any(repeats(n for n, _ in r) for r in rows)
    if role == "scores" and not all(map(is_integer, numbers)):
        return not known >= numbers and not any(fold(":".join(pair)) in known for pair in rows[0])
    if all(map(is_integer, names)) and not re.search("[:=]", given[0]):  # 16 0 lists two classes
        return False
    if role == "scores" and not are_names and 2 * len(known & {*map(fold, names)}) >= len(names):
        return True
    linked = all(re.search("[:=]", cell) for cell in given) or max(map(len, rows)) > 1
    return linked and not are_names and len(names) > 1 and all(abs(Numbers()[n]) <= 1 for n in numbers)


def split_labels(cells: list[str], source: str, options: ReadOptions, one_each: bool) -> list[list[str]]:
    """The labels in each of a column's distinct cells.

    `one_each` is evidence, such as ids that repeat, that a space or a comma is part of a name.
    """
    known = {*map(fold, options.classes or ()), *map(fold, options.known_classes)}
    given = [cell for cell in cells if cell not in ("", "?", "NA")]
    whole: dict[str, list[str]] = {}
    options.heeded.add("separator")
    if options.separator != "none":
        bracketed = all(BRACKETED.fullmatch(cell) or cell == "character(0)" for cell in given)
        for cell in given:
            is_list = bracketed or QUOTED.search(cell) or cell in ("character(0)", "[]")
            if is_list and (items := literal(cell)) is not None:
                whole[cell] = choices(items, source)
            elif is_list and cell[0] == "'" and not re.sub(GAP, "", QUOTED.sub("", cell)):
                whole[cell] = literal(f"[{cell}]")
            elif "://" in cell and not re.sub(GAP, "", URI.sub("", cell)):
                whole[cell] = [found[0] for found in URI.finditer(cell)]
    plain = [cell for cell in given if cell not in whole and fold(cell) not in known]
    if options.separator is None and (
        broken := [cell for cell in plain if re.match(r"""[\[{]+["']|\[[^\]]*$""", cell)]
    ):
        raise HmlcError(
            f"{source}: {broken[0][:40]!r} is part of a list; put the whole cell in double quotes, "
            "or pass --separator none if it is a class"
        )
    separator = options.separator or _find_separator(plain, source, known, one_each or bool(whole))
    for cell in plain if separator != "none" else ():
        whole[cell] = list(
            filter(None, map(str.strip, cell.split(None if separator == "space" else separator)))
        )
    lists = [whole.get(cell, [cell] if cell else []) for cell in cells]
    if options.separator is None:
        notice_joins({name for cell in plain for name in whole.get(cell, [cell])}, source, known, separator)
    return lists


def _find_separator(cells: list[str], source: str, known: Set[str], one_each: bool) -> str:
    """The mark that is always a separator, or whose parts are known classes; and a comma on less evidence."""
    everything = "".join(cells)
    if sure := next((mark for mark in "|;@\n\t" if mark in everything), None):
        return sure
    marks = Counter(
        mark.strip(" ") or " " for cell in cells[:1000] for mark in re.findall(r"(?<=\w)[\W_]+(?=\w)", cell)
    )
    for mark in dict.fromkeys([",", *(mark for mark, _ in marks.most_common(5)), " "]):
        if not (holding := [cell for cell in cells if mark in cell]):
            continue
        parts = Counter(fold(part) for cell in cells for part in set(cell.split(mark)) if part.strip())
        separator, recur = "space" if mark == " " else mark, max(parts.values(), default=0) > 1
        numbered = all(map(is_integer, parts))
        if (numbered and mark in ", ") or (known >= set(parts) and not numbered):
            return separator
        if mark == "," and not one_each and (known or recur):
            return separator
        joins_known = any(known >= set(map(fold, cell.split(mark))) for cell in holding)
        if mark == " " and all(re.search(r" ([^\w\s]+|and) ", cell) for cell in holding):  # that joins them
            break
        stand_alone = set(parts) <= set(map(fold, cells)) and not known
        if mark in ", " and (stand_alone if one_each else joins_known if known else recur or mark == ","):
            if mark == " ":  # a rarer mark is the likelier
                notice_joins(set(cells), source, known, "none")
            raise _one_or_several(holding, source, separator)
    return "none"


def notice_joins(names: Set[str], source: str, known: Set[str], separator: str | None) -> None:
    """Any other punctuation may join labels too: surely so if the parts are classes or swap places.

    `separator` is the one in use, or None for the items of true lists, which are doubted less.
    """
    names = {name for name in names if "://" not in name and fold(name) not in known}
    classes = {*known, *map(fold, names)}
    marks = Counter(
        mark
        for name in names
        for mark in set(re.findall(r"(?<=[\w)])(?: (?!and ))?([^\w\s()]+|_| and ) ?(?=\w)", name))
    )
    for mark, count in marks.most_common(3):
        split = {name: [fold(part) for part in name.split(mark)] for name in sorted(names) if mark in name}
        firsts, in_names = (
            {parts[0] for parts in split.values()},
            mark in ("-", "_", ".", ":", "'", "\u2019", " and "),
        )
        if firsts == {""} or (mark == "." and all(map(is_integer, firsts))):  # codes such as /m/01 and 1.2
            continue
        others = classes if in_names else classes | firsts
        joined = [
            name
            for name, parts in split.items()
            if parts[-1] in others and (not in_names or parts[0] in others)
        ]
        is_likely = 2 * len(joined) >= count and len(joined) > in_names  # "sea_lion" may be a coincidence
        if separator == "none" and is_likely and not all(map(is_integer, firsts)):
            raise _one_or_several(joined, source, mark)
        is_common = separator and not in_names and not known and 4 * count >= len(names)
        if (joined and 2 * len(joined) >= count) or is_common:
            remedy = (
                "pass it as --separator" if separator in ("none", None) else f"write {separator!r} for it"
            )
            message = "%s: %s read as one class each; if %r joins labels, %s"
            log.warning(message, source, listing(joined or split, 2), mark, remedy)


def _one_or_several(cells: list[str], source: str, separator: str) -> HmlcError:
    shown = separator if separator == "space" else repr(separator)
    return HmlcError(
        f"{source}: {listing(cells, 2)} could each be one class or several; "
        f"pass --separator {shown} or --separator none, or list the classes with --classes"
    )
