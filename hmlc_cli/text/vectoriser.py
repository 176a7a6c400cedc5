"""Turning texts and features into rows of unit length, whose product is a cosine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from hmlc_cli.matrices.products import from_rows, in_blocks, largest, stack, unit_rows, with_values
from hmlc_cli.text.terms import Passage, Spans

Cut = Callable[[Passage], Spans]
Features: TypeAlias = NDArray | csr_array

LONGEST_TEXT = 1_000_000  # characters; a book
LONGEST_TITLE = 300
TITLE_WEIGHT = 0.55
MOST_TERMS = 600  # of a row; a long text keeps its weightiest
BLOCK_CHARACTERS = 1 << 18
JOINED_TEXTS = 1 << 15  # at a time, since joining a row's parts takes several copies
ROW_BITS = np.uint64(11)  # a term's hash gives up its low bits to the number of a row in its block


def title_of(text: str) -> str:
    """The first line, which says most about a record."""
    return text[:LONGEST_TITLE].partition("\n")[0]


def _counted(passage: Passage, cut: Cut) -> tuple[NDArray[np.uint64], NDArray[np.int32], NDArray[np.intp]]:
    """The distinct (term, row) pairs, in the order of the terms, and how often each occurs."""
    hashes, rows = passage.hashes(cut(passage))
    keys, counts = np.unique(hashes >> ROW_BITS << ROW_BITS | rows.astype(np.uint64), return_counts=True)
    return keys >> ROW_BITS, (keys & np.uint64(2**ROW_BITS - 1)).astype(np.int32), counts


def over_passages(work: Callable[[Passage], object], texts: Sequence[str]) -> Iterator:
    """The results of `work` on consecutive blocks of the texts."""
    sizes = np.array([min(len(text), LONGEST_TEXT) for text in texts])
    return in_blocks(
        lambda rows: work(Passage([text[:LONGEST_TEXT] for text in texts[rows]])), sizes, BLOCK_CHARACTERS
    )


def rarity(frequencies: NDArray, rows: int) -> NDArray[np.float32]:
    """Inverse document frequency, for terms found in so many of `rows` texts."""
    return (np.log((rows + 1) / (frequencies + 1)) + 0.3).astype(np.float32)


@dataclass(frozen=True)
class Vocabulary:
    """The hashes of the known terms of one kind, in order, and each one's weight."""

    terms: NDArray[np.uint64]
    weights: NDArray[np.float32]

    def counts(self, passage: Passage, cut: Cut) -> csr_array:
        """How often each known term occurs in each text."""
        terms, rows, counts = _counted(passage, cut)
        columns = np.searchsorted(self.terms, terms).astype(np.int32)
        known = columns < len(self.terms)
        known[known] = self.terms[columns[known]] == terms[known]
        cells = counts[known].astype(np.float32), (rows[known], columns[known])
        return csr_array(cells, (passage.size, len(self.terms)))

    def weigh(self, passage: Passage, cut: Cut) -> csr_array:
        """Sublinear TF-IDF."""
        counts = self.counts(passage, cut)
        return unit_rows(with_values(counts, (1 + np.log(counts.data)) * self.weights[counts.indices]))


def fit_vocabularies(texts: Sequence[str], cuts: Sequence[Cut], fewest: int) -> list[Vocabulary]:
    """For each kind of term, those in at least `fewest` of the texts."""

    def tally(passage: Passage) -> list[tuple[NDArray, NDArray]]:
        return [np.unique(_counted(passage, cut)[0], return_counts=True) for cut in cuts]

    vocabularies = []
    for tallies in zip(*over_passages(tally, texts), strict=True):
        terms, places = np.unique(np.concatenate([terms for terms, _ in tallies]), return_inverse=True)
        frequencies = np.bincount(places, np.concatenate([counts for _, counts in tallies]))
        kept = frequencies >= fewest
        vocabularies.append(Vocabulary(terms[kept], rarity(frequencies[kept], len(texts))))
    return vocabularies


def _stems(passage: Passage) -> Spans:
    return passage.stems(5)


def _runs(passage: Passage) -> Spans:
    return passage.runs(4)


def _kinds(word_parts: bool) -> tuple[dict[Cut, float], dict[Cut, float]]:
    """Each kind of term and its weight in a row: for the whole text, and for the title."""
    body: dict[Cut, float] = {Passage.words: 1.0}
    title: dict[Cut, float] = {Passage.words: 0.6, Passage.pairs: 0.5}
    return (body | {_stems: 0.8}, title | {_runs: 0.8}) if word_parts else (body, title)


