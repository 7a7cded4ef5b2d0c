"""The `demo` command: words, what comes next, documents and events, with no download."""

import argparse
import copy
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..documents.model import Doc2Rate
from ..documents.reading import TaggedDocument
from ..events.model import Event2Rate
from ..word2rate import Word2Rate
from . import samples
from .common import made_up, options
from .common.files import STANDARD, check_output
from .common.python_sources import (
    code_lines,
    docstring_sentences,
    library_folders,
    public_docstrings,
)

FEWEST_SENTENCES = 1000
COMMON_WORDS = 3000  # rarer words are seen too seldom here to have good vectors
WORDS = ("file", "integer", "error", "fourier", "largest", "thread")
SENTENCES = (
    "returns the number of elements in the array",
    "this function is used to read a file",
    "if the list is empty an error is raised",
)
GAPS = (
    ("the number of", "in the array"),
    ("the matrix", "be square"),
    ("an exception is", "if it fails"),
)
COMPARED = (
    "convert a string to an integer",
    "parse a string as a number",
    "integer an to string a convert",
    "close the socket connection",
)
MOST_LINES = 50_000
OPENINGS = ("for i in", "if not isinstance ( x ,", "def __init__ ( self )", "with open ( path ) as")
TYPED = ("for i in range ( n ) :", "for i = range ( n ) :", "for i in range ( n")
QUERIES = (
    "delete a folder and everything in it",
    "shuffle a list randomly",
    "is this year a leap year",
    "compress data with gzip",
)
CUSTOMERS = ("c0", "c1", "c2")
SIGNALS = {
    "item": "a wrong step",
    "gap": "a step at a wrong time",
    "silence": "too long a silence",
    "counts": "a step too many or too few",
}


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, demo, "w2rate demo -o demo.w2r")
    parser.add_argument("-o", "--output", metavar="MODEL", help="also save the model of words")
    samples.add_commands(commands)


def demo(args: argparse.Namespace) -> None:
    """Train some small models, and show words, what comes next, search and event logs.

    Nothing is downloaded: the texts come from the installed Python, NumPy and SciPy, and the
    event logs are made up.
    """
    if args.output == STANDARD:
        raise ValueError("the demo prints to standard output: give -o a file")
    if args.output:
        check_output(args.output)
    print("1. WORDS, from the docstrings of Python, NumPy and SciPy", flush=True)
    sentences, unseen = corpus()
    print('model = Word2Rate(sentences, tokenizer="text", epochs=10).train()', flush=True)
    model = _trained(Word2Rate(sentences, tokenizer="text", epochs=10), "sentences")
    _show(report_words(model, unseen))
    if args.output:
        model.save(args.output)

    print("\n2. WHAT COMES NEXT, from lines of Python's own code", flush=True)
    lines, unseen = _held_apart(code_lines(library_folders()[0]), MOST_LINES)
    print('model = Word2Rate(lines, mode="forward", epochs=4).train()', flush=True)
    _show(report_code(_trained(Word2Rate(lines, mode="forward", epochs=4), "lines"), unseen))

    print("\n3. DOCUMENTS: the docstrings of Python's public functions", flush=True)
    texts = dict(public_docstrings(library_folders()[0]))
    print("docs = Doc2Rate(documents).train()", flush=True)
    docs = Doc2Rate([TaggedDocument(text, [name]) for name, text in texts.items()])
    _show(report_documents(_trained(docs, "documents"), texts))

    print("\n4. EVENT LOGS. These two are made up, so they say nothing of quality", flush=True)
    _show(report_shop(made_up.orders()))
    _show(report_tickets(made_up.tickets(), made_up.tickets(24, 600, faults=True)))
    if args.output:
        print(f"\nSaved the model of words. Next, try: w2rate similar {args.output} matrix")


def _trained(model: Any, rows: str) -> Any:
    started = time.monotonic()
    model.train()
    print(
        f"Learned from {model.corpus_total_words:,} tokens in {model.corpus_count:,} {rows} "
        f"in {time.monotonic() - started:.1f} s."
    )
    return model


def _show(lines: Iterator[str]) -> None:
    for line in lines:
        print(line, flush=True)


def corpus() -> tuple[list[str], list[str]]:
    """Sentences to train on, and others that are held out."""
    return _held_apart(docstring_sentences(library_folders()))


def _held_apart(texts: Iterable[str], most: int | None = None) -> tuple[list[str], list[str]]:
    """An even sample of the texts, and a hundredth as many others. None occurs twice."""
    kept = list({text.lower(): text for text in texts}.values())
    if len(kept) < FEWEST_SENTENCES:
        raise ValueError(
            f"this Python's sources have only {len(kept):,} sentences or lines, too few "
            "for the demo. Use `w2rate train` on text of your own."
        )
    kept = kept[:: math.ceil(len(kept) / most) if most else 1]
    unseen = kept[::100]
    del kept[::100]
    return kept, unseen


