"""Moved to `hmlc_cli.graph.index`."""

from hmlc_cli.graph import index


class RowIndex(index.RowIndex):
    build = index.RowIndex
