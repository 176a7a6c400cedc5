"""One spelling for texts that differ only in letter case, in encoding, or in marks that writers may omit."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

_ARABIC_MARKS = [*range(0x0610, 0x061B), 0x0640, *range(0x064B, 0x0660), 0x0670, *range(0x06D6, 0x06EE)]
_FORMS = {
    "\N{ARABIC LETTER ALEF}": "\u0622\u0623\u0625\u0671",  # with madda, hamza or wasla
    "\N{ARABIC LETTER YEH}": "\N{ARABIC LETTER FARSI YEH}\N{ARABIC LETTER ALEF MAKSURA}",
    "\N{ARABIC LETTER KAF}": "\N{ARABIC LETTER KEHEH}",
    "\N{ARABIC LETTER HEH}": "\u0629\u06c0\u06c1\u06d5",  # teh marbuta, and the Persian and Urdu forms
    **{str(digit): chr(0x0660 + digit) + chr(0x06F0 + digit) for digit in range(10)},
    # Turkish has two letters i, and which of them a capital stands for depends on the language.
    "i": "\N{LATIN SMALL LETTER DOTLESS I}",
    "": "\N{COMBINING DOT ABOVE}" + "".join(map(chr, _ARABIC_MARKS)),
}
# Words of a letter and what replaces it, if anything. A model keeps the list by which it read its texts.
VARIANTS = " ".join(variant + usual for usual, variants in _FORMS.items() for variant in variants)


def normalise(text: str, variants: str = VARIANTS) -> str:
    if text.isascii():
        return text.lower()
    return _replacer(variants)(unicodedata.normalize("NFKC", text).casefold())


@cache
def _replacer(variants: str) -> Callable[[str], str]:
    """Most texts have no variant, and a pattern passes over those far faster than `str.translate`."""
    usual = {word[0]: word[1:] for word in variants.split()}
    pattern = re.compile(f"[{re.escape(''.join(usual))}]" if usual else "(?!)")
    return lambda text: pattern.sub(lambda found: usual[found[0]], text)
