"""The look that all figures share, and saving one."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from hmlc_cli.errors import listing
from hmlc_cli.plots.text import FONT, fonts_for, label

log = logging.getLogger(__name__)

Format = Literal["png", "svg", "pdf"]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
GREY = "#767676"
MOST_PIXELS = 1e8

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


def save(figure: Figure, file: BinaryIO, form: Format, dpi: int = 150) -> None:
    """Write the figure, enlarged or trimmed to what it shows."""
    texts = figure.findobj(Text)
    families, lacking = fonts_for(character for text in texts for character in text.get_text())
    if len(families) > 1:
        for text in texts:
            text.set_fontfamily([*families, "sans-serif"])
    if lacking and form != "svg":
        log.warning(
            "no installed font has %s, which will show as boxes; write SVG, or install one such as Noto Sans",
            listing(sorted(lacking)),
        )
    if form == "png" and dpi > (most := int(math.sqrt(MOST_PIXELS / figure.get_size_inches().prod()))):
        log.info("using %d dpi to keep the image within memory; SVG and PDF have no such limit", most)
        dpi = most
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(file, format=form, dpi=dpi, bbox_inches="tight", metadata=_METADATA[form])
