"""One short string at a time: TextClassifier's `predict` beside fastText's.

Both are trained on MR with bigrams and size 16, and answer each of its test sentences in turn.
A second pair also has character n-grams of 2 to 5, as our defaults do.
The calls take turns, and each keeps its fastest round. fastText 0.9.3's `predict(text)` fails
under NumPy 2, so it is given a list of one, and its compiled binding is also called directly.
"""

import time
from collections.abc import Callable
from typing import Any

import fasttext

from benchmarks.classifier.tokenised import distinct_bigrams, labelled, write_task
from benchmarks.common import parser, print_table
from w2rate import TextClassifier


def microseconds(call: Callable[[str], Any], texts: list[str]) -> float:
    start = time.process_time()
    for text in texts:
        call(text)
    return 1e6 * (time.process_time() - start) / len(texts)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rounds", type=int, default=30)
    args = options.parse_args()
    files = write_task("MR", args.data, args.cache / "classifier")
    texts, bucket = labelled(files.test)[0], 4 * distinct_bigrams(files.train)
    theirs = fasttext.train_supervised(
        str(files.train), wordNgrams=2, dim=16, bucket=bucket, thread=1, verbose=0
    )
    ours = TextClassifier(tfidf=False, max_n=0, tokenizer="whitespace", progress=False).fit(
        files.train
    )
    if [ours.predict(text) for text in texts] != ours.predict(texts).tolist():
        raise SystemExit("one string gets another answer than it does in a batch")
    ngrams = TextClassifier(progress=False).fit(files.train)
    their_ngrams = fasttext.train_supervised(
        str(files.train), wordNgrams=2, minn=2, maxn=5, dim=16, thread=1, verbose=0
    ).f.predict
    small, binding = ngrams.compact(), theirs.f.predict
    calls = {
        "fastText's binding, `f.predict`": lambda text: binding(text + "\n", 1, 0.0, "strict"),
        "fastText, `predict([text])`": lambda text: theirs.predict([text]),
        "w2rate, `predict(text)`": lambda text: ours.predict(text),
        "w2rate, `predict_proba(text)`": lambda text: ours.predict_proba(text),
        "w2rate, `predict([text])`": lambda text: ours.predict([text]),
        "With n-grams: fastText's binding": lambda text: their_ngrams(
            text + "\n", 1, 0.0, "strict"
        ),
        "With n-grams: w2rate, `predict(text)`": lambda text: ngrams.predict(text),
        "With n-grams: the same, after `compact()`": lambda text: small.predict(text),
    }
    rounds = [[microseconds(call, texts) for call in calls.values()] for _ in range(args.rounds)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    peers = [min(best[:2])] * 5 + [best[5]] * 3
    print(f"{sum(len(text.split()) for text in texts) / len(texts):.0f} words a sentence\n")
    print_table(
        ["Call", "µs", "Speed, over fastText's fastest"],
        [(n, f"{t:.1f}", f"{p / t:.2f}") for n, t, p in zip(calls, best, peers, strict=True)],
    )


if __name__ == "__main__":
    main()
