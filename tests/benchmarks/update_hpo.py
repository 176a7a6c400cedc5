"""Update the 2020 annotations of the Human Phenotype Ontology to 2025, and compare with a fresh import.

Usage: python -m tests.benchmarks.update_hpo
"""

import csv
import os
import subprocess
import tempfile
from pathlib import Path

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from tests.support import DATA, ENVIRONMENT, shell

FOLDER = DATA / "hpo-releases"


def positives(path):
    with DataFile.open(path) as data:
        rows, columns = data.label_matrix().positives().nonzero()
        ids, keys = data.ids, data.class_keys()
        return {(ids[row], keys[column]) for row, column in zip(rows.tolist(), columns.tolist(), strict=True)}


def main():
    labels, ontology = f"{FOLDER}/genes-{{}}.tsv.gz".format, f"{FOLDER}/hp-{{}}.obo.gz".format
    for year in (2020, 2025):
        shell(f"hmlc import --labels {labels(year)} --hierarchy {ontology(year)} -o {year}.h5")
    command = f"hmlc update 2020.h5 --add 2025.h5 --hierarchy {ontology(2025)} --changes log.tsv -o new.h5"
    _, status, used = os.wait4(subprocess.Popen(command.split(), env=ENVIRONMENT).pid, 0)
    assert status == 0
    print(f"{used.ru_utime + used.ru_stime:.1f} CPU seconds, {used.ru_maxrss / 2**20:.2f} GiB")

    release, updated = load_hierarchy(FOLDER / "hp-2025.obo.gz"), positives("new.h5")
    heirs = {old: name for name, about in release.info.items() for old in about.former}
    with open("log.tsv", newline="") as stream:
        listed = {(line["id"], line["class"]) for line in csv.DictReader(stream, delimiter="\t")}
    lost = {(row, key) for row, key in positives("2020.h5") if (row, heirs.get(key, key)) not in updated}
    print(f"{len(positives('2025.h5') - updated)} positives of a fresh import are missing")
    with DataFile.open("new.h5") as data:
        print(f"{len(set(data.classes) - set(release.names))} classes are retired")
    print(f"{len(lost):,} positives were lost, of which {len(lost - listed)} are not listed")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(Path(scratch))
        main()
