"""Superseded by `hmlc_cli.data.folds`."""

from typing import Any

from hmlc_cli.data.folds import draw_parts
from hmlc_cli.matrices import CellMatrix


def stratify(positives: Any, sizes: Any, random: Any) -> Any:
    return draw_parts(CellMatrix.of(positives), sizes, random)


def stratify_groups(positives: Any, groups: Any, sizes: Any, random: Any) -> Any:
    return draw_parts(CellMatrix.of(positives), sizes, random, groups)
