"""Matrices of rows x classes, dense or sparse behind one interface."""

from hmlc_cli.matrices.cell_matrix import CellMatrix
from hmlc_cli.matrices.labels import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix
from hmlc_cli.matrices.scores import ScoreMatrix

__all__ = ["NEGATIVE", "POSITIVE", "UNKNOWN", "CellMatrix", "LabelMatrix", "ScoreMatrix"]
