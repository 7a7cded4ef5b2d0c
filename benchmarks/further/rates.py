"""The rate at which a trained model should start again, on the same text and on other text."""

import copy
import itertools
import lzma

import numpy as np

from benchmarks.common import parser, print_table, word_similarity
from w2rate import Word2Rate
from w2rate.elmo import ELMo

HELD_OUT = 3000
SHARES = (1, 0.5, 0.25, 0.1)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lines", type=int, default=150_000, help="of news, to train on first")
    options.add_argument("--elmo", action="store_true", help="a small ELMo, judged by its surprise")
    args = options.parse_args()

    def read(name: str) -> tuple[list[str], list[str]]:
        with lzma.open(args.data / "corpora" / f"{name}.txt.xz", "rt") as file:
            lines = list(itertools.islice(file, args.lines + HELD_OUT))
        return lines[:-HELD_OUT], lines[-HELD_OUT:]

    (news, held_news), (wiki, held_wiki) = read("news"), read("wiki-1")

    def scores(model) -> list[str]:
        if args.elmo:
            held = (held_news[:300], held_wiki[:300])
            return [f"{np.concatenate(model.surprise(text)).mean():.3f}" for text in held]
        similarity = word_similarity(model.wv, args.data)["mean"]
        return [f"{it:.3f}" for it in (model.loss(held_news), model.loss(held_wiki), similarity)]

    small = {"vector_size": 32, "hidden_size": 64, "filters": 32, "negative": 64, "epochs": 3}
    first = (ELMo(news, workers=1, **small) if args.elmo else Word2Rate(news, workers=1)).train()
    texts = {"the same": news, "Wikipedia, a tenth": wiki[: len(wiki) // 10]}
    texts |= {} if args.elmo else {"Wikipedia, as much": wiki}
    rows = [["none", "", *scores(first)]]
    for (name, text), share in itertools.product(texts.items(), SHARES):
        model = copy.copy(first).train(text, start_alpha=share * first.alpha)
        rows.append([name, share, *scores(model)])
    header = ["Second run", "Share of alpha", "Loss on news", "Loss on Wikipedia", "Similarity"]
    print_table(header[: len(rows[0])], rows)


if __name__ == "__main__":
    main()
