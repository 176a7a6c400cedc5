import pytest

from hmlc_cli.formats.links import read_edges, read_groups
from tests.reading.samples import save

IDS = ["a", "b", "#3"]


@pytest.mark.parametrize(
    "text",
    [
        "a,b,0.5\n#3,b,2",
        "# from a survey\nfrom,to,strength\na,b,0.5\n#3,b,2",
        "Citations\n\nsource;target;score\na;b;0,5\n#3;b;2",
        ",weight,target,source,note\n0,0.5,b,a,x\n1,2,b,#3,y",
    ],
)
def test_edges(tmp_path, text):
    assert read_edges(save(tmp_path, text), IDS).toarray().tolist() == [[0, 0.5, 0], [0.5, 0, 2], [0, 2, 0]]


@pytest.mark.parametrize("text", ["a,x\nb,y\n#3,x", "# patients\n,Group,ID\n0,x,a\n1,y,b\n2,x,#3"])
def test_groups(tmp_path, text):
    assert read_groups(save(tmp_path, text), IDS).tolist() == [0, 1, 0]
