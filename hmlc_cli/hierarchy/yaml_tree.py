"""YAML or JSON as a tree of strings that remembers its line numbers.

`yaml.safe_load` will not do for class names: it turns `no` into False and `1.10` into 1.1, keeps only the
last of two equal keys, and nests without limit. The tree is therefore put together from the parser's events.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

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
    events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    reader = _Reader(events, source_name)
    try:
        roots = [reader.node(event, 0, _NULLS) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        raise reader.error(
            error.problem_mark,
            f"not valid YAML or JSON ({error.problem}); check the brackets, indent with spaces and not tabs, "
            "and quote names that hold : , # or brackets",
        ) from None
    except (yaml.YAMLError, UnicodeError) as error:
        cause = getattr(error, "reason", error)
        raise HmlcError(f"{source_name}: not valid YAML or JSON ({cause}); save it as plain text") from None
    documents = [root for root in roots if root is not None]
    if len(documents) > 1:
        raise HmlcError(f"{source_name} has a second YAML document; keep one hierarchy in a file")
    return documents[0] if documents else None


class _Reader:
    def __init__(self, events: Iterator[Any], source_name: str) -> None:
        self.events, self.source_name = events, source_name
        self.anchors: dict[str, tuple[Node, int]] = {}  # each with its number of values
        self.values = self.repeated = 0  # so far, with aliases expanded; and those that aliases stood for

    def node(self, event: Any, depth: int, nulls: tuple[str, ...] = ("",)) -> Node:
        """The value that starts with an event."""
        if isinstance(event, yaml.AliasEvent):
            return self._repeat(event)
        before, self.values = self.values, self.values + 1
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = None if event.value in nulls and not event.style else event.value
        elif depth >= NESTING:
            limit = f"nested more than {NESTING} deep, which is the limit; give a parent/child table instead"
            raise self.error(event.start_mark, limit)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = []
            while isinstance(item := next(self.events), yaml.NodeEvent):
                node.append(self.node(item, depth + 1))
        else:
            node, shared = Block(), None
            while isinstance(item := next(self.events), yaml.NodeEvent):
                key, value = self.node(item, depth + 1), self.node(next(self.events), depth + 1, _NULLS)
                if key == "<<" and not getattr(item, "style", None):
                    shared = value
                else:
                    self._put(node, key, value, item.start_mark)
            _merge(node, shared)
        if event.anchor is not None:
            self.anchors[event.anchor] = (node, self.values - before)
        return node

    def _put(self, block: Block, key: Node, value: Node, mark: Any) -> None:
        if not isinstance(key, str):
            raise self.error(mark, "a key must be a name; quote it if it holds brackets")
        if key in block:
            raise self.error(mark, f"duplicate key {key!r}, first given on line {block.lines[key]}; keep one")
        block[key], block.lines[key] = value, mark.line + 1

    def _repeat(self, event: Any) -> Node:
        if event.anchor not in self.anchors:
            lack = f"the alias *{event.anchor} stands for nothing above it; quote a name that starts with *"
            raise self.error(event.start_mark, lack)
        node, size = self.anchors[event.anchor]
        self.values, self.repeated = self.values + size, self.repeated + size
        if self.repeated > YAML_REPEATS:
            limit = f"aliases stand for more than {YAML_REPEATS:,} values (an alias bomb?)"
            raise self.error(event.start_mark, limit)
        return node

    def error(self, mark: Any, message: str) -> HmlcError:
        return HmlcError(f"{self.source_name}, line {mark.line + 1}: {message}")


def _merge(block: Block, shared: Node) -> None:
    """Apply YAML's merge key, `<<: *shared`."""
    for other in shared if isinstance(shared, list) else [shared]:
        if isinstance(other, Block):
            block.update(other | block)
            block.lines = other.lines | block.lines
