"""How much of each class's name a text holds. It needs no labels, so it finds classes that have no rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.matrices.products import (
    Lists,
    from_rows,
    inverted,
    lengths,
    reduce_rows,
    stack,
    unit_rows,
    with_values,
)
from hmlc_cli.text.terms import Passage, Spans
from hmlc_cli.text.vectoriser import Vocabulary, fit_vocabularies, over_passages, rarity

OPENING = 4000  # characters searched for names; a long text holds the pieces of every name
SAMPLED_TEXTS = 5000


def _pieces(passage: Passage) -> Spans:
    """Runs of characters, which survive inflection, compounding and often translation, and whole words."""
    starts, ends = zip(passage.runs(4), passage.words(), passage.pairs(), strict=True)
    return np.concatenate(starts), np.concatenate(ends)


def _count_pieces(vocabulary: Vocabulary, texts: Sequence[str]) -> csr_array:
    openings = [text[:OPENING] for text in texts]
    return stack(list(over_passages(lambda passage: vocabulary.counts(passage, _pieces), openings)))


def _weighed(vocabulary: Vocabulary, names: Sequence[str]) -> csr_array:
    pieces = _count_pieces(vocabulary, names)
    return with_values(pieces, vocabulary.weights[pieces.indices])


@dataclass(frozen=True)
class NameIndex:
    vocabulary: Vocabulary
    shares: csr_array  # classes x pieces; a name's shares add up to 1, and rare pieces have the largest
    lists: Lists
    sizes: NDArray[np.float32]  # the total weight of each name's pieces: how unlikely a match by chance is

    @classmethod
    def build(cls, names: Sequence[str], texts: Sequence[str]) -> "NameIndex":
        (among_names,) = fit_vocabularies(names, [_pieces], 1)
        sample = texts[:: 1 + len(texts) // SAMPLED_TEXTS]
        found = np.bincount(_count_pieces(among_names, sample).indices, minlength=len(among_names.terms))
        vocabulary = Vocabulary(
            among_names.terms, np.minimum(among_names.weights, rarity(found, len(sample)))
        )
        return cls._of(vocabulary, _weighed(vocabulary, names))

    @classmethod
    def _of(cls, vocabulary: Vocabulary, weights: csr_array) -> "NameIndex":
        shares = unit_rows(weights, 1)
        return cls(vocabulary, shares, inverted(shares, 500), reduce_rows(np.add, weights.data, weights))

    def with_more(self, names: Sequence[str]) -> "NameIndex":
        """With these names after its own. A piece that none of its own has counts as rare."""
        own, shares = self.vocabulary, self.shares
        terms = np.union1d(own.terms, fit_vocabularies(names, [_pieces], 1)[0].terms)
        places = np.searchsorted(terms, own.terms)
        vocabulary = Vocabulary(terms, np.full(len(terms), own.weights.max(initial=1), np.float32))
        vocabulary.weights[places] = own.weights
        old = from_rows(own.weights[shares.indices], places[shares.indices], lengths(shares), len(terms))
        return self._of(vocabulary, stack([old, _weighed(vocabulary, names)]))

    def pieces_in(self, texts: Sequence[str]) -> csr_array:
        """How often each text holds each piece of a name."""
        return _count_pieces(self.vocabulary, texts)
