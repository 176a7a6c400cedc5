"""`hmlc info`."""

import json
import sys
from collections.abc import Iterator
from typing import Any, Literal

from hmlc_cli.commands.common.console import printable
from hmlc_cli.commands.common.options import Output, argument, option
from hmlc_cli.commands.common.streams import text_output


def command(
    source: str | None = argument(
        None, "A data, model or shard file, or a hierarchy; - reads stdin.", "INPUT"
    ),
    output: Output = "-",
    style: Literal["table", "json"] = option("table", "The layout.", None, "--format"),
    tree: bool = option(False, "Also draw a data file's hierarchy."),
    shipped: bool = option(False, "List the hierarchies that come with hmlc."),
) -> None:
    """Summarise an hmlc file or a hierarchy.

    For a data file: its size, split, label counts, graphs, solver result and history. For a hierarchy, by
    path or shipped name: its tree and statistics, where a singleton counts as neither a root nor a leaf.
    With no input on a terminal, it lists the shipped hierarchies.

    Examples:
      hmlc example digits | hmlc info --tree
      hmlc info aid
      hmlc info --shipped
    """
    from hmlc_cli.hierarchy.summary import statistics, summary_line, tree_lines
    from hmlc_cli.workflows.describe import describe, shipped_hierarchies

    hierarchy = None
    if shipped or (source is None and sys.stdin.isatty()):
        show = statistics if style == "json" else summary_line
        summary = {name: show(item) for name, item in shipped_hierarchies().items()}
    else:
        summary, hierarchy = describe(source or "-", tree)
    with text_output(output) as out:
        if style == "json":
            out.write(json.dumps(summary, indent=2) + "\n")
            return
        if hierarchy is not None:
            plain_terminal = not out.encoding.lower().startswith("utf")
            out.writelines(f"{line}\n" for line in [*tree_lines(hierarchy, plain_terminal), ""])
        out.writelines(f"{printable(line)}\n" for line in _table(summary))


def _table(summary: dict[str, Any]) -> Iterator[str]:
    width = max(map(len, summary)) + 2
    for key, value in summary.items():
        for i, line in enumerate(value if key == "history" else [_words(value)]):
            yield f"{'' if i else key.replace('_', ' '):{width}}{line}"


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return (
            ", ".join(f"{key.replace('_', ' ')} {_words(item)}" for key, item in value.items()) or "present"
        )
    if isinstance(value, list):
        return " ".join(map(_words, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 1000 else f"{value:,.1f}"
    return "none" if value is None else str(value)
