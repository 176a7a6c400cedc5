"""The look that all figures share, and saving one.

Users' names are text in a figure: never markup, never too long, and in a font that has their letters.
"""

import logging
import math
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from hmlc_cli.errors import listing

log = logging.getLogger(__name__)

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
GREY = "#767676"
MOST_PIXELS = 1e8
FONT = "DejaVu Sans"  # comes with matplotlib
_UNSHOWABLE = {"Cc", "Cs", "Cn", "Zl", "Zp"}
_DIRECTION_MARKS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}

_STYLE = {
    "font.family": [FONT, "sans-serif"],  # the second is for an SVG viewer that lacks the first
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",  # text stays text, to search and edit
    "svg.hashsalt": "hmlc",
}
# Without a date, the same input gives the same bytes.
_METADATA: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this. It also sets aside any matplotlibrc, which might ask for LaTeX."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def grid(count: int, most_columns: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels of `size` inches each, in rows as even as they can be."""
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    figure = Figure(figsize=(columns * size[0], rows * size[1]), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def add_title(figure: Figure, title: str) -> None:
    """Above all else; `save` makes room for it."""
    figure.text(0.5, 1 + 0.05 / figure.get_figheight(), label(title, 200), ha="center", va="bottom", size=12)


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Beside a lone panel, else below. The figure grows, so that the panels keep their size."""
    texts = [label(name, 60) for name in handles]
    entry = 0.6 + max(width(text, 9) for text in texts)
    if len(figure.axes) == 1 and len(texts) <= 16:
        figure.set_figwidth(figure.get_figwidth() + entry)
        figure.legend(handles.values(), texts, loc="outside right center")
        return
    columns = max(1, int(figure.get_figwidth() / entry))
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(texts) / columns))
    figure.legend(handles.values(), texts, loc="outside lower center", ncols=columns)


def save(figure: Figure, file: BinaryIO, form: str, dpi: int = 150) -> None:
    """Write the figure, enlarged or trimmed to what it shows."""
    texts = figure.findobj(Text)
    families, lacking = fonts_for(character for text in texts for character in text.get_text())
    if len(families) > 1:
        for text in texts:
            text.set_fontfamily([*families, "sans-serif"])
    if lacking and form != "svg":
        log.warning("no font has %s; write SVG, or install one such as Noto Sans", listing(sorted(lacking)))
    if form == "png" and dpi > (most := int(math.sqrt(MOST_PIXELS / figure.get_size_inches().prod()))):
        log.info("using %d dpi to keep the image within memory; SVG and PDF have no such limit", most)
        dpi = most
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(file, format=form, dpi=dpi, bbox_inches="tight", metadata=_METADATA[form])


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
    is_control = unicodedata.category(character) in _UNSHOWABLE
    if is_control or unicodedata.bidirectional(character) in _DIRECTION_MARKS:
        return character.encode("unicode_escape").decode()
    return character
