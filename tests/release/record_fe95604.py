"""Records what release 0.1.0 (commit fe95604) writes and answers, into tests/release/data.

The files stand for what users have kept, so they are never made again: this script only adds those
that are missing. Run it with that commit, compiled, on PYTHONPATH.
"""

import json
import os
import pickle
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from recording import answers, missing, raised, require_checkout_of, write
from release_questions import (
    LABELS,
    PLAIN,
    RARE_TEXT,
    RARE_UPDATE,
    RAW_TEXT,
    SIX,
    TEXT,
    load_saved,
    questions,
    saved_file,
)

from w2rate import GloVe, KeyedVectors, TextClassifier, Word2Rate
from w2rate.evaluation import Result
from w2rate.sklearn import Word2RateTransformer

RELEASE = "fe95604"
ONE = {"workers": 1, "progress": False}
SUBWORDS = {"min_n": 2, "max_n": 3, "bucket": 24}
FEW = SIX * 100
FORMAT_1 = "word2rate-default word2rate-fop word2rate-hs-subwords glove vectors classifier"


def new(text=FEW, **settings):
    if "+" in settings.get("mode", "+"):
        settings = {"chain_size": 3} | settings
    return Word2Rate(text, **{"vector_size": 6, "epochs": 3, "min_count": 3} | ONE | settings)


def glove():
    return GloVe(FEW, vector_size=4, epochs=3, **ONE)


def classifier(**settings):
    return TextClassifier(**{"epochs": 4, "bucket": 64} | ONE | settings)


def with_forms_unqueried():
    return new(TEXT, sample=0).train(held_out=PLAIN)


def with_forms():
    model = with_forms_unqueried()
    assert not np.allclose(
        model.wv.vectors, new(TEXT, sample=0, form_share=0).train().wv.vectors, atol=1e-3
    )
    return model


def on_a_large_corpus():
    """Past a million tokens, subsampling follows the corpus's size."""
    return new(SIX * 100_000, epochs=1).train()


def folded(text):
    """The chains' targets enter `wv` only if there are twice as many words as columns."""
    return new(text, vector_size=3, chain_size=2, epochs=1).train()


def edited(wv):
    wv["cat"] = np.arange(6) / 4
    wv.add_vector("new york", np.ones(6))
    wv.set_vecattr("new york", "count", 2)
    wv.set_vecattr("cat", "tag", "noun")
    wv.set_vecattr("cat", "weight", 1.5)
    return wv


def with_edits():
    model = new().train()
    edited(model.wv)
    return model


def plain_vectors():
    wv = KeyedVectors(2)
    wv.add_vectors(["king", "new york", "日本"], [[1.0, 0.1], [0.9, 0.3], [-0.2, 1.0]])
    return wv


def text_classifier():
    return classifier(tokenizer="text").fit(RAW_TEXT, [len(text) % 3 for text in RAW_TEXT])


def chain_classifier():
    return classifier(pretrained=new().train(), chains=True).fit(TEXT[:40], LABELS[:40])


