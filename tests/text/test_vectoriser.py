import unicodedata

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from hmlc_cli.text.terms import Passage
from hmlc_cli.text.vectoriser import TextVectoriser, fit_vocabularies


def cosines(known, new):
    vectoriser = TextVectoriser.fit(known)
    return (vectoriser.transform(new)[0] @ vectoriser.transform(known)[0].T).toarray()


def test_word_counts_are_scikit_learns():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcé"), rng.integers(1, 5))) for _ in range(2000)]
    texts = [", ".join(rng.choice(words, rng.integers(30))) for _ in range(50)]
    (vocabulary,) = fit_vocabularies(texts, [Passage.words], 1)
    ours = vocabulary.counts(Passage(texts), Passage.words)
    theirs = CountVectorizer(token_pattern=r"\w+").fit_transform(texts)
    assert ours.shape == theirs.shape
    assert ((ours @ ours.T).toarray() == (theirs @ theirs.T).toarray()).all()


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (["Wasserkraftwerke am Rhein", "Geschichte der Oper"], "Kraftwerk"),
        (["Физика полупроводников", "История театра"], "полупроводниковый лазер"),
        (["半导体物理学导论", "中国戏剧史"], "新型半导体材料"),
        (["ฟิสิกส์ของสารกึ่งตัวนำ", "ละครไทย"], "วัสดุสารกึ่งตัวนำ"),
        (["반도체의 물리", "연극의 역사"], "반도체를 만들다"),
        (["हिन्दी साहित्य", "भौतिक विज्ञान"], "साहित्यिक आलोचना"),
    ],
)
def test_inflected_compound_and_unspaced_words_meet(known, new):
    related, other = cosines(known, [new])[0]
    assert related > 0.1 > other


def test_case_composition_and_invisible_characters_change_nothing():
    clean = "Straße über Flüsse\nein Buch"
    others = [
        clean.upper(),
        unicodedata.normalize("NFD", clean),
        "\ufeffStra\xadße\xa0über  Flüsse\r\nein Buch",
    ]
    assert cosines([clean, "anderes"], others)[:, 0] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    "spellings",
    [
        ["مدرسة الأولاد", "مَدْرَسَةُ الْأَوْلَادِ", "مـدرسـه الاولاد"],
        ["كتاب عربي 12", "کتاب عربی ۱۲", "كتاب عربى ١٢"],
        ["İstanbul ırmağı", "istanbul IRMAĞI", "ISTANBUL Irmağı"],  # noqa: RUF001
    ],
)
def test_vowel_marks_and_forms_of_a_letter_change_nothing(spellings):
    assert cosines([spellings[0], "other"], spellings)[:, 0] == pytest.approx(1, abs=1e-5)


def test_a_model_reads_texts_as_it_read_its_own():
    marked = ["بَحْرٌ", "بحر"]
    vocabulary = fit_vocabularies(marked, [Passage.words], 1, variants="")[0]
    assert vocabulary.counts(Passage(marked, ""), Passage.words).indices.tolist() in ([0, 1], [1, 0])


def test_signs_are_terms_of_the_title():
    asking, cheering = cosines(["really?", "really 🎉"], ["what?"])[0]
    assert asking > 0 == cheering
