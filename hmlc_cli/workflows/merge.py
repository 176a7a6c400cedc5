"""Turning the shards of any command into the data file that it would have written whole."""

from collections.abc import Sequence

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.shards import ShardFile, join_shards
from hmlc_cli.graph import instances


def merge_shards(files: Sequence[ShardFile]) -> DataFile:
    """The merged file, which reads from the first shard: save it before closing `files`."""
    joined = join_shards(files)
    if joined.target == instances.PATH:
        instances.finish_shards(joined)
    else:
        joined.data.update(joined.target, joined.arrays[joined.target], joined.attrs)
    return joined.data
