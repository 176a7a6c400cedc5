"""A hierarchy written from the leaves up is never read upside down in silence."""

import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.vocabularies.load import open_hierarchy, read_hierarchy


@pytest.fixture
def read(tmp_path):
    def convert(text, form=None, **options):
        (tmp_path / "h.txt").write_text(text)
        return read_hierarchy(open_hierarchy(tmp_path / "h.txt"), form, **options)

    return convert


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ('[["animal", "cat"], ["animal", "dog"]]', None),
        ('{"nodes": ["animal"], "edges": [["animal", "cat"], ["animal", "dog"]]}', None),
        ("fine_label,coarse_label\ncat,animal\ndog,animal\n", None),
        ('[{"name": "cat", "parent": "animal"}, {"name": "dog", "parent": "animal"}]', None),
        ("child,parent\ncat,animal\ndog,animal\n", None),
        ("family,species\nanimal,cat\nanimal,dog\n", "paths"),
    ],
)
def test_forms_that_say_which_way_is_up(read, text, form):
    assert read(text, form).pairs() == [("animal", "cat"), ("animal", "dog")]


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ('{"cat": ["animal"], "dog": ["animal"]}', None),
        ('{"cat": "animal", "dog": "animal"}', None),
        ('[["cat", "animal"], ["dog", "animal"]]', None),
        ("cat,animal\ndog,animal\n", None),
        ("from,to\ncat,animal\ndog,animal\n", None),
        ("species,family\ncat,animal\ndog,animal\n", "paths"),
    ],
)
def test_a_file_that_looks_upside_down_is_refused_unless_as_written(read, text, form):
    with pytest.raises(HmlcError, match=r"(?s)upside down: it puts 'cat' above 'animal'.*--as-written"):
        read(text, form)
    assert [above for above, _ in read(text, form, as_written=True).pairs()] == ["cat", "dog"]


def test_columns_say_which_way_is_up(read):
    assert read("cat,animal\ndog,animal\n", columns=["2", "1"]).pairs() == [
        ("animal", "cat"),
        ("animal", "dog"),
    ]
