"""Helpers that tests and benchmarks share."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("HMLC_DATA", REPOSITORY.parent / "shared" / "data"))

# `hmlc` on this PATH belongs to the interpreter that runs the tests.
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def needs_data(folder):
    """Mark a test that reads third-party data, which is not part of the repository."""
    return pytest.mark.skipif(
        not (DATA / folder).exists(), reason=f"needs the third-party data {folder} (set HMLC_DATA)"
    )


def shell(script, cwd=None, check=True, env=None, timeout=300):
    """Run a bash script of real `hmlc` processes and pipes."""
    result = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=cwd,
        env=ENVIRONMENT | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    assert not check or result.returncode == 0, f"{script}\nexited {result.returncode}: {result.stderr}"
    return result


def import_corel5k():
    """The command that imports the ML-MG paper's Corel5k data."""
    folder = shlex.quote(str(DATA / "corel5k"))
    return (
        f"hmlc import --features {folder}/fileTrain.mat --labels {folder}/corel5k_train_annot.hvecs"
        f" --test-features {folder}/fileTest.mat --test-labels {folder}/corel5k_test_annot.hvecs"
        f" --classes {folder}/corel5k_dictionary.txt --hierarchy {folder}/edges.tsv"
    )
