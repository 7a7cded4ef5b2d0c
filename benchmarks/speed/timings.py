"""The work that release.py times. It imports no other benchmark, so it runs with any w2rate.

The Word2Rate runs take each release's defaults. The others are given the same work to do.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import w2rate
from w2rate import Doc2Rate, GloVe, TextClassifier, Word2Rate

GENSIM = {"window": 5, "sample": 1e-3}
PAPER = {"window": 4, "sample": 0, "vector_size": 25}
EPOCHS: dict[str, dict[str, Any]] = {
    "fop 25": PAPER | {"mode": "fop"},
    "sos 25": PAPER | {"mode": "sos"},
    "fos 300": GENSIM | {"mode": "fos", "vector_size": 300},
    "hs=1": GENSIM | {"mode": "cbow", "hs": 1},
    "fos 100": GENSIM | {"mode": "fos"},
    "sg=1": GENSIM | {"mode": "cbow", "sg": 1},
    "sg=1, subwords": {"mode": "cbow", "sg": 1, "min_n": 3, "max_n": 6},
}
SENTENCE = "the president said that he would not run again"

Times = dict[str, tuple[float, float]]  # wall and processor seconds


def seconds(work: Callable[[], Any], repeats: int = 1) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - wall) / repeats, (time.process_time() - cpu) / repeats


def default(news: Path, million: Path) -> Times:
    model = Word2Rate(news, workers=2)
    times = {"The default, file to wv, 2 threads": seconds(lambda: model.train().wv)}
    lines, words = news.read_text("utf-8").splitlines()[:100_000], model.wv.index_to_key[:1000]
    times["embed 100,000 strings"] = seconds(lambda: model.embed(lines))
    times["Neighbours of 1,000 words"] = seconds(lambda: model.wv.most_similar_batch(words), 3)
    times["One embed"] = seconds(lambda: model.embed(SENTENCE), 3000)
    times["One score"] = seconds(lambda: model.score(SENTENCE), 3000)
    return times


def one_thread(news: Path, million: Path) -> Times:
    model = Word2Rate(news, workers=1)
    return {"The default, file to wv, 1 thread": seconds(lambda: model.train().wv)}


def epochs(news: Path, million: Path) -> Times:
    times = {}
    for name, settings in EPOCHS.items():
        model = Word2Rate(news, workers=2, epochs=1, **settings).build_vocab()
        times[f"{name}, one epoch"] = seconds(model.train)
    times["Read and initialise"] = seconds(Word2Rate(news, workers=2).build_vocab)
    return times


def large(news: Path, million: Path) -> Times:
    model = Word2Rate(million, min_count=1, epochs=1, workers=2)
    times = {"1M words: read and initialise": seconds(model.build_vocab)}
    model.train()
    times["1M words: read out"] = seconds(lambda: model.wv)
    with tempfile.TemporaryDirectory(dir=million.parent) as folder:
        times["1M words: save"] = seconds(lambda: model.save(Path(folder, "model")))
    return times


def other_models(news: Path, million: Path) -> Times:
    lines, times = news.read_text("utf-8").splitlines()[:50_000], {}
    alone: dict[str, Any] = {"tokenizer": "whitespace", "workers": 1, "min_count": 5}
    forward = Word2Rate(lines, mode="forward", epochs=2, dropout=0.1, **alone)
    times["Forward, 2 epochs"] = seconds(forward.train)
    times["One predict_next"] = seconds(lambda: forward.predict_next(SENTENCE), 1000)
    times["GloVe, 5 epochs"] = seconds(GloVe(lines, epochs=5, **alone).train)
    documents = Doc2Rate(lines, vector_size=256, epochs=10, **alone)
    times["Doc2Rate, 10 epochs"] = seconds(lambda: documents.train().dv)
    times["One search"] = seconds(lambda: documents.search(SENTENCE), 200)
    classifier = TextClassifier(min_n=2, max_n=5, epochs=5, **alone)
    labels = [len(line) % 10 for line in lines]
    times["Classifier, 5 epochs"] = seconds(lambda: classifier.fit(lines, labels))
    times["One predict"] = seconds(lambda: classifier.predict(SENTENCE), 3000)
    return times


SECTIONS = {work.__name__: work for work in (default, one_thread, epochs, other_models, large)}

if __name__ == "__main__":
    print(json.dumps([w2rate.__file__, SECTIONS[sys.argv[1]](*map(Path, sys.argv[2:]))]))