@dataclass(frozen=True)
class TextVectoriser:
    word_parts: bool
    body: list[Vocabulary]
    title: list[Vocabulary]

    @classmethod
    def fit(cls, texts: Sequence[str], word_parts: bool = True) -> "TextVectoriser":
        # A term of one text alone is seldom met again, but a small collection has few others.
        fewest = 2 if len(texts) > 1000 else 1
        body, title = _kinds(word_parts)
        titles = [title_of(text) for text in texts]
        return cls(
            word_parts, fit_vocabularies(texts, [*body], fewest), fit_vocabularies(titles, [*title], fewest)
        )

    def transform(self, texts: Sequence[str]) -> list[csr_array]:
        """Rows for the whole texts, and rows for their titles alone."""
        starts = range(0, max(len(texts), 1), JOINED_TEXTS)
        parts = [self._views(texts[start : start + JOINED_TEXTS]) for start in starts]
        return [stack(view) for view in zip(*parts, strict=True)]

    def _views(self, texts: Sequence[str]) -> list[csr_array]:
        of_body, of_title = _kinds(self.word_parts)
        body = _weigh(texts, self.body, of_body)
        title = _weigh([title_of(text) for text in texts], self.title, of_title)
        return [unit_rows(sparse.hstack([body, title * np.float32(TITLE_WEIGHT)], format="csr")), title]


def _weigh(texts: Sequence[str], vocabularies: list[Vocabulary], kinds: dict[Cut, float]) -> csr_array:
    def weigh(passage: Passage) -> csr_array:
        parts = [
            vocabulary.weigh(passage, cut) * np.float32(weight)
            for vocabulary, (cut, weight) in zip(vocabularies, kinds.items(), strict=True)
        ]
        return unit_rows(largest(sparse.hstack(parts, format="csr"), MOST_TERMS))

    return stack(list(over_passages(weigh, texts)))


@dataclass(frozen=True)
class FeatureVectoriser:
    """Dense features are standardised. Sparse ones are taken as weighted already, unless they are counts.

    A missing value counts as the mean, or among sparse features as 0.
    """

    dense: bool
    counts: bool
    centres: NDArray[np.float32]
    weights: NDArray[np.float32]

    @classmethod
    def fit(cls, features: Features) -> "FeatureVectoriser":
        rows, width = features.shape
        if np.count_nonzero(features.data if sparse.issparse(features) else features) > rows * width / 4:
            sample = _as_array(features[:: 1 + rows // 20_000]).astype(np.float64)
            present = np.maximum(np.count_nonzero(~np.isnan(sample), axis=0), 1)
            centres = np.nansum(sample, axis=0) / present
            deviations = np.sqrt(np.nansum((sample - centres) ** 2, axis=0) / present)
            weights = 1 / np.where(deviations > 0, deviations, np.inf)
            return cls(True, False, centres.astype(np.float32), weights.astype(np.float32))
        cells = csr_array(features)
        counts = bool(np.all((cells.data >= 0) & (cells.data % 1 == 0)))
        frequencies = np.bincount(cells.indices[cells.data != 0], minlength=width)
        rarities = rarity(frequencies, rows) if counts else np.ones(width, np.float32)
        return cls(False, counts, np.empty(0, np.float32), rarities)

    def transform(self, features: Features) -> csr_array:
        rows, width = features.shape
        if self.dense:
            values = np.nan_to_num((_as_array(features) - self.centres) * self.weights)
            columns = np.tile(np.arange(width, dtype=np.int32), rows)
            return unit_rows(from_rows(values.ravel(), columns, np.full(rows, width), width))
        cells = csr_array(features, dtype=np.float32, copy=True)
        cells.sum_duplicates()
        np.nan_to_num(cells.data, copy=False)
        cells.eliminate_zeros()
        values = np.sign(cells.data) * np.log1p(np.abs(cells.data)) if self.counts else cells.data
        return unit_rows(largest(with_values(cells, values * self.weights[cells.indices]), MOST_TERMS))


def _as_array(features: Features) -> NDArray[np.float32]:
    return np.asarray(features if isinstance(features, np.ndarray) else features.toarray(), np.float32)


@dataclass(frozen=True)
class Records:
    """Rows of text, of features, or of both."""

    texts: Sequence[str] | None = None
    features: Features | None = None

    def __len__(self) -> int:
        return len(self.texts or ()) if self.features is None else self.features.shape[0]

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Records":
        texts = self.texts
        if texts is not None:
            texts = texts[rows] if isinstance(rows, slice) else [texts[row] for row in rows.tolist()]
        return Records(texts, None if self.features is None else self.features[rows])


@dataclass(frozen=True)
class Vectoriser:
    text: TextVectoriser | None
    features: FeatureVectoriser | None

    @classmethod
    def fit(cls, records: Records, word_parts: bool = True) -> "Vectoriser":
        return cls(
            None if records.texts is None else TextVectoriser.fit(records.texts, word_parts),
            None if records.features is None else FeatureVectoriser.fit(records.features),
        )

    def transform(self, records: Records) -> list[csr_array]:
        """The *views* of the rows: by whole text, by title and by features, as far as they have them."""
        views = [] if self.text is None or records.texts is None else self.text.transform(records.texts)
        if self.features is not None and records.features is not None:
            views.append(self.features.transform(records.features))
        return views
