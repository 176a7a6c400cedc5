"""Turning texts and features into rows of unit length, whose product is a cosine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array, hstack

from hmlc_cli.matrices.products import from_rows, in_blocks, largest, lengths, stack, unit_rows, with_values
from hmlc_cli.text.normalise import VARIANTS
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


def over_passages(work: Callable[[Passage], object], texts: Sequence[str], variants: str) -> Iterator:
    """The results of `work` on consecutive blocks of the texts."""
    sizes = np.array([min(len(text), LONGEST_TEXT) for text in texts])
    return in_blocks(
        lambda rows: work(Passage([text[:LONGEST_TEXT] for text in texts[rows]], variants)),
        sizes,
        BLOCK_CHARACTERS,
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
        columns = self.terms.searchsorted(terms)
        known = columns < len(self.terms)
        known[known] = self.terms[columns[known]] == terms[known]
        rows, columns, counts = rows[known], columns[known], counts[known]
        order = rows.astype(np.uint16).argsort(kind="stable")
        return from_rows(
            counts[order], columns[order], np.bincount(rows, minlength=passage.size), len(self.terms)
        )

    def with_terms(self, other: "Vocabulary") -> tuple["Vocabulary", NDArray[np.intp]]:
        """With those that only `other` has, which count as rare; and the new places of its own."""
        terms = np.union1d(self.terms, other.terms)
        places = np.searchsorted(terms, self.terms)
        weights = np.full(len(terms), self.weights.max(initial=1), np.float32)
        weights[places] = self.weights
        return Vocabulary(terms, weights), places

    def weigh(self, passage: Passage, cut: Cut, length: float) -> csr_array:
        """Sublinear TF-IDF, in rows of that length."""
        counts = self.counts(passage, cut)
        return unit_rows(
            with_values(counts, (1 + np.log(counts.data)) * self.weights[counts.indices]), length=length
        )


def fit_vocabularies(
    texts: Sequence[str], cuts: Sequence[Cut], fewest: int, variants: str = VARIANTS
) -> list[Vocabulary]:
    """For each kind of term, those in at least `fewest` of the texts."""

    def count(passage: Passage) -> list[tuple[NDArray, NDArray]]:
        return [np.unique(_counted(passage, cut)[0], return_counts=True) for cut in cuts]

    vocabularies = []
    for blocks in zip(*over_passages(count, texts, variants), strict=True):
        terms, places = np.unique(np.concatenate([terms for terms, _ in blocks]), return_inverse=True)
        frequencies = np.bincount(places, np.concatenate([counts for _, counts in blocks]))
        kept = frequencies >= fewest
        vocabularies.append(Vocabulary(terms[kept], rarity(frequencies[kept], len(texts))))
    return vocabularies


def _stems(passage: Passage) -> Spans:
    return passage.stems(5)


def _runs(passage: Passage) -> Spans:
    return passage.runs(4)


# Each kind of term and its weight in a row. A vectoriser may have only the first few.
BODY: dict[Cut, float] = {Passage.words: 1.0, _stems: 0.8}
TITLE: dict[Cut, float] = {Passage.words: 0.6, Passage.pairs: 0.5, _runs: 0.8, Passage.signs: 0.25}


@dataclass(frozen=True)
class TextVectoriser:
    body: list[Vocabulary]
    title: list[Vocabulary]
    variants: str  # as `normalise` takes them

    @classmethod
    def fit(cls, texts: Sequence[str], word_parts: bool = True) -> "TextVectoriser":
        body, title = ([*BODY], [*TITLE]) if word_parts else ([*BODY][:1], [*TITLE][:2])
        return cls._fit(texts, body, title, VARIANTS)

    @classmethod
    def _fit(cls, texts: Sequence[str], body: list[Cut], title: list[Cut], variants: str) -> "TextVectoriser":
        # A term of one text alone is seldom met again, but a small collection has few others.
        fewest, titles = 2 if len(texts) > 1000 else 1, [title_of(text) for text in texts]
        of_body = fit_vocabularies(texts, body, fewest, variants)
        return cls(of_body, fit_vocabularies(titles, title, fewest, variants), variants)

    def with_terms_of(self, texts: Sequence[str]) -> tuple["TextVectoriser", list[NDArray[np.intp]]]:
        """With the terms of more texts, and for each view the new place of each of its columns."""
        new = self._fit(texts, [*BODY][: len(self.body)], [*TITLE][: len(self.title)], self.variants)
        pairs = zip(self.body + self.title, new.body + new.title, strict=True)
        grown, places = zip(*(own.with_terms(other) for own, other in pairs), strict=True)
        starts, cut = np.cumsum([0, *(len(each.terms) for each in grown[:-1])]), len(self.body)
        moved = [start + each for start, each in zip(starts, places, strict=True)]
        views = [np.concatenate(moved), np.concatenate(moved[cut:]) - starts[cut]]
        return TextVectoriser([*grown[:cut]], [*grown[cut:]], self.variants), views

    def transform(self, texts: Sequence[str]) -> list[csr_array]:
        """Rows for the whole texts, and rows for their titles alone."""
        starts = range(0, max(len(texts), 1), JOINED_TEXTS)
        parts = [self._views(texts[start : start + JOINED_TEXTS]) for start in starts]
        return [stack(view) for view in zip(*parts, strict=True)]

    def points(self, texts: Sequence[str]) -> csr_array:
        """The whole texts, with a last column that puts those with no known word far from all others."""
        rows = self.transform(texts)[0]
        return hstack([rows, csr_array(np.float32(2) * (lengths(rows) == 0)[:, None])], "csr")

    def _views(self, texts: Sequence[str]) -> list[csr_array]:
        body = _weigh(texts, self.body, BODY, self.variants)
        title = _weigh([title_of(text) for text in texts], self.title, TITLE, self.variants)
        return [unit_rows(hstack([body, with_values(title, title.data * TITLE_WEIGHT)], "csr")), title]


def _weigh(
    texts: Sequence[str], vocabularies: list[Vocabulary], kinds: dict[Cut, float], variants: str
) -> csr_array:
    def weigh(passage: Passage) -> csr_array:
        parts = [
            vocabulary.weigh(passage, cut, weight)
            for vocabulary, (cut, weight) in zip(vocabularies, kinds.items(), strict=False)
        ]
        return unit_rows(largest(hstack(parts, "csr"), MOST_TERMS))

    return stack(list(over_passages(weigh, texts, variants)))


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
    def fit(cls, features: Features, categories: Sequence[NDArray] = ()) -> "FeatureVectoriser":
        """`categories` are the features of each category. Standardised, a rare value would swamp the rest."""
        rows, width = features.shape
        if np.count_nonzero(features.data if sparse.issparse(features) else features) > rows * width / 4:
            sample = np.ma.masked_invalid(_as_array(features[:: 1 + rows // 20_000]).astype(np.float64))
            centres, deviations = sample.mean(axis=0).filled(0), sample.std(axis=0).filled(0)
            weights = 1 / np.where(deviations > 0, deviations, np.inf)
            for category in categories:
                weights[category] = 1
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
    features: Any = None
    columns: Sequence[NDArray[np.intp]] = ()  # in a table, the one feature of each number, or a category's

    def vector_features(self, chosen: Sequence[NDArray[np.intp]]) -> NDArray[np.intp]:
        """Those of the `chosen` columns, and those of no column, such as an embedding's."""
        others = np.setdiff1d(np.arange(self.features.shape[1]), np.concatenate(self.columns))
        return np.sort(np.concatenate([others, *chosen]))

    def __len__(self) -> int:
        return len(self.texts or ()) if self.features is None else self.features.shape[0]

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Records":
        texts = self.texts
        if texts is not None:
            texts = texts[rows] if isinstance(rows, slice) else [texts[row] for row in rows.tolist()]
        return Records(texts, None if self.features is None else self.features[rows], self.columns)


