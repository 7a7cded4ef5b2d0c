"""A model's teacher, and the texts that it may be asked about. Both belong to one process."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..teachers.sample import POOL_FACTOR, Pool, spread_sample
from ..teachers.teacher import Teacher
from .encoder.teaching import Taught, own_share
from .index.segment import Key
from .state import State


@dataclass
class Lessons:
    teacher: Teacher
    texts: dict[Key, list[str]] = field(default_factory=dict)  # of some of the documents

    def pool(self) -> Pool:
        return Pool(POOL_FACTOR * self.teacher.max_texts)

    def copy(self) -> "Lessons":
        return replace(self, texts={key: list(own) for key, own in self.texts.items()})

    def begin(self, sample: list[tuple[str, Key]]) -> list[str]:
        """For a new collection. Returns the texts that the teacher will be asked about."""
        self.texts = {}
        self.note(sample)
        texts = [text for text, _ in sample]
        return [texts[place] for place in spread_sample(texts, self.teacher.max_texts)]

    def note(self, sample: Iterable[tuple[str, Key]]) -> None:
        for text, key in sample:
            self.texts.setdefault(key, []).append(text)
        if len(self.texts) > 2 * POOL_FACTOR * self.teacher.max_texts:
            pool = self.pool()
            for text, key in self.noted():
                pool.offer(text, key)
            self.texts = {}
            self.note(pool.drawn())

    def noted(self) -> list[tuple[str, Key]]:
        return [(text, key) for key, own in self.texts.items() for text in own]

    def forget(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self.texts.pop(key, None)

    def taught(self, state: State, progress: bool | None) -> Taught | None:
        """None if the texts are too few to be told apart."""
        if len(texts := list(dict.fromkeys(text for text, _ in self.noted()))) < 2:
            return state.taught
        places, answers = self.teacher.teach(texts, progress)
        reader = state.reader
        bags = reader.bags(*reader.read([texts[place] for place in places])[:2])
        importance = state.weights.importance[state.families.of_word]
        mean_words = state.segment.lengths.sum() / max(np.count_nonzero(state.segment.lengths), 1)
        return Taught.fitted(
            bags, answers, importance, state.settings.vector_size, own_share(mean_words)
        )
