"""What WordNet says about class names: their possible senses, and what lies above each sense."""

from __future__ import annotations

import math
import re
import unicodedata
import warnings
from collections import Counter
from functools import cache, cached_property
from typing import TypeAlias

from nltk.corpus.reader.wordnet import Synset, WordNetError

from hmlc_cli.hierarchy.wordnet.database import WordNet

Sense: TypeAlias = Synset

PROPER_NOUN_PENALTY = 2.0  # in log odds: a class `red` is seldom the Red River
OTHER_NAME_PENALTY = 0.5  # for a sense that goes by another name first, as `dome` for a head
METAPHOR_PENALTY = 1.0  # for the rare use of an animal's name for a person

_SENSE_NAME = re.compile(r".+\.[nvasr]\.0*[1-9]\d*", re.IGNORECASE)
_IMAGENET_ID = re.compile(r"n\d{8}")
_HYPERNYM_POINTER = re.compile(r" @i? (\d{8}) n ")
_UNLISTED_PLURALS = {"people": "person"}  # irregular, yet absent from WordNet's noun.exc


class Lexicon:
    """Cached questions to one WordNet database. Every answer comes in a fixed order."""

    def __init__(self, wordnet: WordNet) -> None:
        self.wordnet = wordnet
        self.kinds = cache(self._kinds)
        self.ancestors = cache(self._ancestors)

    def sense(self, text: str) -> Sense | None:
        """The sense written as `tiger.n.02`, or as ImageNet writes it, `n02129604`."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # nltk warns of a wrong offset and returns None
                if _IMAGENET_ID.fullmatch(text):
                    return self.wordnet.synset_from_pos_and_offset("n", int(text[1:]))
            return self.wordnet.synset(text.replace(" ", "_")) if _SENSE_NAME.fullmatch(text) else None
        except (WordNetError, ValueError):
            return None

    def candidates(self, name: str) -> dict[Sense, float]:
        """The noun senses of a class name, each with its log odds before any context is seen.

        The odds are the sense's count in WordNet's tagged text, smoothed by its rank.
        """
        if exact := self.sense(name):
            return {exact: 0.0}
        odds: dict[Sense, float] = {}
        for word in self._words(name):
            lemmas = self.wordnet.lemmas(word, "n")
            is_animal = any(lemma.synset().lexname() == "noun.animal" for lemma in lemmas)
            for rank, lemma in enumerate(lemmas, 1):
                sense, spelling, count = lemma.synset(), lemma.name(), lemma.count()
                value = math.log(count + 1 / rank)
                value -= METAPHOR_PENALTY * (is_animal and sense.lexname() == "noun.person" and count < 2)
                value -= PROPER_NOUN_PENALTY * (spelling[0].isupper() and not spelling.isupper())
                value -= OTHER_NAME_PENALTY * (sense.lemma_names()[0] != spelling)
                odds[sense] = max(value, odds.get(sense, -math.inf))
        return odds

    def head_candidates(self, name: str) -> dict[Sense, float]:
        """The senses of a phrase's longest known ending: `residential area` in `dense residential area`."""
        phrase = re.split(r" (?:of|with|for|in|on|at) |,|\(", _plain(name).replace("_", " "))[0]
        words = phrase.split()
        endings = (self.candidates(" ".join(words[start:])) for start in range(len(words)))
        return next(filter(None, endings), {})

    def share(self, sense: Sense) -> float:
        """The fraction of everyday noun senses that are kinds of this one: the chance of being under it."""
        counts, total = self._everyday_senses
        return (counts[sense.offset()] * (sense.pos() == "n") + 1) / (total + 1)

    def _words(self, name: str) -> list[str]:
        """The entries for the first reading of a name that WordNet knows, singular forms included."""
        plain = _plain(name)
        spaced = _plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
        for phrase in dict.fromkeys((plain, spaced, re.split(r"[,(]", plain)[0])):
            parts = re.findall(r"[^\s_-]+", phrase)
            for spelling in ("_".join(phrase.split()), "_".join(parts), "-".join(parts), "".join(parts)):
                words = self.wordnet.base_forms(spelling)
                if spelling.endswith("ss"):  # `boss` is not the plural of the genus Bos
                    words = [word for word in words if word == spelling]
                if words:
                    return words + ([_UNLISTED_PLURALS[spelling]] if spelling in _UNLISTED_PLURALS else [])
        return []

    def _kinds(self, sense: Sense) -> tuple[Sense, ...]:
        """The sense, then all that it is a kind or an instance of, nearest first."""
        found = [sense]
        for current in found:  # grows while it is read
            above = sorted(current.hypernyms() + current.instance_hypernyms())
            found += [parent for parent in above if parent not in found]
        return tuple(found)

    def _ancestors(self, sense: Sense) -> dict[Sense, bool]:
        """What a sense is a kind of (False) or a part of (True).

        A path climbs by "is a", then by "is a part of", and never the other way round: a wheel is part of
        a car and a car is a container, but it helps no one to put wheels under containers.
        """
        kinds = self.kinds(sense)
        found = dict.fromkeys(kinds, False)
        wholes = _wholes(sense)
        for kind in kinds[1:]:
            # An antler is a horn, and horns are parts of goats and of bulls; of which is not inherited.
            # Nor is anything from the top of WordNet, where every location is a part of space.
            if len(kind.part_holonyms()) == 1 and kind.lexname() != "noun.Tops":
                wholes += _wholes(kind)
        for whole in wholes:  # grows while it is read
            if whole not in found:
                found[whole] = True
                wholes += _wholes(whole)
        del found[sense]
        return found

    @cached_property
    def _everyday_senses(self) -> tuple[Counter[int], int]:
        """How many senses met in WordNet's tagged text lie under each offset, and in all.

        This scans the two noun files, because nltk takes seconds to build so many objects.
        """
        everyday: set[str] = set()
        with self.wordnet.open("index.noun") as stream:
            for line in stream.read().splitlines():
                if line[:1].strip():
                    fields = line.split()
                    first = len(fields) - int(fields[2])  # tagged senses come first, after their number
                    everyday.update(fields[first : first + int(fields[first - 1])])
        with self.wordnet.open("data.noun") as stream:
            lines = {line[:8]: line for line in stream.read().splitlines()}

        @cache
        def above(offset: str) -> frozenset[int]:
            parents = _HYPERNYM_POINTER.findall(lines[offset].partition("|")[0])
            return frozenset([int(offset)]).union(*map(above, parents))

        return Counter(offset for sense in everyday for offset in above(sense)), len(everyday)


def _wholes(sense: Sense) -> list[Sense]:
    """A sense's wholes. Only named things are parts of a named one: Maui of Hawaii, not sea of Earth."""
    is_named = bool(sense.instance_hypernyms())
    return sorted(whole for whole in sense.part_holonyms() if is_named or not whole.instance_hypernyms())


def _plain(name: str) -> str:
    """Lower case, without accents or curly apostrophes, as WordNet's index is."""
    letters = unicodedata.normalize("NFKD", name.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).strip()
