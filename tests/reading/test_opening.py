import gzip
import sys

import numpy as np
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.limits import NESTING
from hmlc_cli.reading import opening
from hmlc_cli.reading.read import read_labels, read_names, read_scores
from tests.reading.samples import save
from tests.support import shell

TABLE = b"id,cat\na,0.5\nb,0.25\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (gzip.compress(TABLE * 100, mtime=0)[:-12], "damaged or cut short"),
        (TABLE.decode().encode("utf-16")[:-1], "damaged or cut short"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "old or password-protected Excel"),
        (b"ARROW1" + bytes(100), "Parquet"),
        (b"\x7fELF" + bytes(100), "neither text nor"),
        (b"<!DOCTYPE html>\n<html></html>", "XML or HTML"),
    ],
)
def test_unreadable_files_say_what_they_are(tmp_path, content, message):
    with pytest.raises(HmlcError, match=rf"table\.csv.*{message}"):
        read_scores(save(tmp_path, content))


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(HmlcError, match=r"nothing\.csv: No such file"):
        read_scores(tmp_path / "nothing.csv")
    with pytest.raises(HmlcError, match="is a folder"):
        read_scores(tmp_path)


def test_pipes_are_read_without_heavy_libraries(tmp_path):
    np.save(tmp_path / "s.npy", [[0.5], [0.25]])
    save(tmp_path, gzip.compress(TABLE), "s.gz")
    program = (
        "import sys; from hmlc_cli.reading.read import read_scores; "
        "print([read_scores(name).values.__array__().sum().item() for name in sys.argv[1:]], "
        "set(sys.modules) & set('torch sklearn numba scipy pandas openpyxl h5py'.split()))"
    )
    script = f'mkdir spool; cat s.gz | TMPDIR=spool {sys.executable} -c "{program}" - <(cat s.npy) s.npy'
    assert shell(script, tmp_path).stdout == "[0.75, 0.75, 0.75] set()\n"
    assert not list((tmp_path / "spool").iterdir())


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "кот"), ("cp1250", "kůň"), ("cp1252", "café")])
def test_a_legacy_encoding_is_never_guessed(tmp_path, encoding, name):
    rows = "".join(f"r{number},dog\n" for number in range(20_000))  # so that the first odd byte comes late
    path = save(tmp_path, f"id,labels\n{rows}last,{name}\n", encoding=encoding)
    with pytest.raises(HmlcError, match=r"table\.csv is not UTF-8 text, near .*last,.*--encoding"):
        read_labels(path)
    with opening.encodings(f"{path}={encoding}"):
        assert set(read_labels(path).names) == {"dog", name}


@pytest.mark.parametrize(
    "start", ["", "id,a\nx,1\n", "@relation r\n", ">P1\nMK\n", "__label__a ", "1 1:1\n2 "]
)
def test_a_line_past_the_limit_is_refused_before_it_is_read(tmp_path, monkeypatch, start):
    monkeypatch.setattr(opening, "LINE_BYTES", 1 << 20)
    cut_short = gzip.compress(start.encode() + b"A" * (20 << 20), 1)[:-100]
    with pytest.raises(HmlcError, match=r"big\.gz has a line of over 1 MiB"):
        read_labels(save(tmp_path, cut_short, "big.gz"))


def test_json_on_one_line_is_limited_only_by_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "LINE_BYTES", 1 << 20)
    path = save(
        tmp_path, gzip.compress(b'[{"id": "a", "labels": ["cat"]}' + b" " * (20 << 20) + b"]", 1), "big.gz"
    )
    assert read_labels(path).names == ["cat"]
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "50")
    with pytest.raises(HmlcError, match=r"big\.gz needs .* of memory"):
        read_labels(path)


@pytest.mark.parametrize("depth", [NESTING + 1, 100_000])
@pytest.mark.parametrize(
    ("opens", "closes"), [("[", "]"), ('{"a":', "}"), ('<labels name="a">', "</labels>")]
)
def test_nesting_past_the_limit_is_refused(tmp_path, opens, closes, depth):
    with pytest.raises(HmlcError, match=r"deep\.txt.* is nested over \d+ deep"):
        read_names(save(tmp_path, opens * depth + "1" + closes * depth, "deep.txt"))