@dataclass(frozen=True)
class Vectoriser:
    text: TextVectoriser | None
    features: FeatureVectoriser | None
    used: NDArray[np.intp] | None = None  # the features that it reads, if not all

    @classmethod
    def fit(cls, records: Records, word_parts: bool = True, used: NDArray | None = None) -> "Vectoriser":
        text = None if records.texts is None else TextVectoriser.fit(records.texts, word_parts)
        if records.features is None or (used is not None and not len(used)):
            return cls(text, None)
        if used is not None:
            return cls(text, FeatureVectoriser.fit(records.features[:, used]), used)
        categories = [column for column in records.columns if len(column) > 1]
        return cls(text, FeatureVectoriser.fit(records.features, categories))

    def with_terms_of(self, records: Records) -> tuple["Vectoriser", list[NDArray[np.intp]]]:
        """With the terms of more records, and for each view the new place of each of its columns."""
        text, places = self.text.with_terms_of(records.texts or [""]) if self.text else (None, [])
        places += [np.arange(len(self.features.weights))] if self.features else []
        return replace(self, text=text), places

    def transform(self, records: Records) -> list[csr_array]:
        """The *views* of the rows: by whole text, by title and by features, as far as they have them."""
        views = [] if self.text is None or records.texts is None else self.text.transform(records.texts)
        if self.features is not None and records.features is not None:
            used = records.features if self.used is None else records.features[:, self.used]
            views.append(self.features.transform(used))
        return views
