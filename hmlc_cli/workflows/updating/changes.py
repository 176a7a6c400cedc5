"""What an update did, line by line."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hmlc_cli.files import StrPath, atomic_output
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.writing.delimited import cell

HEADER = ("change", "id", "class", "class_name", "detail")


class Change(NamedTuple):
    """Of a class if it has no `row`, of a row if it has no class, and else of a label."""

    kind: str
    row: str = ""
    name: str = ""  # the class, as the file spelled it where it had it before
    title: str = ""
    detail: str = ""


def of_cells(
    kind: str, ids: Sequence[str], classes: Hierarchy, cells: tuple[Iterable[int], ...], detail: str = ""
) -> list[Change]:
    """A line for each of the cells, which are rows and columns."""
    return [
        Change(kind, ids[row], classes.names[column], classes.titles[column], detail)
        for row, column in sorted(zip(*cells, strict=True))
    ]


def of_classes(kind: str, classes: Hierarchy, nodes: Iterable[int]) -> list[Change]:
    return [Change(kind, "", classes.names[node], classes.titles[node]) for node in nodes]


def called(hierarchy: Hierarchy, node: int) -> str:
    name, title = hierarchy.names[node], hierarchy.titles[node]
    return name if title == name else f"{name} ({title})"


def summary(changes: Sequence[Change]) -> str:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for change in changes:
        counts["classes" if not change.row else "labels" if change.name else "rows"][change.kind] += 1
    lines = (
        f"{what}: " + ", ".join(f"{kind} ({count:,})" for kind, count in kinds.items())
        for what, kinds in counts.items()
    )
    return "; ".join(lines) or "nothing changed"


def write_changes(changes: Sequence[Change], path: StrPath) -> None:
    cells = {text: cell(text) for text in {*HEADER, *(text for line in changes for text in line)}}
    with atomic_output(path) as file:
        for line in (HEADER, *changes):
            file.write(("\t".join(map(cells.__getitem__, line)) + "\n").encode())
