"""Moved to `hmlc_cli.reading.sides`."""

from hmlc_cli.reading.sides import beside as meet

__all__ = ["check_sides", "meet"]


def check_sides(scores, labels):
    pass
