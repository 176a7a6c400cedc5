"""What people call their columns. Each pattern is matched against `words(name)`."""

import re
from functools import lru_cache

from hmlc_cli.data.codes import TEST, TRAIN, VAL
from hmlc_cli.reading.options import Role

SPLITS = {
    **dict.fromkeys(("train", "training", "trainval"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing", "publictest", "privatetest"), TEST),
}
SURE_ID = re.compile(
    r"(?!(class|label|term|go|category|subject|concept) ).*\b(ids?|uid|uuid|identifier)|file ?name"
)
LIKELY_ID = re.compile(
    r"((image|img|file|sample|row|gene|protein|entry) ?)?(|id|name|path|index|idx|key|no|nr)"
    r"|instance|item|document|doc|accession|patient|image label"
)
# Over whole numbers, these head the numbers of rows or of groups of rows, and nothing that was measured.
NUMBERING_WORD = re.compile(
    r"(.* )?(id|uu?id)|(pm|pmc|user|obs)id|index|idx|level 0|no|nr"
    r"|(case|patient|subject|participant|record|sample|specimen|visit|serial|accession|row"
    r"|order|invoice|ticket|customer|account|user) ?(|id|no|nr|num|number)"
)
CLASS_WORD = re.compile(
    r"((true|predicted|pred|finding|go) )?(class(es)?|labels?|terms?|tags?|categor(y|ies)|concepts?|targets?"
    r"|annotations?|predictions?|predicted|variable|go(?! \d)|choices?|subjects|subject(?= ?(uri|label)))"
    r"( ?(names?|ids?|uris?|codes?|labels?|index|list|string|text|\d+))?|uris?"
)
LABELS_WORD = re.compile(  # unlike "category", which may as well head a feature
    r"(finding )?(class(es)?|labels?|tags?|targets?)( ?(names?|ids?|codes?|index|list|string|text|\d+))?"
    r"|y (true|pred)|(ground )?truth|(true|gold|predicted) (class(es)?|labels?)"
)
LEVEL_WORD = re.compile(
    r"(.* )?(l|lvl|level|tier|depth|cat|category) ?\d+|((sub|super|main|top|parent) ?)*(class|category|group"
    r"|family|type|domain|order|genre|topic)|kingdom|phylum|genus|species|breed|(coarse|fine)( label)?"
)
TRUTH_WORD = re.compile(r"(.* )?(true|truth|gold|actual|gt)( .*)?")
DECISION_WORD = re.compile(r"(.* )?(preds?|predicted|predictions?|suggested|suggestions)( .*)?|results")
SCORE_WORD = re.compile(
    r"(y |pred |predicted )?(scores?|prob(s|a|ability|abilities)?|conf(idence)?s?|logits?)"
)
VALUE_WORD = re.compile(
    rf"values?|label|p|y|(y |ground )?(true|truth)|actual|(y )?pred(iction)?|{SCORE_WORD.pattern}"
)
SPLIT_WORD = re.compile(
    r"((data|dataset|cv|k|strat) ?)?(split|set|subset|partition|fold)( (id|no|index|name))?"
    r"|(split|fold) ?\d+|is (train|val|valid|test)"
)
REMARK_WORD = re.compile(
    r"(.* )?(text|title|abstract|description|caption|comments?|notes?|remarks?|url|date|annotator|author)"
)
OF_CLASSES = re.compile(
    "|".join(word.pattern for word in (CLASS_WORD, TRUTH_WORD, DECISION_WORD, SCORE_WORD))
)
SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d__|\.\.\.1")  # of the name: pandas's, readr's


@lru_cache(maxsize=256)
def words(name: str) -> str:
    """A column's name as lower-case words: ``ImageID`` and ``image_id`` are both ``image id``."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def names_id(name: str) -> bool:
    """Whether a heading may be that of the ids."""
    return bool(SURE_ID.fullmatch(words(name)) or LIKELY_ID.fullmatch(words(name)))


def unfitness(name: str, role: Role) -> int:
    """How far a heading is from `role`, 0 to 3, for a file that holds both the truth and predictions."""
    kinds = ((3, SCORE_WORD), (0, TRUTH_WORD), (2, DECISION_WORD))
    from_truth = next((rank for rank, pattern in kinds if pattern.fullmatch(words(name))), 1)
    return 3 - from_truth if role == "scores" else from_truth
