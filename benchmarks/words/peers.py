"""Train the peers of the quality benchmark, and keep them in the cache."""

from pathlib import Path
from typing import Any

from benchmarks.common import corpus_path, parser, remembered, timed

OUR_WINDOW, OUR_SAMPLE = 5, 1e-4
PEERS: dict[str, dict[str, Any]] = {
    "gensim-cbow": {},
    "gensim-sg": {"sg": 1},
    "fasttext": {},  # its defaults are our window and subsampling
    "gensim-cbow-matched": {"window": OUR_WINDOW, "sample": OUR_SAMPLE},
    "gensim-sg-matched": {"sg": 1, "window": OUR_WINDOW, "sample": OUR_SAMPLE},
}


def train_peer(
    name: str, corpus: Path, workers: int, seed: int = 1
) -> tuple[Path, dict[str, float]]:
    """The peer's model file and training time. Both libraries default to 100 x 5 epochs, and
    only gensim takes a seed."""
    path = corpus.parent / "peers" / f"{name}.{corpus.stem}.{seed}.bin"

    def train() -> dict[str, float]:
        path.parent.mkdir(exist_ok=True)
        if name.startswith("fasttext"):
            import fasttext

            model, seconds = timed(
                lambda: fasttext.train_unsupervised(
                    str(corpus), thread=workers, verbose=0, **PEERS[name]
                )
            )
            model.save_model(str(path))
        else:
            from gensim.models import Word2Vec

            model, seconds = timed(
                lambda: Word2Vec(corpus_file=str(corpus), workers=workers, seed=seed, **PEERS[name])
            )
            model.wv.save(str(path))
        return seconds

    return path, remembered(path.with_suffix(".json"), train)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("names", nargs="*", default=list(PEERS))
    options.add_argument("--corpus", default="full")
    options.add_argument("--workers", type=int, default=2)
    args = options.parse_args()
    text = corpus_path(args.data, args.cache, args.corpus)
    for peer in args.names:
        print(peer, train_peer(peer, text, args.workers)[1], flush=True)
