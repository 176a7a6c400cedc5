"""Moved to `hmlc_cli.reading.opening`."""

from hmlc_cli.reading.opening import encodings, open_text, read_text

__all__ = ["encodings", "open_text", "read_text"]
