import pytest

from hmlc_cli.metrics import cafa, pair, ranking


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Make even a small case cross block boundaries."""
    monkeypatch.setattr(pair, "BLOCK_CELLS", 100)
    monkeypatch.setattr(cafa, "BLOCK_CELLS", 100)
    monkeypatch.setattr(ranking, "POOLED_BLOCKS", 2)
