"""Turning the shards of any command into the data file that it would have written whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.shards import SHARD_FORMAT, Joined
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.graph import instances
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.resources import require_memory


class ShardFile(DataFile):
    FORMAT = SHARD_FORMAT

    def validate(self) -> None:
        if not {"number", "count", "target", "input"} <= self.attrs("shard").keys():
            raise self.error("shard", "is missing or incomplete; run its job again")
        if self.has("ids"):
            super().validate()


def merge_shards(paths: Sequence[str]) -> DataFile:
    """The first shard, which carries the input file, with the result of them all."""
    files = _in_order([ShardFile.open(path) for path in paths])
    data = files[0]
    filled = [file for file in files if file.shape("shard/rows")[0]] or [data]
    arrays = {
        name: _joined(filled, f"shard/arrays/{name}", data.n_rows) for name in data.children("shard/arrays")
    }
    target, attrs = data.attrs("shard")["target"], data.attrs("shard/arrays")
    data.drop("shard")
    data.root_attrs["format"] = DataFile.FORMAT
    if target == instances.PATH:
        instances.finish_shards(Joined(data, target, arrays, attrs))
    else:
        data.update(target, arrays[target], attrs)
    return data


def _joined(files: Sequence[ShardFile], path: str, total: int) -> Any:
    """An array over all rows, with NaN in those that no shard did."""
    if files[0].is_sparse(path):
        require_memory(20.0 * sum(file.shape(f"{path}/data")[0] for file in files), "merging these shards")
        scores = ScoreMatrix.stack([file.read_matrix(path, ScoreMatrix) for file in files])
        return scores.place_rows(np.concatenate([file.read("shard/rows") for file in files]), total, np.nan)
    line = files[0].read(path, slice(0, 1))
    require_memory(float(total) * line.nbytes, "merging these shards")
    joined = np.full((total, *line.shape[1:]), np.nan if line.dtype.kind == "f" else -1, line.dtype)
    for file in files:
        joined[file.read("shard/rows")] = file.read(path)
    return joined


def _in_order(files: Sequence[ShardFile]) -> list[ShardFile]:
    """Each shard of one run, once."""

    def run_of(file: ShardFile) -> set[tuple[str, str]]:
        attrs = file.attrs("shard/arrays") | file.attrs("shard") | {"number": None}
        return {(key, repr(np.asarray(value).tolist())) for key, value in attrs.items()}

    first, count = files[0], files[0].attrs("shard")["count"]
    by_index: dict[int, ShardFile] = {}
    for file in files:
        if different := sorted({key for key, _ in run_of(file) ^ run_of(first)}):
            raise HmlcError(
                f"{file.name} and {first.name} are not of one run: they differ in {listing(different)}"
            )
        if (same := by_index.setdefault(file.attrs("shard")["number"] % count, file)) is not file:
            raise HmlcError(f"{file.name} and {same.name} are the same shard; give it once")
    names = [f"{index}/{count}" if index else f"0/{count} (or {count}/{count})" for index in range(count)]
    if missing := [name for index, name in enumerate(names) if index not in by_index]:
        raise HmlcError(f"missing {len(missing)} of {count} shards: {listing(missing, 20)}; run those again")
    return [by_index[index] for index in range(count)]
