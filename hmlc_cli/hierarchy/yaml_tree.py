"""YAML or JSON as a tree of strings that remembers its line numbers.

`yaml.safe_load` will not do for class names: it turns `no` into False and `1.10` into 1.1, keeps only the
last of two equal keys, and recurses. The tree is therefore put together from the parser's events.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import TypeAlias

import yaml

from hmlc_cli.errors import HmlcError
from hmlc_cli.limits import HIERARCHY_BYTES, NESTING, YAML_REPEATS

_NULLS = ("", "~", "null", "Null", "NULL")
_JSON_SURROGATES = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


class Block(dict[str, "Node"]):
    """A mapping, with the line on which each key stands."""

    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


Node: TypeAlias = "str | Block | list[Node] | None"


def too_large(source_name: str) -> HmlcError:
    """The error for a hierarchy past `HIERARCHY_BYTES`."""
    return HmlcError(
        f"{source_name}: larger than {HIERARCHY_BYTES // 2**20} MiB, the limit for a hierarchy; "
        "check that this is the right file, or cut it to the part that you need"
    )


def read_tree(text: str, source_name: str) -> Node:
    """Parse one document. Every scalar is a string, except that an empty or null value of a key is None."""
    if len(text) > HIERARCHY_BYTES:
        raise too_large(source_name)
    if text.lstrip().startswith(("{", "[")):  # JSON writes an emoji as two escapes, which YAML refuses
        text = _JSON_SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    builder = _Builder(source_name)
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            builder.take(event)
        return builder.root
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, source_name) from None
    except (yaml.YAMLError, UnicodeError) as error:
        cause = getattr(error, "reason", error)
        raise HmlcError(f"{source_name}: not valid YAML or JSON ({cause}); save it as plain text") from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, source_name: str) -> HmlcError:
    number = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.split("\n", number + 1)[number : number + 1])
    remedy = "check the brackets and indentation, and quote names that hold : , # or brackets"
    if re.match(r" *\t", line):
        remedy = "indent with spaces, not tabs"
    began = ""
    if error.context_mark and error.context_mark.line != number:
        began = f" {error.context} begun on line {error.context_mark.line + 1}"
    return HmlcError(
        f"{source_name}, line {number + 1}: not valid YAML or JSON ({error.problem}{began}); {remedy}"
    )


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not come yet."""

    node: Block | list[Node]
    anchor: str | None
    size: int = 1  # its values, with aliases expanded
    key: str | None = None
    merges: bool = False  # it has the key <<, unquoted


class _Builder:
    def __init__(self, source_name: str) -> None:
        self.source_name = source_name
        self.root: Node = None
        self.stack: list[_Open] = []
        self.anchors: dict[str | None, tuple[Node, int]] = {}
        self.repeated = 0
        self.line = 1

    def take(self, event: yaml.Event) -> None:
        if event.start_mark:
            self.line = event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            is_value = not self.stack or self.stack[-1].key is not None
            is_null = not event.style and (event.value in _NULLS if is_value else not event.value)
            if event.value == "<<" and not (is_value or event.style):
                self.stack[-1].merges = True
            self._add(None if is_null else event.value, 1, event.anchor)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self.stack) >= NESTING:
                raise self._error(
                    f"nested more than {NESTING} deep, which is the limit; give a parent/child table instead"
                )
            self.stack.append(
                _Open(Block() if isinstance(event, yaml.MappingStartEvent) else [], event.anchor)
            )
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = self.stack.pop()
            if isinstance(closed.node, Block) and closed.merges:
                _merge(closed.node)
            self._add(closed.node, closed.size, closed.anchor)
        elif isinstance(event, yaml.AliasEvent):
            self._add(*self._expand(event.anchor), None)

    def _expand(self, anchor: str | None) -> tuple[Node, int]:
        if anchor not in self.anchors:
            raise self._error(
                f"the alias *{anchor} stands for nothing that is complete above it; "
                "define it first, or quote a name that starts with *"
            )
        self.repeated += self.anchors[anchor][1]
        if self.repeated > YAML_REPEATS:
            raise self._error(
                f"YAML aliases expand to more than {YAML_REPEATS:,} values (an alias bomb?); "
                "write each class once and list its parents"
            )
        return self.anchors[anchor]

    def _add(self, node: Node, size: int, anchor: str | None) -> None:
        if anchor is not None:
            self.anchors[anchor] = (node, size)
        if not self.stack:
            if self.root is not None and node is not None:
                raise self._error("a second YAML document ends here; keep one hierarchy in a file")
            self.root = self.root if node is None else node
            return
        top = self.stack[-1]
        top.size += size
        if isinstance(top.node, list):
            top.node.append(node)
        elif top.key is not None:
            top.node[top.key] = node
            top.key = None
        elif not isinstance(node, str):
            raise self._error("a key must be a name; quote it if it holds brackets")
        elif node in top.node:
            first = top.node.lines[node]
            raise self._error(f"duplicate key {node!r}, first given on line {first}; merge or rename them")
        else:
            top.key = node
            top.node.lines[node] = self.line

    def _error(self, message: str) -> HmlcError:
        return HmlcError(f"{self.source_name}, line {self.line}: {message}")


def _merge(block: Block) -> None:
    """Apply YAML's merge key, `<<: *shared`."""
    shared = block.pop("<<")
    for other in shared if isinstance(shared, list) else [shared]:
        if isinstance(other, Block):
            for key, value in other.items():
                block.setdefault(key, value)
                block.lines.setdefault(key, other.lines[key])
