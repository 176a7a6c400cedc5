"""Moved to `labels`."""

from hmlc_cli.data.labels import complete_labels

__all__ = ["complete_labels"]
