"""Moved."""

from hmlc_cli.reading.formats.arrays import check_array

__all__ = ["check_array"]
