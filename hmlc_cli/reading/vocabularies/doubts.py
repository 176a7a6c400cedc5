"""Signs that a file does not say what its author meant. Each stops the reading, unless --as-written."""

from collections import Counter
from collections.abc import Sequence

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import fold


def doubt(what: str, remedy: str) -> HmlcError:
    return HmlcError(f"{what}\n{remedy}; if it is right, convert it with hmlc build-hierarchy --as-written")


def check_direction(hierarchy: Hierarchy, source_name: str, remedy: str) -> None:
    """Refuse classes that fan out upward, and hardly ever downward."""
    shared = [node for node, parents in enumerate(hierarchy.parents) if len(parents) > 1]
    if len(shared) > 4 * sum(len(children) > 1 for children in hierarchy.children):
        above, below = hierarchy.names[hierarchy.parents[shared[0]][0]], hierarchy.names[shared[0]]
        raise doubt(f"{source_name} looks upside down: it puts {above!r} above {below!r}", remedy)


def check_spellings(hierarchy: Hierarchy, source_name: str) -> None:
    """Refuse a root spelled almost as a class of another tree: a slip in a parent's name does that."""
    alike: dict[str, list[int]] = {}
    for node, name in enumerate(hierarchy.names):
        alike.setdefault(fold(name).rstrip("."), []).append(node)
    for nodes in (nodes for nodes in alike.values() if len(nodes) > 1):
        for root in (node for node in nodes if hierarchy.is_root[node] and not hierarchy.is_leaf[node]):
            for other in nodes:
                first, second = hierarchy.names[other], hierarchy.names[root]
                if root not in hierarchy.with_ancestors([other]) and not hierarchy.about(second).code:
                    raise doubt(
                        f"{source_name} has both {first!r} and {second!r}",
                        "if they are one, spell them alike",
                    )


def check_first_row(rows: Sequence[Sequence[str]], place: str) -> None:
    """A header in words of its own shares no name with the rows, where most of those share one."""
    uses = Counter(name for row in rows for name in set(row))
    alone = [all(uses[name] == 1 for name in row) for row in rows]
    if len(rows) > 2 and alone[0] and 4 * sum(alone[1:]) < len(rows):
        raise HmlcError(
            f"{place} ({', '.join(rows[0])[:60]!r}) could be a header or classes\n"
            "head the columns parent and child, or give hmlc build-hierarchy --header or --no-header"
        )
