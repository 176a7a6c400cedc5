import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.links import read_groups, read_networks
from tests.reading.samples import save


def edges(networks):
    ends = [
        (networks.nodes[a], networks.nodes[b]) for a, b in zip(networks.first, networks.second, strict=True)
    ]
    return [dict(zip(ends, weights.tolist(), strict=True)) for weights in networks.weights.values()]


@pytest.mark.parametrize(
    "text",
    [
        "a,b,0.5\n#3,b,2",
        "# from a survey\nfrom,to,strength\na,b,0.5\n#3,b,2",
        "Citations\n\nsource;target;score\na;b;0,5\n#3;b;2",
        ",weight,target,source,note\n0,0.5,b,a,x\n1,2,b,#3,y",
        ",source,target,weight\n0,a,b,0.5\n1,#3,b,2",
        ",u,v,w\n0,a,b,0.5\n1,#3,b,2",
        "Edges\na,b,0.5\n#3,b,2",
    ],
)
def test_edges(tmp_path, text):
    assert edges(read_networks(save(tmp_path, text))) == [{("a", "b"): 0.5, ("#3", "b"): 2}]


@pytest.mark.parametrize("header", ["", "gene_a\tgene_b\n", "Source\tTarget\n"])
def test_edges_without_weights(tmp_path, header):
    found = read_networks(save(tmp_path, header + "EGFR\tKRAS\nBRAF\tMYC\n"))
    assert edges(found) == [{("EGFR", "KRAS"): 1, ("BRAF", "MYC"): 1}]


def test_each_score_of_a_string_table_is_a_network(tmp_path):
    text = "protein1 protein2 fusion coexpression combined_score\n"
    text += "9606.A 9606.B 0 62 173\n9606.A 9606.C 5 0 200\n"
    found = read_networks(save(tmp_path, text, "links.txt"))
    assert {name: weights.tolist() for name, weights in found.weights.items()} == {
        "fusion": [0, 5],
        "coexpression": [62, 0],
        "combined_score": [173, 200],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b,1\nb,c,-1", "line 2, column 3: a weight"), ("a,b\nb,", "line 2: an edge"), ("a\nb", "two cells")],
)
def test_a_line_that_is_no_edge_is_named(tmp_path, text, message):
    with pytest.raises(HmlcError, match=message):
        read_networks(save(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        "a,x\nb,y\n#3,x",
        "photo,site\na,x\nb,y\n#3,x",
        "# patients\n,Group,ID\n0,x,a\n1,y,b\n2,x,#3",
        "Patient groups\na,x\nb,y\n#3,x",
        "group\na,1\nb,2\n#3,1",
        ",0\na,1\nb,2\n#3,1",
    ],
)
def test_groups(tmp_path, text):
    assert read_groups(save(tmp_path, text), ["a", "b", "#3"]).tolist() == [0, 1, 0]
