import pytest
from support import small, topic_sentences

from w2rate.text.corpus import read_corpus
from w2rate.text.vocabulary import Vocabulary
from w2rate.training.schedule import fingerprint

LINES = [" ".join(sentence) for sentence in topic_sentences(5000)]
WORDS = Vocabulary((), ()).grown(read_corpus(LINES), 1, None, None)


@pytest.mark.parametrize(
    "other",
    [
        [line.upper() for line in LINES],
        [*LINES[:-1], LINES[-1].replace("the", "The")],
        LINES[::-1],
        [" ".join(LINES)],
    ],
    ids=["upper case", "one word", "order", "sentences"],
)
def test_another_corpus_has_another_fingerprint(other):
    assert fingerprint(read_corpus(other), WORDS) != fingerprint(read_corpus(LINES), WORDS)


def test_the_form_of_a_corpus_does_not_count(tmp_path):
    (tmp_path / "text").write_text("\n\n".join(LINES * 3))
    forms = (LINES * 3, map(str.split, LINES * 3), tmp_path / "text")
    assert len({fingerprint(read_corpus(form, workers=2), WORDS) for form in forms}) == 1


def test_resume_refuses_the_corpus_in_upper_case():
    model = small(LINES[:50]).train()
    with pytest.raises(ValueError, match="this one differs"):
        model.train([line.upper() for line in LINES[:50]], resume=True)


def test_a_held_corpus_is_read_again_under_a_new_column(tmp_path):
    rows = (f"{line},{line.upper()}\n" for line in LINES[:50])
    (tmp_path / "table.csv").write_text("lower,upper\n" + "".join(rows))
    model = small(tmp_path / "table.csv", column="lower").train()
    model.column = "upper"
    assert "THE" in model.fit().wv
