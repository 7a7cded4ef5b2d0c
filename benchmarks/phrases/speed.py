"""From a file to a model with phrases: beside gensim, and beside our own time without."""

import itertools

from gensim.models import Word2Vec
from gensim.models.phrases import ENGLISH_CONNECTOR_WORDS, Phrases
from gensim.models.word2vec import LineSentence

from benchmarks.common import corpus_path, parser, print_table, timed
from w2rate import Word2Rate

EPOCHS = 5


def gensim_model(path, workers: int):
    """One pass of Phrases, which joins two words and any connectors between. Its manual streams
    the result into Word2Vec; writing it to a file first, as here, is about twice as fast."""
    sentences = LineSentence(str(path))
    phrases = Phrases(
        sentences, scoring="npmi", threshold=0.5, connector_words=ENGLISH_CONNECTOR_WORDS
    ).freeze()
    with (joined := path.with_suffix(".gensim.txt")).open("w", encoding="utf-8") as file:
        file.writelines(" ".join(sentence) + "\n" for sentence in phrases[sentences])
    return Word2Vec(corpus_file=str(joined), workers=workers, epochs=EPOCHS).wv


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lines", type=int, default=100_000, help="the first so many of news")
    options.add_argument("--workers", type=int, default=2)
    options.add_argument("--repeats", type=int, default=3, help="of our own runs")
    args = options.parse_args()
    path = args.cache / f"phrases-news-{args.lines}.txt"
    with corpus_path(args.data, args.cache, "news").open("rb") as news:
        path.write_bytes(b"".join(itertools.islice(news, args.lines)))

    def ours(phrases: bool, mode: str | None = None):
        settings = {"workers": args.workers, "epochs": EPOCHS, "progress": False}
        runs = [
            timed(lambda: Word2Rate(path, phrases=phrases, mode=mode, **settings).train().wv)
            for _ in range(args.repeats)
        ]
        return sorted(runs, key=lambda run: run[1]["wall"])[len(runs) // 2]

    runs = {
        "w2rate, phrases=True": ours(True),
        "w2rate, without": ours(False),
        "w2rate, phrases=True, mode='fos'": ours(True, "fos"),
        "gensim": timed(lambda: gensim_model(path, args.workers)),
    }
    own, rows = runs["w2rate, phrases=True"][1], []
    for name, (wv, took) in runs.items():
        count = sum((" " if "w2rate" in name else "_") in key for key in wv.index_to_key)
        times = (f"{took[it]:.1f} ({took[it] / own[it]:.2f})" for it in ("wall", "cpu"))
        rows.append([name, f"{count:,}", *times])
    print_table(["", "Phrases", "Seconds (times ours)", "CPU seconds (times ours)"], rows)


if __name__ == "__main__":
    main()
