"""Users' names as text in a figure: never markup, never too long, and in a font that has their letters."""

import unicodedata
from collections.abc import Iterable

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

FONT = "DejaVu Sans"  # comes with matplotlib
_UNSHOWABLE = {"Cc", "Cs", "Cn", "Zl", "Zp"}
_DIRECTION_MARKS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def label(text: str, most: int = 48) -> str:
    """`text` on one line of at most `most` characters, for matplotlib to show literally.

    A phrase is cut at its end, but a path or a numbered name in the middle, since those differ at their ends.
    """
    text = "".join(map(_showable, text))
    if len(text) > most:
        tail = 0 if text.count(" ") > 1 and text[-1].isalpha() else (most - 1) // 3
        text = f"{text[: most - 1 - tail]}…{text[len(text) - tail :]}"
    return text.replace("$", r"\$")


def width(text: str, points: float) -> float:
    """About how many inches a line of text takes."""
    ems = sum(1.0 if unicodedata.east_asian_width(c) in "WF" or c.isupper() else 0.58 for c in text)
    return ems * points / 72


def fonts_for(characters: Iterable[str]) -> tuple[list[str], set[str]]:
    """The installed font families that together have these characters, and the characters that none has."""
    lacking = _lacking(font_manager.findfont(FONT), set(characters) - {"\n"})
    families = [FONT]
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        regular = font.style == "normal" and font.weight in (400, "normal")
        if lacking and regular and font.name not in families and "Last Resort" not in font.name:
            still = _lacking(font.fname, lacking)
            if still != lacking:
                families.append(font.name)
            lacking = still
    return families, lacking


def _lacking(font_file: str, characters: set[str]) -> set[str]:
    try:
        font = FT2Font(font_file)
    except (OSError, RuntimeError):  # removed since matplotlib listed the fonts
        return characters
    return {character for character in characters if not font.get_char_index(ord(character))}


def _showable(character: str) -> str:
    if (
        unicodedata.category(character) in _UNSHOWABLE
        or unicodedata.bidirectional(character) in _DIRECTION_MARKS
    ):
        return character.encode("unicode_escape").decode()
    return character
