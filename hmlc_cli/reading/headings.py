"""What people call their columns."""

import re
from functools import lru_cache

from hmlc_cli.data.codes import TEST, TRAIN, VAL
from hmlc_cli.reading.options import Role

SPLITS = {
    **dict.fromkeys(("train", "training", "trainval"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing", "publictest", "privatetest"), TEST),
}
LABEL_STUDIO = ("annotation_id", "annotator", "lead_time", "created_at", "updated_at", "agreement")
# Each is matched against `words(name)`.
SURE_ID = re.compile(
    r"(?!(class|label|term|go|category|subject|concept) ).*\b(ids?|uid|uuid|identifier)|file ?name"
)
LIKELY_ID = re.compile(
    r"((image|img|file|sample|row|gene|protein|entry) ?)?(|id|name|path|index|idx|key|no|nr)"
    r"|instance|item|document|doc|accession|patient|image label"
)
CLASS_WORD = re.compile(
    r"((true|predicted|pred|finding|go) )?(class(es)?|labels?|terms?|tags?|categor(y|ies)|concepts?|targets?"
    r"|annotations?|predictions?|predicted|variable|go(?! \d)|choices?|subjects|subject(?= ?(uri|label)))"
    r"( ?(names?|ids?|uris?|codes?|labels?|index|list|string|\d+))?|uris?"
)
LEVEL_WORD = re.compile(
    r"(.* )?(l|lvl|level|tier|depth|cat|category) ?\d+|((sub|super|main|top|parent) ?)*(class|category|group"
    r"|family|type|domain|order|genre|topic)|kingdom|phylum|genus|species|breed|(coarse|fine)( label)?"
)
TRUTH_WORD = re.compile(r"(.* )?(true|truth|gold|actual|gt)( .*)?")
DECISION_WORD = re.compile(r"(.* )?(preds?|predicted|predictions?|suggested|suggestions)( .*)?")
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
COUNTER_WORD = re.compile(r"|unnamed \d+( \d+)?|index|level 0|index level \d")  # pandas's saved index
SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d__|\.\.\.1")  # the last is readr's
REMARK_WORD = re.compile(
    r"(.* )?(text|title|abstract|description|caption|comments?|notes?|remarks?|url|date|annotator|author)"
)


@lru_cache(maxsize=256)
def words(name: str) -> str:
    """A column's name as lower-case words: ``ImageID`` and ``image_id`` are both ``image id``."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def names_id(name: str) -> bool:
    """Whether a heading may be that of the ids."""
    return bool(SURE_ID.fullmatch(words(name)) or LIKELY_ID.fullmatch(words(name)))


def may_predict(name: str) -> bool:
    """Whether a column that was not read could be a model's answers, to judge by its heading."""
    kinds = (REMARK_WORD, SPLIT_WORD, COUNTER_WORD)
    return not (name == "1" or names_id(name) or any(kind.fullmatch(words(name)) for kind in kinds))


def unfitness(name: str, role: Role) -> int:
    """How far a heading is from `role`, 0 to 3, for a file that holds both the truth and predictions."""
    kinds = ((3, SCORE_WORD), (0, TRUTH_WORD), (2, DECISION_WORD))
    from_truth = next((rank for rank, pattern in kinds if pattern.fullmatch(words(name))), 1)
    return 3 - from_truth if role == "scores" else from_truth
