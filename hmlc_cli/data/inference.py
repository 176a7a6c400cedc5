"""Moved to `closure`."""

from hmlc_cli.data.closure import Completion

__all__ = ["Completion"]
