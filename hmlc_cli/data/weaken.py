"""Moved to `mask`."""

from hmlc_cli.data.mask import coarsen_labels, keep_positives

__all__ = ["coarsen_labels", "keep_positives"]
