"""Short texts in many scripts: which program is a translated message from?

python -m tests.benchmarks.text_languages [LANGUAGE ...]

It reads the gettext catalogues installed under /usr/share/locale, so its figures compare methods within one
language on one machine. The peers are linear SVMs on TF-IDF of words, of runs of 1 to 4 letters
or digits, and of such runs with the punctuation too.
"""

import gettext
import re
import sys
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import LabelMatrix
from hmlc_cli.sparse.evidence import Effort
from hmlc_cli.sparse.model import Training, fit_indexer
from hmlc_cli.sparse.targets import make_targets
from hmlc_cli.text.vectoriser import Records

LANGUAGES = ["de", "fi", "ru", "ja", "zh_CN"]
ROWS = 4000
CHARACTERS = {"analyzer": "char_wb", "ngram_range": (1, 4)}
PEERS = {
    "words": {},
    "letters": CHARACTERS | {"preprocessor": lambda text: re.sub(r"[\W_]+", " ", text.lower())},
    "characters": CHARACTERS,
}


def messages(language):
    """Texts, each one's program, and the number of programs."""
    programs = {}
    paths = sorted(Path("/usr/share/locale", language, "LC_MESSAGES").glob("[!i]*.mo"))  # not iso-codes
    for number, path in enumerate(paths):
        try:
            with open(path, "rb") as file:
                catalogue = gettext.GNUTranslations(file)._catalog
        except (UnicodeDecodeError, IndexError):  # a header that Python's gettext cannot read
            continue
        for original, text in catalogue.items():
            if isinstance(original, str) and len(original) > 30:
                programs[" ".join(text.split())] = number
    chosen = np.random.default_rng(0).permutation(len(programs))[:ROWS]
    return np.array([*programs], object)[chosen].tolist(), np.array([*programs.values()])[chosen], len(paths)


def accuracies(language):
    texts, given, count = messages(language)
    cut = len(texts) // 2
    tree = Hierarchy(["_" * (j + 1) for j in range(count)])  # names that hold no word
    targets = make_targets(LabelMatrix(np.eye(count, dtype=np.int8)[given[:cut]]), tree)
    training = Training(list(map(str, range(cut))), Records(texts[:cut]), targets, np.arange(cut), tree)
    indexer = fit_indexer(training, Effort()).indexer
    found = {"hmlc": indexer.assigned(Records(texts[cut:])).argmax(axis=1)}
    for name, terms in PEERS.items():
        peer = make_pipeline(TfidfVectorizer(sublinear_tf=True, **terms), LinearSVC(random_state=0))
        found[name] = peer.fit(texts[:cut], given[:cut]).predict(texts[cut:])
    return {name: np.mean(guesses == given[cut:]) for name, guesses in found.items()}


if __name__ == "__main__":
    for language in sys.argv[1:] or LANGUAGES:
        print(language, *(f"{name} {share:.3f}" for name, share in accuracies(language).items()), flush=True)
