"""A hierarchy from WordNet, as in section 5.1 of the ML-MG paper."""

from __future__ import annotations

import logging
import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.wordnet.lexicon import Lexicon, Sense
from hmlc_cli.hierarchy.wordnet.senses import Belief, Companions, weigh_senses

log = logging.getLogger(__name__)

DOUBT = 0.2  # a rival sense this likely is worth a look, if it would change the class's links
MOST_DOUBTS_SHOWN = 12
VAGUEST_SHARE = 0.25  # an ancestor of more of WordNet than this, such as `object`, is not worth adding


def build_from_wordnet(
    classes: Sequence[str],
    lexicon: Lexicon,
    senses: Mapping[str, str | None] | None = None,
    companions: Companions | None = None,
    shared_by: int | None = None,
    use_heads: bool = False,
) -> Hierarchy:
    """Link each class to its nearest ancestors among the classes, by "is a" and "is a part of".

    `senses` fixes the sense of some classes; None keeps one out of WordNet. `shared_by` adds the ancestors
    that at least so many classes have in common. With `use_heads`, a phrase that WordNet lacks counts as a
    kind of its last words. The result is acyclic and transitively reduced, and begins with `classes`.
    """
    senses = senses or {}
    priors = {name: _priors(name, senses, lexicon) for name in classes}
    unknown = [name for name in classes if not priors[name] and name not in senses]
    phrases = {name: head for name in unknown if use_heads and (head := lexicon.head_candidates(name))}
    beliefs = weigh_senses({name: p for name, p in (priors | phrases).items() if p}, lexicon, companions)
    likeliest = {name: next(iter(belief)) for name, belief in beliefs.items()}
    chosen = {name: sense for name, sense in likeliest.items() if name not in phrases}
    _report_unknown([name for name in unknown if name not in phrases], use_heads, lexicon)
    _report_doubts(beliefs, chosen, lexicon)

    added = _shared_ancestors(likeliest, chosen, classes, shared_by, lexicon) if shared_by else {}
    chosen |= added
    holders: dict[Sense, list[str]] = defaultdict(list)
    for name in sorted(chosen):
        holders[chosen[name]].append(name)
    links = [
        (is_part, child, parent)
        for child, sense in (likeliest | added).items()
        for ancestor, is_part in (
            lexicon.ancestors(sense) | ({sense: False} if child in phrases else {})
        ).items()
        for parent in holders.get(ancestor, ())
    ]
    parents = _nearest_parents(links)
    info = {name: ClassInfo(wordnet="none") for name, given in senses.items() if given is None}
    for name, sense in (likeliest | added).items():
        wholes = tuple(parent for parent, is_part in parents[name].items() if is_part)
        if name in phrases:
            info[name] = ClassInfo(wholes, gloss=f"a kind of {sense.name()}: {sense.definition()}")
        else:
            info[name] = ClassInfo(wholes, wordnet=sense.name(), gloss=sense.definition())
    if torn := [name for name, about in info.items() if len({chosen[whole] for whole in about.part_of}) > 1]:
        log.info("part of several wholes, so that a positive implies them all: %s", listing(torn, 10))
    names = [*classes, *added]
    source = (
        f"WordNet {lexicon.wordnet.get_version()} (Princeton University): each class under its nearest "
        'ancestors by "is a" and "is a part of". hmlc build-hierarchy chose the senses'
        + (f", except {len(senses):,} given with --senses." if senses else ".")
    )
    return Hierarchy.from_pairs([(p, c) for c in names for p in parents[c]], names, info, source=source)


def _priors(name: str, senses: Mapping[str, str | None], lexicon: Lexicon) -> Belief:
    if name not in senses:
        return lexicon.candidates(name)
    if (given := senses[name]) is None:
        return {}
    if sense := lexicon.sense(given):
        return {sense: 0.0}
    options = [
        option.name() for option in lexicon.candidates(given.split(".")[0]) or lexicon.candidates(name)
    ]
    remedy = f"choose from {listing(options, 8)}" if options else "write it like tiger.n.02, or none"
    raise HmlcError(f"--senses: WordNet has no sense {given!r}, given for {name!r}; {remedy}")


