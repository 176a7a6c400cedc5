"""How much of each class's name a text holds. It needs no labels, so it finds classes that have no rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.matrices.products import (
    from_rows,
    inverted,
    lengths,
    reduce_rows,
    stack,
    unit_rows,
    with_values,
)
from hmlc_cli.text.normalise import VARIANTS
from hmlc_cli.text.terms import Passage, Spans
from hmlc_cli.text.vectoriser import Vocabulary, fit_vocabularies, over_passages, rarity

OPENING = 4000  # characters searched for names; a long text holds the pieces of every name
SAMPLED_TEXTS = 5000


def _pieces(passage: Passage) -> Spans:
    """Runs of characters, which survive inflection, compounding and often translation, and whole words."""
    starts, ends = zip(passage.runs(4), passage.words(), passage.pairs(), strict=True)
    return np.concatenate(starts), np.concatenate(ends)


def _count_pieces(vocabulary: Vocabulary, texts: Sequence[str], variants: str) -> csr_array:
    openings = [text[:OPENING] for text in texts]
    return stack(list(over_passages(lambda passage: vocabulary.counts(passage, _pieces), openings, variants)))


@dataclass(frozen=True)
class NameIndex:
    vocabulary: Vocabulary
    pieces: csr_array  # classes x pieces: 1 for each that the name has
    variants: str  # as `normalise` takes them

    @classmethod
    def build(cls, names: Sequence[str], texts: Sequence[str]) -> "NameIndex":
        (among_names,) = fit_vocabularies(names, [_pieces], 1)
        sample = texts[:: 1 + len(texts) // SAMPLED_TEXTS]
        in_sample = _count_pieces(among_names, sample, VARIANTS)
        found = np.bincount(in_sample.indices, minlength=len(among_names.terms))
        weights = np.minimum(among_names.weights, rarity(found, len(sample)))
        vocabulary = Vocabulary(among_names.terms, weights)
        return cls(vocabulary, with_values(_count_pieces(vocabulary, names, VARIANTS), 1), VARIANTS)

    def over(self, places: NDArray[np.intp], names: Sequence[str]) -> "NameIndex":
        """For other classes, each at one of its own `places`, or at -1 and then known by its name."""
        new, own = [name for name, place in zip(names, places, strict=True) if place < 0], self.pieces
        vocabulary, moved = self.vocabulary.with_terms(fit_vocabularies(new, [_pieces], 1, self.variants)[0])
        old = from_rows(own.data, moved[own.indices], lengths(own), len(vocabulary.terms))
        both = stack([old, with_values(_count_pieces(vocabulary, new, self.variants), 1)])
        rows = np.where(places < 0, own.shape[0] - 1 + np.cumsum(places < 0), places)
        return NameIndex(vocabulary, both[rows], self.variants)

    @cached_property
    def shares(self) -> csr_array:
        """A name's add up to 1, and rare pieces have the largest."""
        return unit_rows(with_values(self.pieces, self.vocabulary.weights[self.pieces.indices]), 1)

    @cached_property
    def lists(self) -> csr_array:
        return inverted(self.shares, 500)

    @cached_property
    def sizes(self) -> NDArray[np.float32]:
        """The log of the total weight of each name's pieces: how unlikely a match by chance is."""
        return np.log1p(reduce_rows(np.add, self.vocabulary.weights[self.pieces.indices], self.pieces))

    def pieces_in(self, texts: Sequence[str]) -> csr_array:
        """How often each text holds each piece of a name."""
        return _count_pieces(self.vocabulary, texts, self.variants)
