"""Speed beside gensim and fastText, measured in alternating runs. Use an idle machine.

Sections: default (from text file to model), kernels (words a second of each mode), classic
(skip-gram, hierarchical softmax, subwords), fasttext_cbow, queries (reading, embed, neighbours),
simd and scaling. A ratio is the median over the rounds, with its range.
"""

import itertools
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models import Word2Vec

from benchmarks.common import (
    Timer,
    corpus_path,
    parser,
    print_table,
    ratio,
    rounds,
    seconds,
    timed,
    word_similarity,
)
from w2rate import KeyedVectors, Word2Rate, kernel
from w2rate.kernels import _kernels
from w2rate.text.corpus import read_corpus
from w2rate.text.vocabulary import Vocabulary

GENSIM = {"window": 5, "sample": 1e-3}
PAPER = {"window": 4, "sample": 0, "vector_size": 25}
# The settings of both sides, and our modes to run with them.
KERNELS = {
    "100": (GENSIM | {"vector_size": 100}, ("fos",)),
    "300": (GENSIM | {"vector_size": 300}, ("fos",)),
    "25": (PAPER, ("fop", "sos")),
}
OUR_WORK = {"default": {}, "fos 100": GENSIM | {"mode": "fos"}, "fop 25": PAPER | {"mode": "fop"}}
GENSIM_MODES = ("corpus_file", "in memory")
SUBWORDS = {"min_n": 3, "max_n": 6, "bucket": 1_000_000}


