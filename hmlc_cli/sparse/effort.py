"""How much work the sparse method does for each row."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Effort:
    thorough: bool = True  # parts of words and signs are terms too, and few classes get a linear model
    neighbors: int = 64  # nearest rows that vote
    candidates: int = 100  # classes on a shortlist
    depth: float = 1.0  # how far a search reads into its index
    reranker_rows: int = 15_000

    def listing(self, top: int | None) -> "Effort":
        """With shortlists of at least `top` classes."""
        return replace(self, candidates=max(self.candidates, top or 0))


FAST = Effort(thorough=False, neighbors=24, candidates=30, depth=0.3, reranker_rows=2500)
