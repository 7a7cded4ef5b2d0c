"""ELMo beside the default, static vectors, plain taggers and MiniLM.

`quality` first trains ELMo on news, which takes an hour of CPU time. `speed` takes 90 seconds.
Only the peers' figures are cached.
"""

import signal
import time
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import corpus_path, parser, print_table, remembered, timed
from benchmarks.elmo import tasks
from benchmarks.sequences.surprise import News
from benchmarks.words.quality import Static
from w2rate import Word2Rate
from w2rate.elmo import ELMo
from w2rate.vectors.neighbours import unit

LAYERS = {"0": [1, 0, 0], "1": [0, 1, 0], "2": [0, 0, 1], "mean": [1 / 3] * 3, "all": None}


def minilm(folder: Path) -> tasks.Encoder:
    """Layers 2, 4 and 6 of all-MiniLM-L6-v2, on one thread. A word is the mean of its pieces."""
    import onnx
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnx.load(folder / "onnx" / "model.onnx")
    inner = [f"/encoder/layer.{number}/output/LayerNorm/Add_1_output_0" for number in (1, 3)]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
    network = onnxruntime.InferenceSession(model.SerializeToString(), options)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    first, unknown, last = tokenizer.encode("[UNK]", padding=None).ids
    pieces = cache(lambda word: list(tokenizer.encode(word, padding=None).ids)[1:-1] or [unknown])

    def one(words: list[str]) -> np.ndarray:
        split = [pieces(word)[:8] for word in words]
        ids = np.array([[first, *(piece for each in split for piece in each), last]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        counts = np.array([len(each) for each in split])
        layers = np.concatenate(network.run([*inner, "last_hidden_state"], inputs), -1)
        sums = np.add.reduceat(layers[0, 1:-1], np.cumsum(counts) - counts)
        return sums / counts[:, None].astype(np.float32)

    return lambda rows: list(map(one, rows))


def mixed(all_layers: np.ndarray, layer: str) -> np.ndarray:
    """One of three layers, or a mix, as `embed_tokens` gives it but with no second reading."""
    if LAYERS[layer] is None:
        return all_layers
    return np.array(LAYERS[layer], np.float32) @ all_layers.reshape(len(all_layers), 3, -1)


class Quality:
    def __init__(self, args: Any) -> None:
        self.data, self.folder, self.minilm = args.data, args.cache / "elmo", args.minilm
        self.corpus = corpus_path(args.data, args.cache, "news")
        self.with_elmo = not args.without_elmo
        self.elmo_file, self.workers = args.elmo, args.workers

    def keep(self, name: str, work: Any) -> Any:
        return remembered(self.folder / f"{name}.json", work)

    def trained(self, kind: Any) -> Any:
        model, seconds = timed(kind(self.corpus, workers=self.workers).train)
        print(f"{kind.__name__}: trained in {seconds['cpu']:,.0f} CPU s")
        return model

    @cached_property
    def default(self) -> Word2Rate:
        return self.trained(Word2Rate)

    @cached_property
    def elmo(self) -> ELMo:
        return ELMo.load(self.elmo_file) if self.elmo_file else self.trained(ELMo)

    @cached_property
    def of_default(self) -> dict[str, tasks.Encoder]:
        static = Static(self.default.wv)
        return {
            "static": lambda rows: list(map(static.tokens, rows)),
            "default": lambda rows: list(map(self.default.embed_tokens, rows)),
        }

    def tagging(self, name: str) -> None:
        task = getattr(tasks, name)(self.data)
        tokens = sum(map(len, task.tags.values()))

        def probed(encoded: Any, layer: str = "all") -> dict[str, float]:
            inputs, clock = encoded()
            inputs = {split: mixed(rows, layer) for split, rows in inputs.items()}
            return tasks.probe(task, inputs) | {"tokens a CPU second": tokens / clock["cpu"]}

        def clocked(encode: tasks.Encoder) -> Any:
            return cache(partial(timed, partial(tasks.encoded, task, encode)))

        peers = {
            "commonest-tag": partial(tasks.commonest_tag, task),
            "features": lambda: tasks.probe(task, tasks.features(task)),
        }
        if self.minilm:
            layers = clocked(minilm(self.minilm))
            peers |= {f"minilm-{mix}": partial(probed, layers, mix) for mix in ("mean", "all")}
        work = {peer: partial(self.keep, f"{name}-{peer}", each) for peer, each in peers.items()}
        work |= {own: partial(probed, clocked(encode)) for own, encode in self.of_default.items()}
        if self.with_elmo:
            layers = clocked(partial(self.elmo.embed_tokens_many, layer="all"))
            work |= {f"elmo-{layer}": partial(probed, layers, layer) for layer in LAYERS}
        columns = ("dev", "test", "C", "penalty", "tokens a CPU second")
        found = ((method, each()) for method, each in work.items())
        print_table(
            [name, *columns],
            ([method, *(f"{row.get(c, np.nan):.5g}" for c in columns)] for method, row in found),
        )

    def scws(self) -> None:
        def of_layers() -> dict[str, float]:
            vectors, ratings = tasks.scws(
                self.data, partial(self.elmo.embed_tokens_many, layer="all")
            )
            return {f"elmo-{it}": tasks.spearman(mixed(vectors, it), ratings) for it in LAYERS}

        found = {n: tasks.spearman(*tasks.scws(self.data, it)) for n, it in self.of_default.items()}
        found |= of_layers() if self.with_elmo else {}
        print_table(["", "SCWS"], ([name, f"{rho:.3f}"] for name, rho in found.items()))

    def blimp(self) -> None:
        pairs = cache(lambda: tasks.OpenNews(self.data).blimp)
        work = {
            "trigram": partial(
                self.keep, "trigram", lambda: News(self.data).kneser_ney(3)["blimp"]
            ),
            "default-score": lambda: tasks.blimp(self.default.score(pairs())),
        }
        if self.with_elmo:
            work["elmo-score"] = lambda: tasks.blimp(self.elmo.score(pairs()))
            work["elmo-surprise"] = lambda: tasks.blimp(
                [-s.sum() for s in self.elmo.surprise(pairs())]
            )
        rows = ([name, f"{each():.1f}"] for name, each in work.items())
        print_table(["", "BLiMP"], rows)

    def apple(self) -> None:
        encoders = dict(self.of_default)
        if self.with_elmo:
            encoders["elmo"] = self.elmo.embed_tokens_many
        for name, encode in encoders.items():
            found = tasks.apple_neighbours(self.corpus, encode)
            print_table([name, ""], ([asked, ", ".join(words)] for asked, words in found.items()))
        if self.with_elmo:
            pair = np.array([each[0] for each in self.elmo.embed_tokens_many(tasks.APPLES, "all")])
            cosines = ((layer, np.dot(*unit(mixed(pair, layer)))) for layer in LAYERS)
            print_table(["layer", "cosine"], ([layer, f"{it:.2f}"] for layer, it in cosines))


def pace(corpus: Path, workers: int, seconds: float) -> list[str]:
    """Start the default run, and time `seconds` of it once every thread has compiled."""
    model, marks, begun = ELMo(corpus, workers=workers, progress=False), [], time.perf_counter()

    def look(*_: Any) -> None:
        if model._state and model._state.steps >= 4 * workers:
            if not marks or model._state.steps > marks[-1][0]:
                marks.append((model._state.steps, time.perf_counter(), time.process_time()))
            if marks[-1][1] - marks[0][1] >= seconds:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    with suppress(KeyboardInterrupt):
        model.train()
    schedule = model._state.schedule
    steps, wall, cpu = np.subtract(marks[-1], marks[0])
    tokens = steps * schedule.words / schedule.chunks
    run = schedule.epochs * model.corpus_total_words / tokens
    figures = marks[0][1] - begun, tokens / wall, run * wall / 60, run * cpu / 60
    return [str(workers), *(f"{figure:,.0f}" for figure in figures)]


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("section", choices=("quality", "speed"))
    options.add_argument("--minilm", type=Path, help="with onnx/model.onnx and tokenizer.json")
    options.add_argument("--without-elmo", action="store_true", help="leave out ELMo's rows")
    options.add_argument("--elmo", type=Path, help="a saved ELMo of news, in place of training one")
    options.add_argument("--workers", type=int, default=2)
    args = options.parse_args()
    if args.section == "speed":
        news = corpus_path(args.data, args.cache, "news")
        header = ["workers", "start-up s", "words/s", "projected minutes", "projected CPU minutes"]
        print_table(header, (pace(news, *each) for each in ((2, 40), (1, 20))))
    else:
        quality = Quality(args)
        quality.tagging("ewt")
        quality.tagging("wnut")
        quality.scws()
        quality.blimp()
        quality.apple()
