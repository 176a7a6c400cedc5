"""A hierarchy written from the leaves up is never read upside down in silence."""

import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.vocabularies.convert import convert_taxonomy


@pytest.fixture
def read(tmp_path):
    def convert(text, form=None):
        (tmp_path / "h.txt").write_text(text)
        return convert_taxonomy(str(tmp_path / "h.txt"), form, [], None, None, "short")

    return convert


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ('[["animal", "cat"], ["animal", "dog"]]', None),
        ('{"nodes": ["animal"], "edges": [["animal", "cat"], ["animal", "dog"]]}', None),
        ("fine_label,coarse_label\ncat,animal\ndog,animal\n", None),
        ("family,species\nanimal,cat\nanimal,dog\n", "paths"),
    ],
)
def test_forms_that_say_which_way_is_up(read, caplog, text, form):
    assert read(text, form).pairs() == [("animal", "cat"), ("animal", "dog")]
    assert "upside down" not in caplog.text


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ('{"cat": ["animal"], "dog": ["animal"]}', None),
        ('[["cat", "animal"], ["dog", "animal"]]', None),
        ("cat,animal\ndog,animal\n", None),
        ("from,to\ncat,animal\ndog,animal\n", None),
        ("species,family\ncat,animal\ndog,animal\n", "paths"),
    ],
)
def test_a_warning_shows_a_doubtful_edge(read, caplog, text, form):
    read(text, form)
    assert "looks upside down: it puts 'cat' above 'animal'" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"cat": "animal", "dog": "animal"}', "give each class its parent"),
        ('{"links": [{"source": "animal", "target": "cat"}]}', "columns parent and child"),
    ],
)
def test_forms_that_are_not_nesting_are_refused(read, text, message):
    with pytest.raises(HmlcError, match=message):
        read(text)