def mid_run():
    """A checkpoint and a pickle from within the second epoch, and the unbroken run's model."""
    model, kept, replace = new(TEXT, form_share=0), [], os.replace

    def keep(source, target):
        replace(source, target)
        if len(model.history) == 1:
            kept.append((Path(target).read_bytes(), pickle.dumps(model)))

    with tempfile.TemporaryDirectory() as folder, mock.patch("os.replace", keep):
        model.train(checkpoint=Path(folder, "run"), checkpoint_seconds=0)
    assert len(kept) > 1  # the first is from the end of the first epoch
    return *kept[max(len(kept) // 2, 1)], model


# These are pickled after they have answered, with whatever that cached.
PICKLES = {
    "word2rate-default": with_forms,
    "word2rate-hs-subwords": lambda: new(mode="fos", hs=1, **SUBWORDS).train(),
    "word2rate-fop": lambda: new(mode="fop", vector_size=4).train(),
    "word2rate-cbow-cmow": lambda: new(mode="cbow+cmow", chain_size=4).train(),
    "word2rate-text": lambda: new(RAW_TEXT, tokenizer="text").train(),
    "word2rate-edited": with_edits,
    "word2rate-rare": lambda: new(RARE_TEXT).train(),
    "word2rate-untrained": lambda: new(window=3, sample=1e-3),
    "word2rate-vocabulary-only": lambda: new().build_vocab(),
    "glove-trained": lambda: glove().train(),
    "glove-untrained": glove,
    "classifier-plain": lambda: classifier().fit(TEXT[:40], LABELS[:40]),
    "classifier-text": text_classifier,
    "classifier-unfitted": lambda: classifier(dropout=0.1),
    "classifier-chains": chain_classifier,
    "vectors-plain": plain_vectors,
    "vectors-subwords": lambda: edited(new(mode="fos", **SUBWORDS).train().wv),
    "transformer-fitted": lambda: Word2RateTransformer(
        vector_size=6, chain_size=3, workers=1, pooling=("mean", "fit")
    ).fit(FEW),
    "transformer-given": lambda: Word2RateTransformer(new().train()).fit(FEW),
    "history": lambda: new().train(held_out=PLAIN).history,
    "settings-word2rate": lambda: new(**SUBWORDS).settings,
    "settings-glove": lambda: glove().settings,
    "result": lambda: Result(75.5, 74.25, 1725, {"f1": 82.5}),
    "error-not-trained": lambda: raised(lambda: new().embed("cat")),
    "error-not-fitted": lambda: raised(lambda: classifier().classes_),
    "error-divergence": lambda: raised(new(mode="cbow", alpha=1e4, sample=0).train),
}
# These are pickled before any query.
UNQUERIED = {
    "word2rate-unqueried": with_forms_unqueried,
    "word2rate-unqueried-subwords": lambda: new(**SUBWORDS).train(),
    "word2rate-unqueried-folded": lambda: folded(TEXT),
    "word2rate-unqueried-folded-large": lambda: folded(TEXT * 600),
    "glove-unqueried": lambda: glove().train(),
}
SAVED = {
    "word2rate-forms": with_forms,
    "word2rate-text": PICKLES["word2rate-text"],
    "word2rate-rare": PICKLES["word2rate-rare"],
    "word2rate-sample-1e-4": lambda: new(sample=1e-4).train(),
    "word2rate-sample-1e-2": lambda: new(sample=1e-2).train(),
    "word2rate-sg": lambda: new(mode="cbow", sg=1).train(),
    "word2rate-sos-split": lambda: new(mode="fos+sos", split=True).train(),
    "word2rate-bifop": lambda: new(mode="bifop", vector_size=3).train(),
    "word2rate-fop-minus": lambda: new(mode="fop_minus", vector_size=3, asymmetric=True).train(),
    "word2rate-full-size": lambda: Word2Rate(["the cat walked the dog"] * 200, **ONE).train(),
    "word2rate-large-corpus": on_a_large_corpus,
    "classifier-text": text_classifier,
    "classifier-chains": chain_classifier,
}


def write_answers(name, thing):
    write(f"{name}.json.gz", json.dumps(answers(questions(thing))).encode())


def record():
    for name, make in (PICKLES | UNQUERIED).items():
        if missing(f"{name}.pickle.gz"):
            thing = make()
            if name in PICKLES:
                answers(questions(thing))
            write(f"{name}.pickle.gz", pickle.dumps(thing))
            write_answers(f"{name}.pickle", thing)
    for name, make in SAVED.items():
        if missing(f"{name}.safetensors"):
            make().save(saved_file(name))
            write_answers(f"{name}.saved", load_saved(name))
    for name in [*FORMAT_1.split(), "classifier-chains"]:
        if missing(f"{name}-format-1.saved.json.gz"):
            write_answers(f"{name}-format-1.saved", load_saved(f"{name}-format-1"))
    if missing("word2rate-mid-run.safetensors"):
        checkpoint, pickled, unbroken = mid_run()
        write("word2rate-mid-run.safetensors", checkpoint)
        write_answers("word2rate-mid-run.saved", load_saved("word2rate-mid-run"))
        write("word2rate-mid-run.pickle.gz", pickled)
        write_answers("word2rate-mid-run.pickle", pickle.loads(pickled))
        write_answers("resumed", unbroken)
    if missing("updated.json.gz"):
        wv = load_saved("word2rate-rare").build_vocab(RARE_UPDATE, update=True).wv
        counts = [[word, wv.get_vecattr(word, "count")] for word in wv]
        write("updated.json.gz", json.dumps(counts).encode())


if __name__ == "__main__":
    require_checkout_of(RELEASE)
    record()
