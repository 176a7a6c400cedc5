"""Moved to `closure`."""

from hmlc_cli.data.closure import as_implied, as_named, has_implied_ancestors

__all__ = ["as_implied", "as_named", "has_implied_ancestors"]