def _nearest_parents(links: list[tuple[bool, str, str]]) -> dict[str, dict[str, bool]]:
    """Reduce (is it part_of, child, ancestor) links to each class's nearest parents.

    WordNet has loops through "is a part of". Those links are taken last, and dropped if they close one.
    """
    direct: dict[str, dict[str, bool]] = defaultdict(dict)

    def above(name: str) -> set[str]:
        found: set[str] = set()
        pending = [name]
        while pending:
            fresh = direct[pending.pop()].keys() - found
            found |= fresh
            pending += fresh
        return found

    for is_part, child, parent in sorted(links):
        if child not in above(parent):
            direct[child][parent] = is_part
    reach = {name: above(name) for name in list(direct)}
    nearest: dict[str, dict[str, bool]] = defaultdict(dict)
    for child, parents in direct.items():
        further = set().union(*(reach[parent] for parent in parents))
        nearest[child] = {parent: is_part for parent, is_part in parents.items() if parent not in further}
    return nearest


def _shared_ancestors(
    placed: Mapping[str, Sense],
    chosen: Mapping[str, Sense],
    classes: Collection[str],
    shared_by: int,
    lexicon: Lexicon,
) -> dict[str, Sense]:
    """Name the senses, not yet classes, at which the lines of at least `shared_by` classes first meet."""
    members: dict[Sense, set[str]] = defaultdict(set)
    for name, sense in placed.items():
        for kind in lexicon.kinds(sense):
            members[kind].add(name)
    passed_through = {
        kind for sense, held in members.items() for kind in lexicon.kinds(sense)[1:] if members[kind] == held
    }
    shared = sorted(
        sense
        for sense in members.keys() - passed_through - set(chosen.values())
        if len(members[sense]) >= shared_by and lexicon.share(sense) < VAGUEST_SHARE
    )
    words = [sense.lemma_names()[0].replace("_", " ") for sense in shared]
    uses = Counter(word.casefold().replace("_", " ") for word in (*words, *classes))
    return {
        word if uses[word.casefold()] == 1 else sense.name(): sense
        for word, sense in zip(words, shared, strict=True)
    }


def _report_unknown(unknown: list[str], use_heads: bool, lexicon: Lexicon) -> None:
    if not unknown:
        return
    has_heads = not use_heads and any(map(lexicon.head_candidates, unknown))
    log.warning(
        "WordNet has no noun for %s, kept as singletons: %s\n--senses can give them one%s",
        counted(len(unknown), "class"),
        listing(unknown, len(unknown) if log.isEnabledFor(logging.DEBUG) else 50),
        "; --phrase-heads places a phrase by its last words" if has_heads else "",
    )


def _report_doubts(beliefs: Mapping[str, Belief], chosen: Mapping[str, Sense], lexicon: Lexicon) -> None:
    """Show the close choices that decide some link, those with most at stake first."""
    related: dict[Sense, set[str]] = defaultdict(set)  # the classes under each sense
    holders: dict[Sense, set[str]] = defaultdict(set)
    for name, sense in chosen.items():
        holders[sense].add(name)
        for ancestor in lexicon.ancestors(sense):
            related[ancestor].add(name)

    def relatives(name: str, sense: Sense) -> set[str]:
        return related[sense].union(*(holders[ancestor] for ancestor in lexicon.ancestors(sense))) - {name}

    doubts = []
    for name, belief in beliefs.items():
        best, *others = belief
        rivals = [sense for sense in others if belief[sense] >= DOUBT * belief[best]]
        stake = sum(belief[rival] * len(relatives(name, rival) ^ relatives(name, best)) for rival in rivals)
        if stake:
            doubts.append((-stake, name, [best, *rivals[:3]]))
    if not doubts:
        return
    shown = sorted(doubts)[: None if log.isEnabledFor(logging.DEBUG) else MOST_DOUBTS_SHOWN]
    lines = [
        f"{counted(len(doubts), 'doubtful sense')}; to change one, put NAME: SENSE in a file for --senses"
    ]
    for _, name, options in shown:
        for sense in options:
            lead = f"{name}:" if sense == options[0] else "or".rjust(max(len(name) + 1, 4))
            lines.append(
                f"{lead} {sense.name()}  {textwrap.shorten(sense.definition(), 70, placeholder='...')}"
            )
    if len(shown) < len(doubts):
        lines.append(f"and {len(doubts) - len(shown):,} more, which --verbose shows")
    log.info("%s", "\n".join(lines))
