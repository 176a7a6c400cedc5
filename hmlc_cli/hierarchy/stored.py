"""Moved to `document`."""

from hmlc_cli.hierarchy.document import CLASS_FIELDS

__all__ = ["CLASS_FIELDS"]
