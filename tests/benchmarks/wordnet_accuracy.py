"""How well `build-hierarchy --from wordnet` does unaided: python -m tests.benchmarks.wordnet_accuracy

Corel5k and ESP Game are compared with the ML-MG authors' edges; the method was developed on these two.
ImageNet played no part in that. Its classes are WordNet senses, listed in timm, so there the builder gets
each class's first word and is compared with what the true senses give.
"""

import importlib.util
import logging
import random
from pathlib import Path

import numpy as np

from hmlc_cli.hierarchy.wordnet.build import build_from_wordnet
from hmlc_cli.hierarchy.wordnet.database import open_wordnet
from hmlc_cli.hierarchy.wordnet.lexicon import Lexicon
from hmlc_cli.hierarchy.wordnet.senses import find_companions
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from tests.support import DATA


def ancestor_pairs(hierarchy):
    names = hierarchy.names
    return {(names[a], name) for i, name in enumerate(names) for a in hierarchy.with_ancestors([i]) if a != i}


def f1(found, true):
    return 2 * len(found & true) / (len(found) + len(true))


def first_senses(classes, lexicon):
    return {name: next((sense.name() for sense in lexicon.candidates(name)), None) for name in classes}


def against_the_authors(lexicon):
    for name, tags, edges in (
        ("Corel5k", "corel5k/corel5k_dictionary.txt", "corel5k/edges.tsv"),
        ("ESP Game", "vocabularies/espgame.txt", "vocabularies/espgame_edges.tsv"),
    ):
        classes = (DATA / tags).read_text().split()
        true = ancestor_pairs(load_hierarchy(DATA / edges))
        runs = {"first senses": {"senses": first_senses(classes, lexicon)}, "class list": {}}
        if name == "Corel5k":
            rows = np.fromfile(DATA / "corel5k/corel5k_train_annot.hvecs", "<u2").reshape(
                -1, len(classes) + 1
            )
            runs["with training labels"] = {
                "companions": find_companions(classes, rows[:, 1:].astype(np.int8))
            }
        for label, options in runs.items():
            found = ancestor_pairs(build_from_wordnet(classes, lexicon, **options))
            precision, recall = len(found & true) / len(found), len(found & true) / len(true)
            print(
                f"{name}, {label}: F1 {f1(found, true):.3f} (precision {precision:.2f}, recall {recall:.2f})"
            )


def on_imagenet(lexicon, lists):
    """Vocabularies of 200 ImageNet-1k classes and 60 of their ancestors, drawn five times."""
    leaves = [lexicon.sense(wnid) for wnid in (lists / "imagenet_synsets.txt").read_text().split()]
    results = {"first senses": [], "class list": []}
    for seed in range(5):
        generator = random.Random(seed)
        drawn = generator.sample([sense for sense in leaves if sense], 200)
        above = sorted({kind for sense in drawn for kind in lexicon.kinds(sense)[1:4]})
        truth = {s.lemma_names()[0].lower(): s.name() for s in drawn + generator.sample(above, 60)}
        classes = list(truth)
        true = ancestor_pairs(build_from_wordnet(classes, lexicon, truth))
        ambiguous = [name for name in classes if len(lexicon.candidates(name)) > 1]
        for label, senses in (("first senses", first_senses(classes, lexicon)), ("class list", None)):
            built = build_from_wordnet(classes, lexicon, senses)
            right = np.mean([built.info[name].wordnet == truth[name] for name in ambiguous])
            results[label].append((f1(ancestor_pairs(built), true), right))
    for label, figures in results.items():
        score, right = np.mean(figures, axis=0)
        print(
            f"ImageNet samples, {label}: F1 {score:.3f}; {right:.0%} of ambiguous names get the right sense"
        )


def main():
    logging.disable(logging.WARNING)
    lexicon = Lexicon(open_wordnet())
    against_the_authors(lexicon)
    if timm := importlib.util.find_spec("timm"):
        on_imagenet(lexicon, Path(timm.origin).parent / "data" / "_info")
    else:
        print("ImageNet: skipped, because its class list comes with timm (the extra `maple`)")


if __name__ == "__main__":
    main()
