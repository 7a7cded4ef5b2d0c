"""The words that a model knows, and their counts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import UnknownWordError
from ..files.tensor_file import Stored
from ..tables.memory import rows_in_memory
from ..util.checks import MAX_COUNT
from ._text import END, FIRST_TWIN, TOKEN_EDGE, UNKNOWN, UNKNOWN_INTEGER, WordTable
from .corpus import LEFT_OUT, Corpus, rewritten
from .phrases.learning import learn_phrases, runs_of
from .phrases.matching import Phrases
from .phrases.text import Text
from .rare import RareWords
from .rows import row_blocks
from .spill import Each
from .tokenizers import folds_words, separator, tokenize, whole_tokens
from .tokens import Token, Words, is_token, stored_tokens, token_tensors, twin


class Vocabulary:
    """Words by index, with their counts. It never changes: `updated` returns a new one.

    Rare words were seen but not admitted. Their counts carry over to later updates, but are
    in no file or pickle.

    A word is a string or an integer, but no two are spelt alike. So text, which has no types, can
    name integers: "12 7" finds 12 and 7.

    A word with a positive entry in `phrase_weights` is a phrase: other words, with spaces between
    them. Encoding puts it in their place.
    """

    def __init__(
        self,
        words: Iterable[Token],
        counts: ArrayLike,
        rare_words: RareWords | None = None,
        phrase_weights: NDArray[np.int32] | None = None,
    ) -> None:
        self._words = list(words)
        self._table = Words.of(words if isinstance(words, Words) else self._words).table
        self._counts = _checked_counts(counts, self._words)
        self._rare_words = RareWords() if rare_words is None else rare_words
        self._phrase_weights = phrase_weights

    @property
    def words(self) -> list[Any]:
        return self._words

    @property
    def counts(self) -> NDArray[np.int64]:
        return self._counts

    @property
    def rare_words(self) -> RareWords:
        return self._rare_words

    @cached_property
    def index(self) -> dict[Token, int]:
        return {word: i for i, word in enumerate(self._words)}

    def ending_checksums(self, workers: int) -> NDArray[np.uint32]:
        return Words(self._table, workers).ending_checksums()

    def __len__(self) -> int:
        return len(self._words)

    def row(self, word: object, tokenizer: str = "whitespace") -> int:
        """The index of one word, as it is or as the tokenizer spells it, or UnknownWordError."""
        may_fold = isinstance(word, str) and word not in self.index and folds_words(tokenizer)
        if may_fold and (folded := " ".join(tokenize(str(word), tokenizer))) in self.index:
            return self.index[folded]
        if not is_token(word) or word not in self.index:
            raise UnknownWordError(word, self.index)
        return self.index[word]

    def tokenize(self, text: str, tokenizer: str) -> list[Any]:
        """The tokens of a text, with integers where this vocabulary takes them for such."""
        tokens = tokenize(text, tokenizer)
        return [text] if text in self._names else self.joined(self._typed(tokens), tokenizer)

    def _typed(self, words: Iterable[Token]) -> list[Any]:
        """Numerals as integers: the known ones, or all if every known word is an integer."""
        if not self._table.integers:
            return list(words)
        every = self._table.integers == len(self)
        numbers = ((word, twin(word) if isinstance(word, str) else None) for word in words)
        return [n if n is not None and (every or n in self.index) else word for word, n in numbers]

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self._words, self._counts, None, self._phrase_weights)

    @classmethod
    def build(
        cls,
        words: Sequence[Token],
        counts: ArrayLike,
        *,
        min_count: int,
        max_final_vocab: int | None = None,
    ) -> "Vocabulary":
        """Admit those of the distinct `words` that are frequent enough, most frequent first.

        `max_final_vocab` raises `min_count` until no more words than that remain, so words
        with equal counts stay or go together. They are ordered by their spelling.
        """
        empty = cls((), ())
        return empty.updated(words, counts, min_count=min_count, max_final_vocab=max_final_vocab)

    def grown(
        self,
        corpus: Corpus,
        min_count: int,
        max_final_vocab: int | None,
        max_vocab_size: int | None,
    ) -> "Vocabulary":
        """`updated` with a corpus."""
        self._refuse_listed_numerals(corpus)
        if corpus.floor >= max(min_count, 1) and not (max_final_vocab or max_vocab_size):
            raise ValueError(
                f"the corpus was read with a higher min_count, so words seen up to {corpus.floor} "
                "times are missing. Give it again."
            )
        return self.updated(
            corpus.words,
            corpus.counts,
            min_count=min_count,
            max_final_vocab=max_final_vocab,
            max_vocab_size=max_vocab_size,
            floor=corpus.floor,
        )

    def updated(
        self,
        words: Sequence[Token],
        counts: ArrayLike,
        *,
        min_count: int,
        max_final_vocab: int | None = None,
        max_vocab_size: int | None = None,
        floor: int = 0,
    ) -> "Vocabulary":
        """Add counts, and append the words that now qualify. Present words keep their indices.
        The lower of the two limits holds. `floor` is the corpus's."""
        counts = _checked_counts(counts, words)
        tokens, own_counts = int(counts.sum()), self._counts.copy()
        words = Words.of(words)
        _refuse_twins(words)
        is_new = np.ones(len(words), bool)
        if len(self):
            words = Words.of(self._typed(words)) if self._table.integers else words
            indices = self.translation(words)
            is_new = indices == UNKNOWN
            np.add.at(own_counts, indices[~is_new], counts[~is_new])
        is_new[-1:] &= len(words) > 0 and words[-1] != LEFT_OUT
        if len(self._rare_words):
            counts = counts + self._rare_words.counts_of(words.hashes)
        threshold = max(min_count, floor and floor + 1)
        limits = {"max_final_vocab": max_final_vocab, "max_vocab_size": max_vocab_size}
        most, limit = min((n or MAX_COUNT, f"{name}={n}") for name, n in limits.items())
        if (room := max(most - len(self), 0)) < np.count_nonzero(is_new):
            threshold = max(threshold, int(np.sort(counts[is_new])[-room - 1]) + 1)
        admitted = is_new & (counts >= threshold)
        if not len(self) and not admitted.any():
            raise ValueError(_explain_empty(counts[is_new], tokens, floor, min_count, limit))
        order = words.ranked(np.flatnonzero(admitted), counts)
        table, weights = WordTable(room=len(self) + len(order)), self._phrase_weights
        table.absorb(self._table)
        table.absorb(words.table, order)
        return Vocabulary(
            Words(table),
            np.concatenate([own_counts, counts[order]]),
            self._rare_words.updated(words.hashes, counts, admitted, is_new & ~admitted),
            None if weights is None else np.pad(weights, (0, len(order))),
        )

    def has_counted(self, table: WordTable) -> NDArray[np.bool_]:
        """For each word of the table, whether it is here or among the rare words."""
        words = Words(table)
        found, is_rare = words.found_in(self._table), self._rare_words.counts_of(words.hashes) > 0
        return np.asarray((found >= 0) | (found <= FIRST_TWIN) | is_rare)

    def without_rare_words(self) -> "Vocabulary":
        return Vocabulary(self._words, self._counts, None, self._phrase_weights)

    def part(self, rows: NDArray[Any]) -> "Vocabulary":
        weights = None if self._phrase_weights is None else self._phrase_weights[rows]
        words = [self._words[row] for row in rows.tolist()]
        return Vocabulary(words, self._counts[rows], None, weights)

    def tensors(self, with_words: bool = True) -> dict[str, np.ndarray]:
        tensors = token_tensors("words", self._words) if with_words else {}
        tensors["vocabulary_counts"] = self._counts
        if self._phrase_weights is not None:
            tensors["phrase_weights"] = self._phrase_weights
        return tensors

    @classmethod
    def from_stored(cls, stored: Stored) -> "Vocabulary":
        counts = stored.tensor("vocabulary_counts", np.int64, (None,))
        # Words that a user added to `wv` follow those of the vocabulary.
        words = stored_tokens(stored, "words")[: len(counts)]
        rare = RareWords.from_stored(stored)
        if not words:
            raise stored.damaged("it has no words")
        if counts.sum(dtype=np.float64) > MAX_COUNT / 2:
            raise stored.damaged("its word counts are too large")
        weights = None
        if "phrase_weights" in stored.tensors:
            weights = stored.tensor("phrase_weights", np.int32, (len(words),))
        with stored.describing():
            return cls(words, counts, rare, weights)

    def known_tokens(self, corpus: Corpus) -> int:
        self._refuse_listed_numerals(corpus)
        return int(corpus.counts[self.translation(corpus.words) >= 0].sum())

    def lacks_words_of(self, corpus: Corpus, min_count: int) -> bool:
        """Whether the corpus alone has a new word often enough. Had it been counted before, a
        rare word would have no more uses in it than were recorded."""
        self._refuse_listed_numerals(corpus)
        new = np.flatnonzero((self.translation(corpus.words) < 0) & (corpus.counts >= min_count))
        new = new[new < len(corpus.words) - bool(corpus.left_out)]
        hashes = Words.of(corpus.words).hashes[new]
        return bool((corpus.counts[new] > self._rare_words.counts_of(hashes)).any())

    def _refuse_listed_numerals(self, corpus: Corpus) -> None:
        """Only in text may "12" stand for 12."""
        if corpus.listed and self._table.integers:
            lowest = int(self._found(corpus.words).min(initial=0))
            if lowest <= FIRST_TWIN:
                raise _wrong_type("the corpus", self._words[FIRST_TWIN - lowest])

    def translation(self, words: Iterable[Token]) -> NDArray[np.int32]:
        """The index of each of a corpus's words, or UNKNOWN. They may have come from text, so a
        string finds the integer that it spells."""
        ids = self._found(words).copy()
        for place in np.flatnonzero(ids <= FIRST_TWIN).tolist():
            ids[place] = row = FIRST_TWIN - int(ids[place])
            if isinstance(self._words[row], str):
                raise _wrong_type("the corpus", self._words[row])
        return np.maximum(ids, UNKNOWN, out=ids)

    def _found(self, words: Iterable[Token]) -> NDArray[np.int32]:
        if isinstance(words, Words):
            return words.found_in(self._table)
        return self._scan([words], "whitespace")[1:-1]

    def encode(
        self, sentences: Iterable[Any], tokenizer: str, first_row: int = 0
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """Turn strings and token lists into `(ids, offsets)`, with UNKNOWN for unknown tokens.

        Sentence `i` is `ids[offsets[i]:offsets[i + 1]]`. Errors count rows from `first_row`.
        Several threads may call this at once.
        """
        if isinstance(sentences, str):
            raise TypeError("encode takes a sequence of sentences: put the string in a list")
        with_ends = self._scan(sentences, tokenizer, first_row)
        if self.phrases:
            with_ends = self.phrases.join(with_ends)
        is_end = with_ends == END
        ends = np.flatnonzero(is_end)
        ids, offsets = with_ends[~is_end], ends - np.arange(len(ends), dtype=np.int64)
        if ids.min(initial=0) < UNKNOWN:
            self._check_types(ids, offsets, first_row)
            np.maximum(ids, UNKNOWN, out=ids)
        return ids, offsets

    def encode_one(self, text: str, tokenizer: str) -> NDArray[np.int32]:
        """`encode`'s ids for one short string, with none of the cost of a batch. A lone surrogate
        gives a bare UnicodeEncodeError."""
        if text in self._names:
            return np.array([self.index[text]], np.int32)
        ids = self._table.scan(separator(tokenizer)(text.encode()), False)
        return self.phrases.join(ids) if self.phrases else ids

    def _scan(self, sentences: Any, tokenizer: str, first_row: int = 0) -> NDArray[np.int32]:
        """The table's answers, with END before the first sentence and after each."""
        separate, scanned = separator(tokenizer), [np.array([END], np.int32)]
        if self._names:
            sentences = map(self._named, rows_in_memory(sentences))
        for block in whole_tokens(row_blocks(sentences, first_row), tokenizer):
            scanned.append(ids := self._table.scan(block := separate(block), add=False))
            if TOKEN_EDGE in block and folds_words(tokenizer) and UNKNOWN in ids:
                lower = block.decode(errors="surrogateescape").lower()
                found = self._table.scan(lower.encode(errors="surrogateescape"), add=False)
                np.copyto(ids, found, where=(ids == UNKNOWN) & (found >= 0))
        return np.concatenate(scanned)

    @cached_property
    def _names(self) -> frozenset[str]:
        """The words with a space in them, such as "New York"."""
        return frozenset(word for word in self._words if isinstance(word, str) and " " in word)

    def _named(self, row: Any) -> Any:
        """A string that spells one word whole is that word, which no tokenizer may cut up."""
        return [row] if isinstance(row, str) and row in self._names else row

    def _check_types(self, ids: np.ndarray, offsets: np.ndarray, first_row: int) -> None:
        """Refuse tokens that are unknown only for being of the wrong type."""
        if len(twins := np.flatnonzero(ids <= FIRST_TWIN)):
            row = first_row + offsets.searchsorted(twins[0], "right") - 1
            raise _wrong_type(f"row {row}", self._words[FIRST_TWIN - ids[twins[0]]])
        if not self._table.integers:
            integers = np.diff(np.flatnonzero(ids == UNKNOWN_INTEGER).searchsorted(offsets))
            if len(rows := np.flatnonzero((integers > 0) & (integers == np.diff(offsets)))):
                raise TypeError(
                    f"row {first_row + rows[0]} holds only integers, but the model's tokens are "
                    f"all strings, such as {self._words[0]!r:.62}"
                )

    # Phrases

    @cached_property
    def phrases(self) -> Phrases | None:
        """Those whose words are all here, as a compact model's may not be."""
        if self._phrase_weights is None:
            return None
        rows = np.flatnonzero(self._phrase_weights > 0).astype(np.int32)
        runs = runs_of([str(self._words[row]) for row in rows.tolist()], self.index)
        whole = runs[:, 0] >= 0
        return Phrases(runs[whole], rows[whole], self._phrase_weights)

    def joined(self, tokens: Iterable[Any], tokenizer: str) -> list[Any]:
        """The tokens, with each phrase in place of its words."""
        tokens = list(tokens)
        if not self.phrases:
            return tokens
        ids = self._scan([tokens], tokenizer)[1:-1]
        ids = self.phrases.join(np.where(ids < 0, ~np.arange(len(ids), dtype=np.int32), ids))
        return [tokens[~id] if id < 0 else self._words[id] for id in ids.tolist()]

    def spans(self, tokens: Iterable[Any], tokenizer: str) -> NDArray[np.intp]:
        """How many of the tokens each of the `joined` ones stands for."""
        tokens, spans, at = list(tokens), [], 0
        for token in self.joined(tokens, tokenizer):
            spans.append(1 if " " in str(tokens[at]) else 1 + str(token).count(" "))
            at += spans[-1]
        return np.array(spans, np.intp)

    def with_phrases(
        self, corpus: Corpus, limits: tuple[int, Any, Any], workers: int, each: Each
    ) -> "Vocabulary":
        """`grown` with a corpus, under these limits, and with the phrases that it has. A word's
        count includes its uses within phrases, so none is lost to them."""
        words = self.grown(corpus, *limits)
        rows = words.translation(corpus.words)
        uses = np.bincount(rows[rows >= 0], corpus.counts[rows >= 0], len(words)).astype(np.int64)
        known = self._weighted_phrases()
        text = Text(corpus.ids, rows, workers, each)
        found = learn_phrases(text, words.words, uses, corpus.token_count, limits[0], known)
        table, own = WordTable(found, len(found) + len(corpus.words)), Words.of(corpus.words)
        ids = table.absorb(own.table)  # a token of a list may be spelt as a phrase is
        counts = np.zeros(len(table), np.int64)
        counts[: len(found)] = [count for _, count in found.values()]
        counts[ids] += corpus.counts
        grown = self.grown(replace(corpus, words=Words(table, workers), counts=counts), *limits)
        rows, weights = grown.translation(Words.of(list(found))), np.zeros(len(grown), np.int32)
        weights[rows[rows >= 0]] = np.array([weight for weight, _ in found.values()])[rows >= 0]
        return Vocabulary(Words(grown._table), grown.counts, grown.rare_words, weights)

    def _weighted_phrases(self) -> dict[str, int]:
        weights = () if self._phrase_weights is None else self._phrase_weights.tolist()
        return {str(word): it for word, it in zip(self._words, weights, strict=False) if it > 0}

    def phrased(self, corpus: Corpus, workers: int, each: Each) -> Corpus:
        """The corpus as training reads it, in a file of its own if it may have phrases."""
        if not self.phrases:
            return corpus
        rows = self.translation(corpus.words)
        text = Text(corpus.ids, np.where(rows < 0, len(self), rows), workers)
        chunks = self.phrases.for_training(text, self._counts)
        return rewritten(corpus, chunks, Words.of([*self._words, LEFT_OUT]), each)


def _wrong_type(place: str, known: Token) -> TypeError:
    if isinstance(known, str):
        return TypeError(
            f"{place} holds the integer {known}, but the model knows the string {known!r}, as "
            "whatever is read from text is a string. Convert the tokens with str()."
        )
    return TypeError(
        f"{place} holds the string '{known}', but the model knows the integer {known}. "
        "Convert the tokens with int()."
    )


def _refuse_twins(words: Words) -> None:
    if 0 < words.table.integers < len(words):
        strings = {word for word in words if isinstance(word, str)}
        for word in words:
            if not isinstance(word, str) and str(word) in strings:
                raise ValueError(
                    f"the corpus holds both the integer {word} and the string '{word}'. Convert "
                    "them to one type, or if they are different things, give the strings a prefix."
                )


def _checked_counts(counts: ArrayLike, words: Sequence[Token]) -> NDArray[np.int64]:
    checked = np.array(counts, np.int64)
    if checked.shape != (len(words),):
        raise ValueError(f"need one count for each of {len(words)} words, not {checked.shape}")
    if (checked < 0).any():
        raise ValueError("a word's count cannot be negative")
    checked.flags.writeable = False
    return checked


def _explain_empty(counts: np.ndarray, tokens: int, floor: int, min_count: int, limit: str) -> str:
    top = int(counts.max(initial=floor))
    if top == 0:
        cure = "Is the corpus empty, or an iterator that was already used up?"
    elif top < min_count:
        cure = "Lower min_count, or give more text."
    else:
        tied = f"{np.count_nonzero(counts == top):,}" if top > floor else "too many"
        cure = f"Raise {limit}: {tied} words share the top count."
    return (
        f"the vocabulary is empty: {tokens:,} tokens were seen, "
        f"the top count is {top:,}, and min_count={min_count}. {cure}"
    )