class Bench:
    def __init__(self, args: Any) -> None:
        self.args, self.repeats = args, args.repeats
        self.path = corpus_path(args.data, args.cache, args.corpus)
        corpus = read_corpus(self.path, workers=2)
        self.tokens = corpus.token_count
        self.counts = dict(zip(corpus.words, corpus.counts.tolist(), strict=True))

    def lines(self, count: int) -> list[str]:
        with self.path.open(encoding="utf-8") as lines:
            return list(itertools.islice(lines, count))

    def rate(self, elapsed: Any) -> str:
        return f"{self.tokens / np.median(elapsed) / 1e6:.2f}M"

    def gensim_timer(self, workers: int, **settings: Any) -> tuple[Timer, dict[str, Any]]:
        """Times one epoch of a new model. The first call runs both of gensim's ways to read, and
        later calls the faster. The record holds that way's name and the last model."""
        record: dict[str, Any] = {}

        def epoch(mode: str) -> float:
            model = record["model"] = Word2Vec(workers=workers, **settings)
            model.build_vocab_from_freq(self.counts)
            source: dict[str, Any] = {"corpus_file": str(self.path)}
            if mode == "in memory":
                source = {"corpus_iterable": token_lists(self.path)}
            return seconds(lambda: model.train(**source, total_words=self.tokens, epochs=1))

        def timer() -> float:
            modes = [record["mode"]] if record else GENSIM_MODES
            elapsed, record["mode"] = min((epoch(mode), mode) for mode in modes)
            return elapsed

        return timer, record

    def our_timer(self, workers: int, **settings: Any) -> Timer:
        """Times the first epoch of a new model, as gensim's is timed: after the vocabulary."""

        def epoch() -> float:
            model = Word2Rate(self.path, workers=workers, epochs=1, progress=False, **settings)
            return seconds(model.build_vocab().train)

        return epoch

    def fasttext(self, workers: int, **settings: Any) -> tuple[Any, float]:
        """Words with their vectors, and the time of one epoch less that of a run with no epochs."""
        options = {"input": str(self.path), "thread": workers, "verbose": 0, **settings}
        # fastText 0.9.3 stops with "Encountered NaN" when its matrix is given used memory.
        os.environ["MALLOC_MMAP_THRESHOLD_"] = "131072"
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
            setting_up = fresh.apply(train_fasttext, (options | {"epoch": 0},))[1]
            wv, elapsed = fresh.apply(train_fasttext, (options | {"epoch": 1},))
        return wv, elapsed - setting_up

    def kernels(self) -> None:
        rows = []
        for size in self.args.sizes:
            settings, modes = KERNELS[size]
            timers, records = {}, {}
            for workers in self.args.threads:
                timers["gensim", workers], records[workers] = self.gensim_timer(workers, **settings)
                for mode in modes:
                    timers[mode, workers] = self.our_timer(workers, mode=mode, **settings)
            times = rounds(timers, self.repeats)
            for mode, workers in itertools.product(modes, self.args.threads):
                ours, theirs = times[mode, workers], times["gensim", workers]
                peer = f"{self.rate(theirs)} ({records[workers]['mode']})"
                rows.append([f"{mode} {size}", workers, self.rate(ours), peer, ratio(theirs, ours)])
        print_table(["Mode", "Threads", "Words/s", "gensim CBOW", "Ratio"], rows)

    def default(self) -> None:
        """Skip-gram takes minutes, and runs only once."""
        workers, vectors = max(self.args.threads), {}

        def timer(name: str, train: Callable[[], Any]) -> Timer:
            return lambda: seconds(lambda: vectors.update({name: train().wv}))

        def ours(**settings: Any) -> Callable[[], Word2Rate]:
            return lambda: Word2Rate(self.path, workers=workers, progress=False, **settings).train()

        trainers = {
            "gensim CBOW": self.gensim_from_file(workers),
            "w2rate": ours(),
            "w2rate, `fos` at gensim's settings": ours(mode="fos", **GENSIM),
        }
        times = rounds({name: timer(name, train) for name, train in trainers.items()}, self.repeats)
        name = "gensim skip-gram"
        times |= rounds({name: timer(name, self.gensim_from_file(workers, sg=1))}, 1)
        rows = []
        for name, elapsed in times.items():
            similarity = word_similarity(vectors[name], self.args.data)["mean"]
            gain = ratio(times["gensim CBOW"], elapsed) if name.startswith("w2rate") else ""
            rows.append([name, f"{np.median(elapsed):.1f}", gain, f"{similarity:.3f}"])
        print_table(["5 epochs", "Seconds", "Times gensim CBOW's speed", "Similarity"], rows)

    def gensim_from_file(self, workers: int, **settings: Any) -> Callable[[], Word2Vec]:
        trial, record = self.gensim_timer(workers, **settings)
        trial()
        if record["mode"] == "corpus_file":
            return lambda: Word2Vec(corpus_file=str(self.path), workers=workers, **settings)
        return lambda: Word2Vec(token_lists.__wrapped__(self.path), workers=workers, **settings)

    def classic(self) -> None:
        """One epoch of each, with the similarity from the same run as the time."""
        workers, rows = max(self.args.threads), []

        def compare(name: str, peer: str, wv: Any, elapsed: float, **settings: Any) -> None:
            model = Word2Rate(self.path, workers=workers, epochs=1, progress=False, **settings)
            ours = seconds(model.build_vocab().train)
            theirs = KeyedVectors(wv[1].shape[1])
            theirs.add_vectors(*wv)
            similarity = [word_similarity(v, self.args.data)["mean"] for v in (model.wv, theirs)]
            speeds = [self.rate(ours), self.rate(elapsed), f"{elapsed / ours:.1f}x"]
            rows.append([name, peer, *speeds, *(f"{s:.3f}" for s in similarity)])

        for name, settings in (("sg=1", {"sg": 1}), ("hs=1", {"hs": 1, "negative": 0})):
            timer, record = self.gensim_timer(workers, **GENSIM, **settings)
            elapsed = timer()
            wv = record["model"].wv.index_to_key, record["model"].wv.vectors
            peer = f"gensim ({record['mode']})"
            compare(name, peer, wv, elapsed, mode="cbow", **GENSIM, **settings)
        wv, elapsed = self.fasttext(workers, bucket=SUBWORDS["bucket"])
        settings = {"sg": 1, "window": 5, "sample": 1e-4, **SUBWORDS}
        compare("sg=1, subwords", "fastText", wv, elapsed, mode="cbow", **settings)
        header = ["Settings", "Peer", "Words/s", "Peer's", "Ratio", "Similarity", "Peer's"]
        print_table(header, rows)

    def fasttext_cbow(self) -> None:
        workers = max(self.args.threads)
        timers = {
            "ours": self.our_timer(workers, mode="cbow", **GENSIM),
            "theirs": lambda: self.fasttext(workers, model="cbow", maxn=0, t=GENSIM["sample"])[1],
        }
        ours, theirs = rounds(timers, self.repeats).values()
        row = ["cbow 100", workers, self.rate(ours), self.rate(theirs), ratio(theirs, ours)]
        print_table(["Mode", "Threads", "Words/s", "fastText CBOW, no subwords", "Ratio"], [row])

    def queries(self) -> None:
        workers = max(self.args.threads)
        model = Word2Rate(self.path, workers=workers, epochs=1, progress=False).train()
        peer, strings = model.wv.to_gensim(), self.lines(100_000)
        words = model.wv.index_to_key[1000:2000]

        def read() -> None:
            corpus = read_corpus(self.path, workers=workers)
            Vocabulary.build(corpus.words, corpus.counts, min_count=5)

        pairs = {
            "Read, count and encode": (
                read,
                lambda: Word2Vec(workers=workers).build_vocab(corpus_file=str(self.path)),
            ),
            f"embed {len(strings):,} strings": (
                lambda: model.embed(strings),
                lambda: [peer.get_mean_vector(s.split(), pre_normalize=False) for s in strings],
            ),
            "Neighbours of 1,000 words": (
                lambda: model.wv.most_similar_batch(words),
                lambda: [peer.most_similar(word) for word in words],
            ),
        }
        rows = []
        for name, works in pairs.items():
            timers = {str(i): (lambda work=work: seconds(work)) for i, work in enumerate(works)}
            ours, theirs = rounds(timers, self.repeats).values()
            medians = (f"{np.median(times):.2f}" for times in (ours, theirs))
            rows.append([name, *medians, ratio(theirs, ours)])
        print_table(["Work", "Seconds", "gensim", "Ratio"], rows)

    def simd(self) -> None:
        best, workers, rows = kernel(), max(self.args.threads), []

        def timer(name: str, settings: dict[str, Any]) -> Timer:
            return lambda: _kernels.select(name) or self.our_timer(workers, **settings)()

        for label, settings in OUR_WORK.items():
            timers = {name: timer(name, settings) for name in _kernels.supported()}
            rows.append([label, *map(self.rate, rounds(timers, self.repeats).values())])
        _kernels.select(best)
        print_table(["Words/s", *_kernels.supported()], rows)

    def scaling(self) -> None:
        """From file to model: threads on one model, and on a model each, which share nothing."""
        workers, rows = max(self.args.threads), []

        def train(given: dict[str, Any]) -> KeyedVectors:
            return Word2Rate(self.path, **given).train().wv

        def run(models: int, threads: int, settings: dict[str, Any]) -> float:
            given = {"workers": threads, "progress": False, **settings}
            with ThreadPoolExecutor(models) as pool:
                return seconds(lambda: list(pool.map(train, [given] * models))) / models

        for label in ("default", "fos 100"):
            shapes = [(1, 1), (1, workers), (workers, 1)]
            timers = {shape: partial(run, *shape, OUR_WORK[label]) for shape in shapes}
            alone, *others = rounds(timers, self.repeats).values()
            gains = (ratio(alone, other, 2) for other in others)
            rows.append([label, f"{np.median(alone):.1f}", *gains])
        print_table(["", "Seconds, 1 thread", f"{workers} threads", f"{workers} models"], rows)


def train_fasttext(options: dict[str, Any]) -> tuple[Any, float]:
    import fasttext

    model, elapsed = timed(lambda: fasttext.train_unsupervised(**options))
    return (model.words, np.stack([model[word] for word in model.words])), elapsed["wall"]


@cache
def token_lists(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8") as lines:
        return [line.split() for line in lines]


if __name__ == "__main__":
    sections = ["default", "kernels", "classic", "fasttext_cbow", "queries", "simd", "scaling"]
    options = parser(__doc__)
    options.add_argument("sections", nargs="*", default=sections, help=", ".join(sections))
    options.add_argument("--corpus", choices=["news", "full"], default="news")
    options.add_argument("--threads", type=int, nargs="+", default=[2])
    options.add_argument("--sizes", nargs="+", choices=list(KERNELS), default=list(KERNELS))
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    bench = Bench(arguments)
    print(f"{arguments.corpus}: {bench.tokens:,} tokens, kernel {kernel()}\n")
    for section in arguments.sections:
        getattr(bench, section)()
