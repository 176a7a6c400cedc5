"""Shards: parts of one command's result, made by separate jobs and joined by `hmlc merge`.

Every shard holds its rows' arrays under /shard. The first also carries the whole input file.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.container import Container
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, UsageError, listing
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.resources import require_memory

SHARD_FORMAT = "hmlc-shard"


@dataclass(frozen=True)
class Shard:
    """Part `number` of `count`. Part N is part 0, so job arrays may count from 0 or from 1."""

    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Shard:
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


class ShardFile(DataFile):
    """A shard as `merge` reads it."""

    FORMAT = SHARD_FORMAT

    def validate(self) -> None:
        if not {"number", "count", "target", "input"} <= self.attrs("shard").keys():
            raise self.error("shard", "is missing or incomplete; run its job again")
        if self.has("ids"):
            super().validate()

    @property
    def shard(self) -> Shard:
        return Shard(self.attrs("shard")["number"], self.attrs("shard")["count"])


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
    file.put(
        "shard", None, {"number": shard.number, "count": shard.count, "target": target, "input": identity}
    )
    file.put("shard/rows", np.asarray(rows, dtype=np.int64))
    file.put("shard/arrays", None, attrs)
    for name, array in arrays.items():
        file.put(f"shard/arrays/{name}", array)
    return file


def join_shards(files: Sequence[ShardFile]) -> Joined:
    """Check that the shards are all of one run, and put their arrays together."""
    _check_one_run(files)
    first = next(file for file in files if file.shard.index == 0)
    arrays: dict[str, Any] = {}
    for name in first.children("shard/arrays"):
        path = f"shard/arrays/{name}"
        filled = [file for file in files if file.shape("shard/rows")[0]] or [first]
        if first.is_sparse(path):
            arrays[name] = _join_sparse(sorted(filled, key=lambda file: file.shard.index), path, first.n_rows)
            continue
        sample = filled[0].read(path, slice(0, 1))
        shape = (first.n_rows, *sample.shape[1:])
        require_memory(np.prod(shape, dtype=float) * sample.itemsize, "merging these shards")
        arrays[name] = np.full(shape, np.nan if sample.dtype.kind == "f" else -1, dtype=sample.dtype)
        for file in filled:
            arrays[name][file.read("shard/rows")] = file.read(path)
    joined = Joined(first, first.attrs("shard")["target"], arrays, first.attrs("shard/arrays"))
    first.drop("shard")
    first.root_attrs |= {"format": DataFile.FORMAT}
    return joined


def _join_sparse(files: Sequence[ShardFile], path: str, total: int) -> ScoreMatrix:
    require_memory(20.0 * sum(file.shape(f"{path}/data")[0] for file in files), "merging these shards")
    joined = ScoreMatrix.stack([file.read_matrix(path, ScoreMatrix) for file in files])
    return joined.place_rows(np.concatenate([file.read("shard/rows") for file in files]), total, np.nan)


def _check_one_run(files: Sequence[ShardFile]) -> None:
    def describe(file: ShardFile) -> dict[str, Any]:
        attrs = file.attrs("shard/arrays") | file.attrs("shard") | {"number": None}
        return {key: np.asarray(value).tolist() for key, value in attrs.items()}

    expected = describe(files[0])
    seen: dict[int, ShardFile] = {}
    for file in files:
        found = describe(file)
        different = [
            key for key in sorted(expected | found) if repr(expected.get(key)) != repr(found.get(key))
        ]
        if different:
            raise HmlcError(
                f"{file.name} and {files[0].name} are not of one run: they differ in {listing(different)}"
            )
        if file.shard.index in seen:
            raise HmlcError(f"{file.name} and {seen[file.shard.index].name} are the same shard; give it once")
        seen[file.shard.index] = file
    count = files[0].shard.count
    missing = [
        f"{i}/{count}" if i else f"0/{count} (or {count}/{count})" for i in range(count) if i not in seen
    ]
    if missing:
        raise HmlcError(
            f"missing {len(missing)} of {count} shards: {listing(missing, 20)}; run those jobs again"
        )
