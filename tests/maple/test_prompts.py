import gzip

import numpy as np
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.pretrained.class_names import class_prompts, embed_classes, read_word_vectors
from tests.maple.toys import pretrained

UNITS = "Industrial, Commercial and Transport Units"
CHILDREN = ["airplane", "cars", "court", "dock", "ship", "storage_tanks"]
FIGURE_4 = Hierarchy.from_pairs(
    [("Artificial Surfaces", UNITS), *((UNITS, name) for name in CHILDREN)], ["alone"]
)
VECTORS = {"the": [1, 1, 1], "cat": [1, 0, 0], "café": [0, 0.5, 0], "pet": [0, 0, -2]}
GLOVE = "".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in VECTORS.items()).encode()
BINARY = b"4 3\n" + b"".join(
    f"{w} ".encode() + np.array(v, "<f4").tobytes() + b"\n" for w, v in VECTORS.items()
)


def test_prompts_follow_the_papers_figure_4():
    prompts = dict(zip(FIGURE_4.names, class_prompts(FIGURE_4), strict=True))
    assert prompts["ship"] == f"The category 'ship' which is a subcategory of {UNITS}."
    assert prompts[UNITS] == (
        f"The category '{UNITS}' which is a subcategory of Artificial Surfaces and includes subcategories "
        "like airplane, cars, court, dock, ship, and storage tanks."
    )
    assert prompts["Artificial Surfaces"] == (
        f"The category 'Artificial Surfaces' which includes subcategories like {UNITS}."
    )
    assert prompts["alone"] == "The category 'alone'."


def test_sentences_are_those_of_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    folder = pretrained("all-MiniLM-L6-v2")
    expected = SentenceTransformer(str(folder), device="cpu").encode(class_prompts(FIGURE_4))
    np.testing.assert_allclose(embed_classes(FIGURE_4, "all-MiniLM-L6-v2"), expected, atol=1e-5)


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        b"4 3\n" + GLOVE,
        BINARY,
        gzip.compress(BINARY),
        GLOVE.decode().replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["glove", "word2vec", "binary", "gzip", "windows"],
)
def test_word_vector_files(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    table = read_word_vectors(str(tmp_path / "vectors"), {"the", "café", "pet", "dog"})
    assert {word: vector.tolist() for word, vector in table.items()} == {
        w: VECTORS[w] for w in ("the", "café", "pet")
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BINARY[:-5], "ends within word 4"),
        (GLOVE[:-4], "line 4: 'pet'"),
        (b"id,cat\n", "line 1: 'id,cat' is not followed by a word vector"),
    ],
)
def test_damaged_word_vector_files(tmp_path, content, message):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(HmlcError, match=message):
        read_word_vectors(str(tmp_path / "vectors"), {"pet"})


def test_word_vectors_mix_a_class_with_its_relatives(tmp_path):
    (tmp_path / "vectors").write_bytes(GLOVE)
    vectors = embed_classes(Hierarchy(["pet", "Cat", "xyzzy", "plugh"], [(0, 1)]), str(tmp_path / "vectors"))
    np.testing.assert_allclose(vectors[:2] * 5**0.5, [[1, 0, -2], [2, 0, -1]], atol=1e-6)
    assert not np.allclose(vectors[2], vectors[3])
