"""The probing tasks that are made from held-out text: Length, WC, BShift and SOMO."""

import random
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from benchmarks.sentences.treebanks import Sentence
from benchmarks.words.heldout import Tokens, is_word

Text = dict[str, list[Tokens]]
Example = tuple[str, Tokens]
Task = dict[str, list[Example]]

LONGEST_IN_BIN = (8, 12, 16, 20, 25, 28)
CONTENT_WORDS = 100
CONTENT_ROWS = {"tr": 25, "va": 4, "te": 6}
CONTENT_FIRST_RANK = 500
SWAPPABLE_TAGS = ("NN", "NNS", "VB", "VBD", "VBG", "VBN", "VBZ")
SWAPPABLE_COUNTS = range(100, 4001)
REPLACEMENT_TRIES = 200


def balanced(examples: Iterable[Example], rng: random.Random) -> list[Example]:
    """A sample of each class, as large as the smallest class."""
    classes = defaultdict(list)
    for example in examples:
        classes[example[0]].append(example)
    size = min(map(len, classes.values()))
    return [example for members in classes.values() for example in rng.sample(members, size)]


def sentence_length(text: Text, rng: random.Random) -> Task:
    return {
        name: balanced([(str(bisect_left(LONGEST_IN_BIN, len(s))), s) for s in part], rng)
        for name, part in text.items()
    }


def bigram_shift(text: Text, rng: random.Random) -> Task:
    task: Task = {name: [] for name in text}
    for name, part in text.items():
        for tokens in part:
            places = [
                i
                for i in range(1, len(tokens) - 1)
                if is_word(tokens[i]) and is_word(tokens[i + 1]) and tokens[i] != tokens[i + 1]
            ]
            if not places or '"' in tokens:
                continue
            if rng.random() < 0.5:
                task[name].append(("O", tokens))
            else:
                i = rng.choice(places)
                task[name].append(("I", [*tokens[:i], tokens[i + 1], tokens[i], *tokens[i + 2 :]]))
    return {name: balanced(part, rng) for name, part in task.items()}


def word_content(text: Text, counts: Counter[str], rng: random.Random) -> Task:
    """Targets are taken in order of corpus rank, skipping those with too few sentences."""
    holders = defaultdict(list)
    for name, part in text.items():
        for tokens in part:
            for token, count in Counter(tokens).items():
                if count == 1:
                    holders[token, name].append(tokens)
    targets: set[str] = set()
    chosen: dict[tuple[str, str], list[Tokens]] = {}
    for word, _ in counts.most_common()[CONTENT_FIRST_RANK:]:
        if len(word) < 4 or not word.isalpha() or len(holders[word, "tr"]) < CONTENT_ROWS["tr"]:
            continue
        # A sentence may hold one target only, so a new target takes sentences from the others.
        trial = {key: [s for s in own if word not in s] for key, own in chosen.items()}
        for name in text:
            trial[word, name] = [s for s in holders[word, name] if targets.isdisjoint(s)]
        if all(len(own) >= CONTENT_ROWS[name] for (_, name), own in trial.items()):
            chosen = trial
            targets.add(word)
            if len(targets) == CONTENT_WORDS:
                break
    task: Task = {name: [] for name in text}
    for (word, name), own in chosen.items():
        task[name] += [(word, tokens) for tokens in rng.sample(own, CONTENT_ROWS[name])]
    return task


def odd_man_out(
    text: Text,
    treebank: Iterable[Sentence],
    corpus: Path,
    counts: Counter[str],
    rng: random.Random,
) -> Task:
    """A noun or verb gives way to one with its tag, as often seen beside the same neighbours."""
    tags = {w: tag for w, tag in _usual_tags(treebank).items() if counts[w] in SWAPPABLE_COUNTS}
    bigrams: Counter[tuple[str, str]] = Counter()
    with corpus.open(encoding="utf-8") as lines:
        for line in lines:
            bigrams.update(p for p in pairwise(line.split()) if p[0] in tags or p[1] in tags)

    def fit(word: str, tokens: Tokens, i: int) -> tuple[int, int]:
        """The two bigram counts on a scale of powers of two."""
        return bigrams[tokens[i - 1], word].bit_length(), bigrams[word, tokens[i + 1]].bit_length()

    task: Task = {name: [] for name in text}
    # Each partition draws on replacements of its own, as many for test as for training.
    words = rng.sample(sorted(tags), len(tags))
    for turn, (name, part) in enumerate(text.items()):
        pools = defaultdict(list)
        for word in words[turn :: len(text)]:
            pools[tags[word]].append(word)
        for tokens in part:
            places = [i for i in range(1, len(tokens) - 1) if tokens[i] in tags]
            if not places:
                continue
            i = rng.choice(places)
            pool, wanted = pools[tags[tokens[i]]], fit(tokens[i], tokens, i)
            tries = rng.sample(pool, min(len(pool), REPLACEMENT_TRIES))
            other = next((w for w in tries if w != tokens[i] and fit(w, tokens, i) == wanted), None)
            # The coin comes last, so that both classes hold the same kind of sentence.
            if other:
                changed = [*tokens[:i], other, *tokens[i + 1 :]]
                task[name].append(("C", changed) if rng.random() < 0.5 else ("O", tokens))
    return {name: balanced(part, rng) for name, part in task.items()}


def _usual_tags(treebank: Iterable[Sentence]) -> dict[str, str]:
    """Nouns and verbs that have one tag nine times in ten."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence in treebank:
        for word in sentence.words:
            seen[word.form.lower()][word.xpos] += 1
    return {
        form: tag
        for form, tags in seen.items()
        for tag, count in tags.most_common(1)
        if form.isalpha() and tag in SWAPPABLE_TAGS and count >= 0.9 * tags.total()
    }