def report_words(model: Word2Rate, unseen: list[str]) -> Iterator[str]:
    """Lines that show what `model` has learned. It was not trained on `unseen`."""
    yield f"\nNearest words: model.most_similar(word, restrict_vocab={COMMON_WORDS})"
    for word in WORDS:
        if word in model:
            near = model.most_similar(word, topn=6, restrict_vocab=COMMON_WORDS)
            yield f"  {word:<9}" + ", ".join(other for other, _ in near)

    yield "\nWord order changes the score: model.score(sentence)"
    random = np.random.default_rng(0)
    for sentence in SENTENCES:
        for version in (sentence, " ".join(random.permutation(sentence.split()))):
            yield f"  {model.score(version):6.2f}  {version}"
    swapped = [_swap(sentence, random) for sentence in unseen]
    wins = np.mean(model.score(unseen) > model.score(swapped))
    yield f"  Of {len(unseen):,} unseen sentences, {wins:.0%} beat a copy with two adjacent words"
    yield "  swapped. A bag of words cannot tell which way round they are."

    yield "\nThe words on each side fill a gap: model.predict(left, right)"
    for left, right in GAPS:
        guesses = ", ".join(word for word, _ in model.predict(left, right, topn=5))
        yield f"  {f'{left} ___ {right}':<34}{guesses}"

    yield "\nSentence vectors follow the words far more than their order: model.embed(sentences)"
    vectors = model.embed(COMPARED)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for sentence, cosine in zip(COMPARED, vectors @ vectors[0], strict=True):
        yield f"  {cosine:6.2f}  {sentence}"
    yield "  Each number is the cosine with the first sentence."


def report_code(model: Word2Rate, unseen: list[str]) -> Iterator[str]:
    yield "\nThe next token: model.predict_next(history)"
    for opening in OPENINGS:
        guesses = model.predict_next(opening, topn=3)
        yield f"  {opening:<26}" + "".join(f"{p:5.0%} {token:<12}" for token, p in guesses).rstrip()
    # A history of unknown tokens alone gets no guesses.
    rows = [row for row in map(str.split, unseen) if row[0] in model]
    histories = [row[:at] for row in rows for at in range(1, len(row))]
    answers = [token for row in rows for token in row[1:]]

    def right(predictor: Word2Rate) -> float:
        firsts = [guesses[0][0] for guesses in predictor.predict_next(histories, topn=1)]
        return float(np.mean(np.equal(firsts, answers)))

    counting = copy.copy(model)
    counting.count_weight = 1
    yield f"  In {len(rows):,} unseen lines, {right(model):.0%} of first guesses are right."
    yield f"  The model's counted transitions alone get {right(counting):.0%}."

    yield "\nThe oddest step of a line: model.surprise(sequence). 7 is one in a thousand"
    for line, steps in zip(TYPED, model.surprise(TYPED), strict=True):
        yield f"  {line:<26}{steps.max():5.1f} at {[*line.split(), 'the end'][steps.argmax()]}"


def report_documents(docs: Doc2Rate, texts: dict[str, str]) -> Iterator[str]:
    openings: dict[Any, str] = {name: text.partition("\n")[0] for name, text in texts.items()}
    yield "\nSearch: docs.search(query)"
    for query, hits in zip(QUERIES, docs.search(QUERIES, topn=2), strict=True):
        yield f"  {query}"
        yield from (f"    {name}: {openings[name]}"[:100] for name, _ in hits)

    pairs = docs.duplicates(threshold=0.9)
    yield f"\n{len(pairs):,} pairs are the same or nearly so: docs.duplicates(). The least alike:"
    for *names, score in pairs[-1:]:
        yield from (f"  {score:.2f}  {name}: {openings[name]}"[:100] for name in names)


def report_shop(orders: made_up.Log) -> Iterator[str]:
    yield 'model = Event2Rate(orders, user="customer", item="product", time="day").train()'
    tracker = Event2Rate(orders, user="customer", item="product", time="day").train().track(orders)
    yield "\nWhat a customer buys next: model.track(orders).predict_next(customer)"
    rows = list(zip(orders["customer"], orders["product"], strict=True))
    for customer in CUSTOMERS:
        bought = Counter(product for buyer, product in rows if buyer == customer).most_common(4)
        past = ", ".join(f"{product} x{count}" for product, count in bought)
        guesses = ", ".join(f"{item} {p:.0%}" for item, p in tracker.predict_next(customer, topn=3))
        yield f"  {past:<46}-> {guesses}"


def report_tickets(normal: made_up.Log, later: made_up.Log) -> Iterator[str]:
    yield '\nmodel = Event2Rate(tickets, user="case", item="activity", ties="ordered").train()'
    model = Event2Rate(normal, user="case", item="activity", ties="ordered").train()
    yield "\nA ticket's next step, and when: tracker.predict_next(case), tracker.when(case)"
    tracker = model.track()
    for step, time_of_day in (("open", "09:00"), ("assign", "09:12"), ("ask", "09:40")):
        tracker.observe("new", step, f"2025-02-03T{time_of_day}")
        (guess, chance), *_ = tracker.predict_next("new", topn=1)
        soon, late = tracker.when("new", (0.1, 0.9)) / 60
        yield f"  after {step:<8}{chance:4.0%} {guess:<9}in {soon:.0f} to {late:.0f} minutes"
    yield "\nWhat is wrong: model.anomalies(later_tickets)"
    yield f"  Of {len(set(later['case']))} tickets, {len(made_up.FAULTS)} were made to go wrong."
    for case, signal, _ in model.anomalies(later):
        yield f"  {case:<19}{SIGNALS[signal]}"


def _swap(sentence: str, random: np.random.Generator) -> str:
    words = sentence.split()
    at = random.integers(len(words) - 1)
    words[at], words[at + 1] = words[at + 1], words[at]
    return " ".join(words)
