"""CPU time to load, or refuse, large hierarchies: python -m tests.benchmarks.hierarchy_loading"""

import random
import tempfile
import time
from pathlib import Path

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.document import dump_hierarchy
from hmlc_cli.limits import HIERARCHY_BYTES, HIERARCHY_DEPTH
from hmlc_cli.reading.vocabularies.load import load_hierarchy


def as_table(hierarchy):
    return "parent\tchild\n" + "".join(f"{parent}\t{child}\n" for parent, child in hierarchy.pairs())


def as_obo(hierarchy):
    return "".join(
        f"[Term]\nid: {name}\n" + "".join(f"is_a: {hierarchy.names[parent]}\n" for parent in parents)
        for name, parents in zip(hierarchy.names, hierarchy.parents, strict=True)
    )


def measure(label, text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hierarchy")
        path.write_text(text)
        start = time.process_time()
        try:
            edges = len(load_hierarchy(path).edges)
        except HmlcError as error:
            seconds = time.process_time() - start
            print(f"{label}: refused in {seconds:.3f} s: {str(error).removeprefix(str(path))}")
        else:
            seconds = time.process_time() - start
            print(f"{label}: {edges:,} edges in {seconds:.2f} s, {1e6 * seconds / edges:.0f} us an edge")


def main():
    generator = random.Random(0)
    for size in (12_500, 50_000, 200_000):
        edges = [(generator.randrange(child), child) for child in range(1, size) for _ in range(2)]
        hierarchy = Hierarchy([f"class{i}" for i in range(size)], edges)
        for form, write in (("YAML", dump_hierarchy), ("table", as_table), ("OBO", as_obo)):
            measure(f"{size:,} classes, {form}", write(hierarchy))
    for depth in (HIERARCHY_DEPTH, 5000):
        chain = Hierarchy([f"class{i}" for i in range(depth)], [(i, i + 1) for i in range(depth - 1)])
        measure(f"chain of {depth:,}, YAML", dump_hierarchy(chain))
        nested = "".join(f'{{"{name}": ' for name in chain.names) + "null" + "}" * depth
        measure(f"chain of {depth:,}, nested JSON", nested)
    bomb = ["k0: &k0 lol"] + [f"k{i}: &k{i} [{', '.join([f'*k{i - 1}'] * 9)}]" for i in range(1, 40)]
    measure("alias bomb", "\n".join(bomb))
    measure("oversized file", "a: [b]\n" * (HIERARCHY_BYTES // 7 + 1))


if __name__ == "__main__":
    main()
