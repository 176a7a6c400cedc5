"""Finding WordNet on this machine, and opening it through nltk."""

from __future__ import annotations

import io
import os
import warnings
import zipfile
from pathlib import Path
from typing import Any

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader, WordNetError

from hmlc_cli.errors import HmlcError

SYSTEM_FOLDERS = ("/usr/share/wordnet", "/usr/share/wordnet-3.0", "/usr/local/WordNet-3.0")

_DATA_FILE = "data.noun"
_PLACES_WITHIN = ("", "dict", "wordnet", "wordnet.zip", "corpora/wordnet", "corpora/wordnet.zip")
# The lexicographer files in numeric order, from lexnames(5WN). Debian's package leaves the list out.
_LEXNAMES = {
    "adj": "all pert",
    "adv": "all",
    "noun": "Tops act animal artifact attribute body cognition communication event feeling food group "
    "location motive object person phenomenon plant possession process quantity relation shape state "
    "substance time",
    "verb": "body change cognition communication competition consumption contact creation emotion motion "
    "perception possession social stative weather",
}


def find_wordnet(given: str | Path | None = None) -> Path | None:
    """The folder or zip that holds the WordNet database, or None if there is none.

    Without `given`, look in $WNSEARCHDIR, $WNHOME, NLTK's data folders and the system's, in that order.
    """
    if given is not None:
        places = [Path(given).expanduser()]
    else:
        named = [os.environ[name] for name in ("WNSEARCHDIR", "WNHOME") if os.environ.get(name)]
        places = [Path(place) for place in (*named, *nltk.data.path, *SYSTEM_FOLDERS)]
    for path in (place / within for place in places for within in _PLACES_WITHIN):
        if os.path.isfile(path / _DATA_FILE) or _folder_in_zip(path) is not None:
            return path.resolve()
    return None


def fetch_wordnet() -> Path:
    """Where WordNet is, after downloading it into NLTK's data folder if this machine lacks it."""
    if found := find_wordnet():
        return found
    cause = "it is not where NLTK was to put it"
    try:
        nltk.download("wordnet", quiet=True, raise_on_error=True, print_error_to=io.StringIO())
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split())
    if found := find_wordnet():
        return found
    raise HmlcError(
        f"cannot download WordNet ({cause}); install the system package wordnet-base, "
        "or copy nltk_data from a machine with a network"
    )


def open_wordnet(given: str | Path | None = None) -> WordNet:
    """Open the WordNet at `given`, or else the first that `find_wordnet` finds. It never downloads."""
    path = find_wordnet(given)
    if path is None and given is not None:
        raise HmlcError(
            f"{given}: no WordNet here; --wordnet takes the folder or zip that holds {_DATA_FILE}"
        )
    if path is None:
        raise HmlcError(
            "WordNet is not installed; get it with: hmlc fetch wordnet (or point --wordnet at a copy)"
        )
    # nltk reads corpora only from folders registered on its data path.
    folder = str(path if path.is_dir() else path.parent)
    if folder not in nltk.data.path:
        nltk.data.path.append(folder)
    try:
        root = str(path) if path.is_dir() else nltk.data.ZipFilePathPointer(str(path), _folder_in_zip(path))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The multilingual functions")
            wordnet = WordNet(root, None)
            wordnet.check()
            return wordnet
    except (OSError, ValueError, StopIteration, WordNetError, zipfile.BadZipFile) as error:
        raise HmlcError(
            f"{path}: this WordNet is damaged or incomplete ({error}); install it again"
        ) from None


def _folder_in_zip(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if name.rpartition("/")[2] == _DATA_FILE]
    except (OSError, zipfile.BadZipFile):
        return None
    return members[0].removesuffix(_DATA_FILE) if members else None


class WordNet(WordNetCorpusReader):
    """nltk's reader, for databases that lack the two files which only NLTK's own copy always has."""

    def open(self, file: str) -> Any:
        if file != "lexnames":
            return super().open(file)
        names = [f"{pos}.{name}" for pos, group in _LEXNAMES.items() for name in group.split()] + ["adj.ppl"]
        return io.StringIO("".join(f"{number} {name} 0\n" for number, name in enumerate(names)))

    def map_wn(self, version: str = "wordnet") -> None:
        """Skip the mapping for other languages, which needs `index.sense`."""

    def check(self) -> None:
        """Fail now if the nouns, which nltk reads only on demand, are cut short."""
        offsets = [offset for by_pos in self._lemma_pos_offset_map.values() for offset in by_pos.get("n", ())]
        with self.open(_DATA_FILE) as stream:
            stream.seek(max(offsets))
            if not stream.readline().startswith(f"{max(offsets):08d}"):
                raise WordNetError(f"{_DATA_FILE} does not match its index")

    def base_forms(self, word: str) -> list[str]:
        """Every noun that a word may be: `glasses` is itself and the plural of `glass`."""
        return self._morphy(word, "n")
