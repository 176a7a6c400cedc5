"""Moved to `hmlc_cli.matrices.products`."""

from hmlc_cli.matrices.products import *  # noqa: F403
