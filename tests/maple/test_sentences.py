import numpy as np

from hmlc_cli.data.datafile import DataFile
from tests.maple.toys import pretrained


def test_embed_gives_text_with_its_prefix_the_vectors_of_sentence_transformers(hmlc, tmp_path):
    from sentence_transformers import SentenceTransformer

    folder = str(pretrained("intfloat/e5-small-v2"))
    texts = ["Cats purr", "On the migration of birds " * 3000, "Dogs"]
    (tmp_path / "a.csv").write_text("id,title\n" + "".join(f"r{i},{text}\n" for i, text in enumerate(texts)))
    hmlc("import", "a.csv", "--text", "title", "-o", "a.h5")
    flags = ["--precision", "fp32", "--batch-size", 2]
    hmlc("embed", "a.h5", "--text-model", folder, *flags, "-o", "b.h5")
    hmlc("embed", "a.h5", "--like", "b.h5", *flags, "-o", "c.h5")
    with DataFile.open("c.h5") as data:
        np.testing.assert_allclose(
            data.features(), SentenceTransformer(folder).encode(texts, prompt="query: "), atol=1e-4
        )
    assert "are for images" in hmlc("embed", "a.h5", "--image-size", 64, "-o", "d.h5", status=2).stderr
