import pytest

from hmlc_cli.metrics import blocks, ranking


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Make even a small case cross block boundaries."""
    monkeypatch.setattr(blocks, "ROW_BLOCK_CELLS", 100)
    monkeypatch.setattr(blocks, "COLUMN_BLOCK_CELLS", 100)
    monkeypatch.setattr(ranking, "POOLED_BLOCK_CELLS", 100)
