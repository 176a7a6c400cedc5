import gzip
import sys

import numpy as np
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.read import read_scores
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


def test_small_files_and_pipes_need_no_heavy_library(tmp_path):
    np.save(tmp_path / "s.npy", [[0.5], [0.25]])
    save(tmp_path, gzip.compress(TABLE), "s.gz")
    program = (
        "import sys; from hmlc_cli.reading.read import read_scores; "
        "print([dense(read_scores(name)).sum().item() for name in sys.argv[1:]], "
        "set(sys.modules) & set('torch sklearn numba scipy pyarrow openpyxl h5py'.split()))"
    )
    script = f'mkdir spool; cat s.gz | TMPDIR=spool {sys.executable} -c "{program}" - <(cat s.npy) s.npy'
    assert shell(script, tmp_path).stdout == "[0.75, 0.75, 0.75] set()\n"
    assert not list((tmp_path / "spool").iterdir())
