from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.summary import statistics, summary_line, tree_lines
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from tests.support import DATA, needs_data

DIAMOND = Hierarchy.from_pairs(
    [("a", "b"), ("a", "c"), ("b", "d"), ("c", "d"), ("d", "e")],
    ["alone"],
    {"d": ClassInfo(part_of=("c",)), "b": ClassInfo(code="1.1", description="two\nlines")},
)


def test_a_singleton_is_neither_root_nor_leaf():
    assert summary_line(DIAMOND) == "6 classes, 5 edges, 1 root, 1 leaf, 1 singleton, depth 4"
    assert statistics(DIAMOND)["classes_per_level"] == [2, 2, 1, 1]
    assert statistics(Hierarchy([]))["depth"] == 0


@needs_data("vocabularies")
def test_the_ml_mg_papers_table_1():
    tags = (DATA / "vocabularies/espgame.txt").read_text().split()
    figures = statistics(load_hierarchy(DATA / "vocabularies/espgame_edges.tsv").over(tags))
    columns = ("nodes", "edges", "roots", "leaves", "singletons", "depth")
    assert [figures[key] for key in columns] == [268, 129, 41, 92, 120, 4]


def test_the_drawing():
    assert list(tree_lines(DIAMOND, ascii_only=True)) == [
        "a",
        "|-- b [1.1] - two lines",
        "|   `-- d",
        "|       `-- e",
        "`-- c",
        "    `-- d (part) (see above)",
        "alone",
    ]


def test_a_deep_ladder_with_countless_paths_draws_a_line_an_edge():
    edges = [(2 * rung + a, 2 * rung + 2 + b) for rung in range(199) for a in (0, 1) for b in (0, 1)]
    lines = list(tree_lines(Hierarchy([str(i) for i in range(400)], edges)))
    assert len(lines) == len(edges) + 2
