"""Moved to `hmlc_cli.reading.opening`."""

from hmlc_cli.reading.opening import Source, Spec, open_source

__all__ = ["Source", "Spec", "open_source"]
