import json
import random
import sys

import pytest
import yaml

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.document import dump_hierarchy, parse_hierarchy
from hmlc_cli.hierarchy.yaml_tree import read_tree
from hmlc_cli.limits import NESTING

HEAD = "format: hmlc-hierarchy\nversion: 1\nclasses:\n"


def test_reads_every_field():
    hierarchy = parse_hierarchy(
        "format: hmlc-hierarchy\nversion: 1\nname: example\nsource: made up\nclasses:\n"
        "  antlers: {parents: [horn], part_of: [deer]}\n"
        "  animal:\n"
        "  deer: {parents: animal, wordnet: deer.n.01}\n"
        "  horn: {}\n"
        "  Urban fabric: {code: 1.10, aliases: [urban], description: some text, namespace: land}\n"
    )
    assert (hierarchy.name, hierarchy.source) == ("example", "made up")
    assert hierarchy.names == ["antlers", "animal", "deer", "horn", "Urban fabric"]
    assert hierarchy.pairs() == [("horn", "antlers"), ("deer", "antlers"), ("animal", "deer")]
    assert hierarchy.info == {
        "antlers": ClassInfo(part_of=("deer",)),
        "deer": ClassInfo(wordnet="deer.n.01"),
        "Urban fabric": ClassInfo(code="1.10", aliases=("urban",), description="some text", namespace="land"),
    }


def test_names_are_always_strings():
    names = ["no", "010", "1.10", "1.1", "null", "~", "2020-01-01", "1e3", "true", "1:30"]
    text = HEAD + "".join(f"  {name}: {{}}\n" for name in names) + "  x: {parents: [no, 010, 1.10, null]}"
    hierarchy = parse_hierarchy(text)
    assert hierarchy.names == [*names, "x"]
    assert [parent for parent, _ in hierarchy.pairs()] == ["no", "010", "1.10", "null"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "  a: {}\n  b: {}\n  a: {}", "line 6: duplicate key 'a', first given on line 4"),
        (HEAD + "  a: {parents: [], parents: []}", "duplicate key 'parents'"),
        (HEAD + "  animal: {}\n  b: {parents: [animl]}", "line 5: 'b' .* parent 'animl'"),
        (HEAD + "  a: {parents: [b]}\n  b: {part_of: [a]}", "cycle: a > b > a"),
        (HEAD + "  a: {parents: [a]}", "cycle: a > a"),
        (HEAD + "  a: {}\n  b: {parent: [a]}", "line 5: unknown field 'parent'; the fields are parents"),
        (HEAD + "  a: {description: big, red}", "quote text that holds a comma"),
        (HEAD + "  a: [b]", "line 4: 'classes' must map each name to its fields"),
        (HEAD + "  a: {parents: [GO: 1]}", "must be a list of names"),
        (HEAD + "  a: {code: [1]}", "must be one piece of text"),
        (HEAD + "  '': {}", "line 4: .* each name"),
        (HEAD + "  [a]: {}", "a key must be a name"),
        (HEAD + "  - a", "'classes' must map"),
        (HEAD + "\ta: {}", "line 4: .* not tabs"),
        (HEAD + "  a: {parents: [b}\n", "line 4: not valid YAML"),
        (HEAD + "  a\x07: {}", "not valid YAML"),
        (HEAD + "  a: &a {parents: *a}", r"alias \*a stands for nothing"),
        (HEAD + "  a: {}\n---\nb: {}", "second YAML document"),
        ("format: hmlc-hierarchy\nversion: 2\nnodes: []", "line 2: version is '2'.* upgrade"),
        ("format: hmlc-hierarchy\nversion: one\nclasses: {}", "this hmlc reads 1"),
        ("format: other\nclasses: {}", "format is 'other'"),
        ("just words", "not a hierarchy document"),
    ],
)
def test_errors_name_file_place_and_cause(text, message):
    with pytest.raises(HmlcError, match=f"^h.yaml.*{message}"):
        parse_hierarchy(text, "h.yaml")


def test_an_alias_bomb_is_refused_before_it_is_expanded():
    levels = [f"k{i}: &k{i} [{', '.join([f'*k{i - 1}'] * 9)}]" for i in range(1, 40)]
    with pytest.raises(HmlcError, match=r"line 8: .*alias bomb"):
        read_tree("\n".join(["k0: &k0 lol", *levels]), "bomb.yaml")


def test_ordinary_aliases_and_merge_keys_work():
    hierarchy = parse_hierarchy(HEAD + "  a: {}\n  b: &b {parents: [a]}\n  c: *b\n  d: {<<: *b, code: D}")
    assert hierarchy.pairs() == [("a", "b"), ("a", "c"), ("a", "d")]
    assert hierarchy.info["d"].code == "D"


def test_endless_nesting_is_refused():
    with pytest.raises(HmlcError, match="nested more than"):
        read_tree("- " * (NESTING + 1) + "a", "deep.yaml")
    with pytest.raises(HmlcError, match=r"nesting depth|nested more than"):
        read_tree("[ {" * NESTING, "deep.yaml")


def test_json_escapes():
    assert read_tree(json.dumps({"🐈 é/": ["\\ud83d"]}, indent="\t"), "h.json") == {"🐈 é/": ["\\ud83d"]}


def test_any_name_survives_writing_for_us_and_for_pyyaml():
    generator = random.Random(0)
    pieces = [
        *"ab1 :#,[]{}&*!|>'\"%@`\\-?.~=é\n\t\x85\u2028\ufeff\x00🐈²",
        "no",
        "null",
        "<<",
        "1e3",
        "y" * 600,
    ]
    texts = ["".join(generator.choices(pieces, k=generator.randint(1, 4))) for _ in range(1500)]
    names = [name for name in dict.fromkeys([*texts, "<<", "=", "null"]) if name.strip()]
    info = {name: ClassInfo(code=name, aliases=(name,), gloss=name) for name in names}
    info[names[1]] = ClassInfo(part_of=(names[0],))
    edges = [(generator.randrange(child), child) for child in range(1, len(names))]
    original = Hierarchy(names, edges, info, "no", "a long: source, # folded " * 9 + "end")
    text = dump_hierarchy(original)
    again = parse_hierarchy(text)
    assert (again.names, again.pairs(), again.info) == (names, original.pairs(), info)
    assert (again.name, again.source) == (original.name, original.source)
    assert list(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["classes"]) == names


def test_a_chain_deeper_than_the_stack():
    depth = 5 * sys.getrecursionlimit()
    text = HEAD + "".join(f"  c{i}: {{parents: [c{i - 1}]}}\n" for i in range(depth - 1, 0, -1)) + "  c0: {}"
    assert parse_hierarchy(dump_hierarchy(parse_hierarchy(text))).levels.max() == depth
