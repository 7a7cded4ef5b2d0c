"""Calls a teacher in batches, checks what it says, and never pays twice for an answer."""

import math
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..files.local import FilePath
from ..util.checks import check_int
from ..util.progress import Progress
from .answers import read_answers, write_answers
from .names import named_function
from .sample import digest, spread_sample

MAX_TEXTS = 10_000
_ASKED_AGAIN, _SAME_ANSWER = 3, 0.1  # a paid service's answers vary a little

# The answers of the latest call that failed. `Model(texts, teacher=f).train()` leaves no object
# to hold them.
_rescued: dict[bytes, np.ndarray] = {}


class Teacher:
    """A function from a list of texts to their vectors, or its name, with how it is to be called.

    After a failure, the next call in this process asks only for what is missing, and for 3 known
    texts to check that it is the same teacher. A wrong shape or a NaN is a `ValueError`.

    Args:
        encode: The function, or `FILE.py:FUNCTION`, `MODULE:FUNCTION` or the name of a model for
            sentence-transformers. Texts are sent whole, so it must cut those that are too long.
        max_texts: The sample's size. Half is an even draw of the distinct texts, and the rest
            favours those with words that it lacks.
        batch_size: Texts in one call.
        cache: A file that keeps the answers, but not the texts, for any later process.
    """

    def __init__(
        self,
        encode: Callable[[list[str]], Any] | str,
        *,
        max_texts: int = MAX_TEXTS,
        batch_size: int = 128,
        cache: FilePath | None = None,
    ) -> None:
        if isinstance(encode, str):
            encode = named_function(encode)
        # A model may stand for its method. A PyTorch module is callable itself, but not on texts.
        if hasattr(encode, "forward") or not callable(encode):
            encode = getattr(encode, "encode", encode)
        if not callable(encode):
            raise TypeError(
                "a teacher is a function from a list of texts to their vectors, such as a "
                f"sentence-transformer's encode, not {type(encode).__name__}"
            )
        self.max_texts = check_int("max_texts", max_texts, 2)
        self.batch_size = check_int("batch_size", batch_size, 1)
        self.cache = cache
        self.encode: Callable[[list[str]], Any] = encode
        self._answers: dict[bytes, np.ndarray] = {}

    @classmethod
    def of(cls, teacher: Any) -> "Teacher":
        """Whatever a user gave as `teacher=`."""
        return teacher if isinstance(teacher, cls) else cls(teacher)

    def teach(
        self, texts: Sequence[str], progress: bool | None = None
    ) -> tuple[list[int], np.ndarray]:
        """The places of a sample of `texts`, and their float32 vectors at length 1."""
        places = spread_sample(texts, self.max_texts)
        if not places:
            raise ValueError("there is no text to ask the teacher about")
        wanted = {digest(texts[place]): texts[place] for place in places}
        known = self._known(wanted)
        # Texts of one length need no padding.
        missing = sorted(wanted.keys() - known, key=lambda key: (len(wanted[key]), key))
        bar = Progress(len(wanted), len(known), progress, "texts")
        try:
            for start in range(0, len(missing), self.batch_size):
                keys = missing[start : start + self.batch_size]
                vectors = self._ask([wanted[key] for key in keys])
                _require_width(vectors, len(next(iter(known.values()), vectors[0])))
                known |= (batch := dict(zip(keys, vectors, strict=True)))
                if self.cache is not None:
                    write_answers(self.cache, batch)
                bar.update(len(known), "teacher", math.nan)
        except BaseException as error:
            _rescued.clear()
            _rescued.update(known)
            if known:
                error.add_note(
                    f"The teacher's answers for {len(known):,} of {len(wanted):,} texts are kept"
                    f"{'' if self.cache is None else f' in {self.cache}'}: train again to go on."
                )
            raise
        finally:
            bar.close()
        _rescued.clear()
        self._answers = known
        vectors = np.array([known[key] for key in wanted])
        if len(vectors) > 1 and np.ptp(vectors, axis=0).max() < 1e-6:
            raise ValueError("the teacher gives every text the same vector, which teaches nothing")
        return places, vectors

    def _known(self, wanted: dict[bytes, str]) -> dict[bytes, np.ndarray]:
        """Earlier answers, if the teacher still gives them: it may be another one by now."""
        earlier = self._answers | _rescued if self.cache is None else read_answers(self.cache)
        known = {key: earlier[key] for key in wanted if key in earlier}
        if not known:
            return {}
        keys = list(known)[:: -(-len(known) // min(_ASKED_AGAIN, self.batch_size))]
        again = self._ask([wanted[key] for key in keys])
        if {len(vector) for vector in known.values()} == {again.shape[1]} and all(
            np.linalg.norm(known[key] - vector) < _SAME_ANSWER
            for key, vector in zip(keys, again, strict=True)
        ):
            return known
        if self.cache is not None:
            raise ValueError(
                f"{self.cache} holds the answers of another teacher: delete it, or name another"
            )
        return {}

    def _ask(self, texts: list[str]) -> np.ndarray:
        answer = self.encode(list(texts))
        try:
            # tolist also serves a tensor that is on a GPU or has a gradient.
            is_tensor = hasattr(answer, "tolist") and not isinstance(answer, np.ndarray)
            vectors = np.array(answer.tolist() if is_tensor else answer, np.float64)
        except (TypeError, ValueError):
            vectors = np.zeros(())
        if vectors.ndim != 2 or len(vectors) != len(texts) or vectors.shape[1] < 2:
            given = f"the shape {vectors.shape}" if vectors.ndim else reprlib.repr(answer)
            raise ValueError(
                f"the teacher must return one vector for each text, in the shape ({len(texts)}, "
                f"size), but gave {given}"
            )
        lengths = np.linalg.norm(vectors, axis=1)
        if len(bad := np.flatnonzero(~np.isfinite(lengths))):
            raise ValueError(
                f"the teacher's vector for {reprlib.repr(texts[bad[0]])} holds NaN or infinity"
            )
        lengths[lengths == 0] = 1  # a static model's answer for a text of unknown words
        return np.asarray(vectors / lengths[:, None], np.float32)


def _require_width(vectors: np.ndarray, width: int) -> None:
    if vectors.shape[1] != width:
        raise ValueError(
            f"the teacher gave vectors of {width} numbers, and then of {vectors.shape[1]}: "
            "they must all have one size"
        )
