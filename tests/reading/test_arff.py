import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_dataset
from tests.reading.samples import by_name, dense, positives, save

HEADER = """% a comment
@RELATION '{relation}'

@attribute size REAL % another
@attribute 'coat colour' {{'dark, plain', light, 5%}}
@attribute cat {{0,1}}
@attribute 'Swainson\\'s Thrush' {{yes, no}}
@data
""".replace("5%", "'5%'")
DENSE = "1.5,'dark, plain',1,no\n?, light ,0,yes\n0,?,?,yes\n"
SPARSE = "{0 1.5, 2 1, 3 no}\n{0 ?,1 light}, {2}\n{1 ?, 2 ?}\n"
THRUSH = "Swainson's Thrush"
XML = f"""<labels xmlns="http://mulan.sourceforge.net/labels">
<label name="{THRUSH}"><label name="cat"/></label></labels>"""


def arff(folder, rows=DENSE, relation="pets: -C -2", name="pets-train.arff"):
    return save(folder, HEADER.format(relation=relation) + rows, name)


@pytest.mark.parametrize("rows", [DENSE, SPARSE, DENSE.replace("\n", "\r\n\r\n")])
def test_dense_and_sparse_rows_agree(tmp_path, rows):
    labels, features = read_dataset(arff(tmp_path, rows))
    assert (labels.names, dense(labels).tolist()) == (["cat", THRUSH], [[1, 0], [0, 1], [-1, 1]])
    assert features.names == ["size", "coat colour=dark, plain", "coat colour=light", "coat colour=5%"]
    values = [list(row.values()) for row in by_name(features).values()]
    assert values == [[1.5, 1, 0, 0], [None, 0, 1, 0], [0, None, None, None]]


def test_the_xml_beside_the_file_outranks_the_relation_and_nests_classes(tmp_path):
    save(tmp_path, XML, "pets.xml")
    labels, _ = read_dataset(arff(tmp_path, relation="pets: -C 2"))
    assert labels.names == ["cat", THRUSH]
    assert labels.hierarchy.pairs() == [(THRUSH, "cat")]


@pytest.mark.parametrize("relation", ["pets", "pets: -C 2-weka.filters.unsupervised.attribute.Remove-R1-2"])
def test_labels_are_never_guessed(tmp_path, relation):
    path = arff(tmp_path, relation=relation)
    with pytest.raises(HmlcError, match="--label-xml"):
        read_dataset(path)
    for options in (
        ReadOptions(label_columns="-2.."),
        ReadOptions(classes=["cat", THRUSH]),
        ReadOptions(label_xml=str(save(tmp_path, XML, "x.xml"))),
    ):
        assert read_dataset(path, options)[0].names == ["cat", THRUSH]


def clus(folder, declared, *rows):
    head = "@RELATION r\n@ATTRIBUTE gene key\n@ATTRIBUTE x numeric\n"
    head += f"@ATTRIBUTE class hierarchical {declared}\n@DATA\n"
    return read_dataset(save(folder, head + "".join(f"g{i},0.5,{row}\n" for i, row in enumerate(rows))))[0]


def test_a_clus_tree_names_classes_by_path_and_implies_ancestors(tmp_path):
    labels = clus(tmp_path, "1/2/3,1,2,2/1,1/2,2/1", "1/2/3@2", "2/1", "?")
    assert positives(labels) == {"g0": {"1", "1/2", "1/2/3", "2"}, "g1": {"2", "2/1"}, "g2": set()}
    assert dense(labels)[2].tolist() == [-1] * 5
    assert sorted(labels.hierarchy.pairs()) == [("1", "1/2"), ("1/2", "1/2/3"), ("2", "2/1")]


def test_a_clus_dag_drops_its_root(tmp_path):
    labels = clus(tmp_path, "a/c,root/a,root/b,b/c,c/d", "c", "a", "root")
    assert positives(labels) == {"g0": {"a", "b", "c"}, "g1": {"a"}, "g2": set()}
    assert sorted(labels.names) == ["a", "b", "c", "d"]


def test_a_shallow_tree_is_not_taken_for_a_dag(tmp_path):
    assert clus(tmp_path, "1,2,1/2,2/1", "1", "2").names == ["1", "2", "1/2", "2/1"]


def test_an_undeclared_class_names_its_line(tmp_path):
    with pytest.raises(HmlcError, match="line 7: the class '1/9' is not declared"):
        clus(tmp_path, "1,1/2", "1/2", "1/9")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,light,1,no\n1,light,1\n", "line 10 has 3 values for 4 attributes"),
        ("1,pink,1,no\n", "line 9: 'coat colour' is 'pink', but must be one of"),
        ("big,light,1,no\n", "line 9: 'size' is 'big', but must be a number"),
        ("{0 1, 4 1}\n", "line 9: a sparse row"),
        ("{0 1, 0 2}\n", "line 9: a sparse row"),
        ("{0 1, 2\n", "line 9: a sparse row"),
        ("", "no rows after @data"),
    ],
)
def test_errors(tmp_path, rows, message):
    with pytest.raises(HmlcError, match=message):
        read_dataset(arff(tmp_path, rows))
