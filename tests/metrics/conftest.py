import pytest

from hmlc_cli.metrics import counts, pair, ranking


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Make even a small case cross block boundaries."""
    monkeypatch.setattr(pair, "BLOCK_CELLS", 100)
    monkeypatch.setattr(counts, "BLOCK_CELLS", 100)
    monkeypatch.setattr(pair, "COLUMN_BLOCK_CELLS", 100)
    monkeypatch.setattr(ranking, "POOLED_BLOCK_CELLS", 100)
