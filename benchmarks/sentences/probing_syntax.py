"""The probing tasks whose labels follow by rule from the treebanks' annotations."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from benchmarks.sentences.probing_text import Example, Task, balanced
from benchmarks.sentences.treebanks import Sentence, Tree, Word, spell
from benchmarks.words.heldout import LENGTHS, deal, tokenize

SHARES = {"tr": 0.6, "va": 0.15, "te": 0.25}  # the tasks are small, so more goes to test
DEPTHS = range(7, 12)
TOP_SEQUENCES = 9
TENSES = {"VBD": "PAST", "VBP": "PRES", "VBZ": "PRES"}
MOST_PER_TARGET = 20  # keeps "is" and "said" from filling a partition


def tree_depth(trees: Iterable[Tree], rng: random.Random) -> Task:
    """Every depth has the same mix of lengths, so length says nothing about the label."""
    strata = defaultdict(list)
    for label, tokens in _distinct((str(t.depth()), " ".join(t.leaves())) for t in trees):
        if int(label) in DEPTHS:
            strata[len(tokens) // 2].append((label, tokens))
    complete = [part for part in strata.values() if len(dict(part)) == len(DEPTHS)]
    return _deal_classes([example for part in complete for example in balanced(part, rng)], rng)


def top_constituents(trees: Iterable[Tree], rng: random.Random) -> Task:
    labelled = []
    for tree in trees:
        # Function tags, as in NP-SBJ, are dropped; so are commas, or few sentences would be left.
        *top, last = (child.label.split("-")[0] for child in tree.children[0].children)
        top = [label for label in top if label != ","]
        if last == "." and top and all(label.isalpha() for label in top):
            labelled.append(("_".join([*top, last]), " ".join(tree.leaves())))
    examples = _distinct(labelled)
    common = dict(Counter(label for label, _ in examples).most_common(TOP_SEQUENCES))
    return _deal_classes([(y if y in common else "OTHER", tokens) for y, tokens in examples], rng)


def tense(treebank: Iterable[Sentence], rng: random.Random) -> Task:
    return _by_target(treebank, lambda words: words[_root(words)], TENSES, rng)


def number(treebank: Iterable[Sentence], relation: str, rng: random.Random) -> Task:
    """The number of the common noun that has this relation to the main clause's head."""

    def noun(words: Sequence[Word]) -> Word | None:
        root = _root(words)
        found = [
            i
            for i, w in enumerate(words)
            if w.head == root and w.relation.split(":")[0] == relation
        ]
        if len(found) != 1 or any(w.head == found[0] and w.relation == "conj" for w in words):
            return None
        return words[found[0]]

    return _by_target(treebank, noun, {"NN": "NN", "NNS": "NNS"}, rng)


def coordination_inversion(treebank: Iterable[Sentence], rng: random.Random) -> Task:
    """Both classes have the same number of sentences whose first clause is longer, or shorter."""
    strata = defaultdict(list)
    seen = set()
    for sentence in treebank:
        if parts := _coordinated_clauses(sentence.words):
            first, link, second, end = (tokenize(spell(part)) for part in parts)
            tokens = first + link + second + end
            if len(tokens) in LENGTHS and tuple(tokens) not in seen:
                seen.add(tuple(tokens))
                label = rng.choice("OI")
                if label == "I":
                    first, second = second, first
                longer = (len(first) > len(second)) - (len(first) < len(second))
                strata[longer].append((label, first + link + second + end))
    dealt = [_deal_classes(stratum, rng) for stratum in strata.values()]
    return {name: [example for task in dealt for example in task[name]] for name in SHARES}


def _coordinated_clauses(words: list[Word]) -> list[list[Word]] | None:
    """The first clause, the conjunction with any comma, the second clause and the final stop."""
    conjunctions = [i for i, word in enumerate(words) if word.xpos == "CC"]
    if len(conjunctions) != 1 or words[-1].xpos != ".":
        return None
    link, root = conjunctions[0], _root(words)
    second = words[link].head
    subjects = {word.head for word in words if word.relation.startswith(("nsubj", "expl"))}
    conjuncts = [i for i, w in enumerate(words) if w.head == root and w.relation == "conj"]
    if conjuncts != [second] or not root < link < second or not {root, second} <= subjects:
        return None
    if any(word.xpos in ("``", "''") for word in words):
        return None
    start = link - (words[link - 1].form in ",;")
    return [words[:start], words[start : link + 1], words[link + 1 : -1], words[-1:]]


def _by_target(
    treebank: Iterable[Sentence],
    find: Callable[[Sequence[Word]], Word | None],
    labels: dict[str, str],
    rng: random.Random,
) -> Task:
    """Label each sentence by its target's tag. A target form occurs in one partition only."""
    groups, seen = defaultdict(list), set()
    for sentence in treebank:
        target = find(sentence.words)
        if target and target.xpos in labels:
            tokens, form = tokenize(spell(sentence.words)), target.form.lower()
            if len(tokens) in LENGTHS and form in tokens and tuple(tokens) not in seen:
                seen.add(tuple(tokens))
                groups[form].append((labels[target.xpos], tokens))
    capped = [rng.sample(group, min(len(group), MOST_PER_TARGET)) for group in groups.values()]
    return {
        name: balanced([example for group in part for example in group], rng)
        for name, part in deal(capped, SHARES, rng).items()
    }


def _root(words: Sequence[Word]) -> int:
    return [word.head for word in words].index(-1)


def _distinct(labelled: Iterable[tuple[str, str]]) -> list[Example]:
    labels = {tuple(tokenize(text)): label for label, text in labelled}
    return [(label, list(tokens)) for tokens, label in labels.items() if len(tokens) in LENGTHS]


def _deal_classes(examples: Iterable[Example], rng: random.Random) -> Task:
    classes = defaultdict(list)
    for example in balanced(examples, rng):
        classes[example[0]].append(example)
    dealt = [deal(members, SHARES, rng) for members in classes.values()]
    return {name: [example for parts in dealt for example in parts[name]] for name in SHARES}
