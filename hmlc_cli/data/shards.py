"""Shards: parts of one command's result, made by separate jobs and joined by `hmlc merge`.

Every shard holds its rows' arrays under /shard. The first also carries the whole input file.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.container import Container
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import UsageError
from hmlc_cli.matrices import ScoreMatrix

SHARD_FORMAT = "hmlc-shard"


@dataclass(frozen=True)
class Shard:
    """Part `number` of `count`. Part N is part 0, so job arrays may count from 0 or from 1."""

    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"(\d+)/(\d+)", text.strip())
        if not found or int(found[2]) == 0 or int(found[1]) > int(found[2]):
            raise UsageError(f"--shard {text!r} must be I/N, with I from 0 to N-1 or from 1 to N")
        return cls(int(found[1]), int(found[2]))

    @property
    def index(self) -> int:
        return self.number % self.count

    def part(self, length: int) -> slice:
        """This shard's share of `length` items."""
        return slice(length * self.index // self.count, length * (self.index + 1) // self.count)


@dataclass
class Joined:
    """The input file of a sharded command, and its result over all rows (NaN in rows that no shard did)."""

    data: DataFile
    target: str
    arrays: dict[str, Any]
    attrs: dict[str, Any]


def make_shard(
    data: DataFile,
    shard: Shard,
    target: str,
    rows: NDArray[np.integer],
    arrays: Mapping[str, NDArray | ScoreMatrix],
    attrs: Mapping[str, Any],
) -> Container:
    """The shard that holds `arrays` for `rows` of `data`; the first shard is `data` itself, converted.

    `target` is the path that the merged result goes to, and `attrs` its attributes. They must be equal in
    all shards, so put there whatever identifies the model or the settings.
    """
    identity = hashlib.sha256("\0".join([*data.ids, "", *data.classes]).encode()).hexdigest()
    file = data if shard.index == 0 else Container()
    file.root_attrs |= {"format": SHARD_FORMAT}
    file.put("shard", None, asdict(shard) | {"target": target, "input": identity})
    file.put("shard/rows", np.asarray(rows, dtype=np.int64))
    file.put("shard/arrays", None, attrs)
    for name, array in arrays.items():
        file.put(f"shard/arrays/{name}", array)
    return file
