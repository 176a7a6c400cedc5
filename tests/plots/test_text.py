import io
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.plots.canvas import add_title, fonts_for, house_style, label, save
from hmlc_cli.plots.lines import Line, Panel, draw_lines
from hmlc_cli.plots.matrices import draw_confusions
from hmlc_cli.plots.pictures import Card, Ranked, draw_attention, draw_rankings
from hmlc_cli.plots.scatter import draw_embeddings
from hmlc_cli.plots.tree import draw_tree

# Each name, and how a figure shows it.
NAMES = {
    r"$\frac{$": r"$\frac{$",
    r"a\$b$": r"a\$b$",
    "_hidden": "_hidden",
    "a\x00\x1b\nb": r"a\x00\x1b\nb",
    "<&\ud800\uffff\u202e": r"<&\ud800\uffff\u202e",
    "кот 猫 قط": "кот 猫 قط",
}
TREE = Hierarchy(list(NAMES), [(0, 1), (0, 2), (3, 4), (3, 5)])
CARDS = [Card("$x^$", Image.new("RGB", (8, 6)), [Ranked(name, 1, 0.5, 1) for name in NAMES])]
FIGURES = {
    "lines": lambda: draw_lines([Panel("$x^$", "$y_$", [Line(name, [1], [1]) for name in NAMES])], "$^$"),
    "ticks": lambda: draw_lines([Panel("x", "y", [Line("", [1], [1])], ticks=dict(enumerate(NAMES)))]),
    "tree": lambda: draw_tree(TREE, np.array([0, 1, np.nan, 0.5, 0.5, 0.5])),
    "matrix": lambda: draw_confusions(list(NAMES), [np.eye(6, dtype=int)], ["$^$"], ""),
    "scatter": lambda: draw_embeddings({"a": np.arange(12.0).reshape(6, 2)}, TREE, ""),
    "rankings": lambda: draw_rankings(CARDS, (0, 1)),
    "attention": lambda: draw_attention(CARDS, [np.ones((6, 2, 2))], ""),
}


def saved(draw, form):
    with house_style():
        figure = draw()
        add_title(figure, r"$\title$")
        save(figure, file := io.BytesIO(), form, dpi=30)
    return file.getvalue()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FIGURES)
def test_any_name_is_shown_literally(kind):
    text = "\n".join(ElementTree.fromstring(saved(FIGURES[kind], "svg")).itertext())
    assert [shown for shown in NAMES.values() if shown not in text] == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form, start", [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_each_format_takes_any_name_and_is_reproducible(form, start):
    content = saved(FIGURES["tree"], form)
    assert content.startswith(start) and content == saved(FIGURES["tree"], form)


def test_a_long_name_keeps_what_tells_it_apart():
    assert label("experiments/first/run17.h5", 19) == "experiments/…n17.h5"
    assert label("Sport and leisure facilities", 18) == "Sport and leisure…"


def test_another_font_supplies_what_the_usual_one_lacks():
    families, lacking = fonts_for("a\N{MATHEMATICAL BOLD SCRIPT CAPITAL A}\U0010fffd")
    assert len(families) == 2 and lacking == {"\U0010fffd"}
