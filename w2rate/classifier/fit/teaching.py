"""Learning from a teacher, and running without it.

A linear head on the teacher's vectors learns the labels. A ridge regression from our features then
mimics the head's scores, which tell of each document how near it is to every class. Both it and our
own network are linear in those features, so their blend is one table.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...teachers.sample import spread_sample
from ...teachers.teacher import Teacher
from ...text.rows import row_blocks
from ...util.resources import aligned_zeros, require_memory
from .._classify import Loss, Worker
from ..examples import Examples
from ..features import Documents, no_extras
from ..settings import ClassifierSettings
from ..softmax import Network, Objective
from ..sparse import SparseTable
from .learner import Learned, Learner
from .thresholds import cutoffs_for, held_back_folds

HEAD_ALPHA, HEAD_PASSES, FEWEST_HEAD_STEPS = 1.0, 5, 20_000
RIDGE, RIDGE_STEPS = 0.3, 20
_CLASSES_AT_ONCE = 128


class Blend(NamedTuple):
    """The weights of two sets of logits."""

    own: float = 0.5
    theirs: float = 0.5

    def of(self, own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return self.own * own + self.theirs * theirs


def check_teachable(settings: ClassifierSettings, pretrained: Any) -> None:
    if pretrained is not None or settings.vector_size or not settings.uses_tfidf:
        raise ValueError(
            "a teacher adds to each feature's scores for all the classes, which pretrained=, "
            "vector_size and tfidf=False do not keep: leave those out"
        )


class Tutor:
    """Asks the teacher, and finds on held-back documents how far to trust what it teaches."""

    def __init__(
        self, teacher: Teacher, learner: Learner, objective: Objective, unlabelled: list[Any]
    ) -> None:
        self._learner, self._objective = learner, objective
        self._several = objective.loss == Loss.LOGISTIC
        _require_table(learner.features.rows, objective.classes)  # before the teacher is paid
        self._rows, more, vectors = _ask(teacher, learner, unlabelled)
        self.unlabelled = [unlabelled[at] for at in more]
        self._texts = [learner.texts[at] for at in self._rows.tolist()] + self.unlabelled
        vectors -= vectors.mean(axis=0)
        self._vectors = vectors / np.sqrt(np.square(vectors).sum(axis=1).mean())
        self._scores = self._head_scores(objective)

        folds = held_back_folds(self._rows, objective.classes, learner.settings.seed)
        tried = [self._held_back(held) for held in folds]
        self._guessing = self._blend = Blend()
        if folds:
            truth = objective.matrix()[np.concatenate(folds)].toarray()
            own, head, mimic = map(np.vstack, zip(*tried, strict=True))
            self._guessing = best_blend(own, head, truth, self._several)
            self._blend = best_blend(own, mimic, truth, self._several)
        guessed = [self._chances(self._guessing.of(own, head)) for own, head, _ in tried]
        blended = [self._chances(self._blend.of(own, mimic)) for own, _, mimic in tried]
        self._guessing_cutoffs = cutoffs_for(objective, folds, guessed)
        self.cutoffs = cutoffs_for(objective, folds, blended)

    def labelled_by_guess(self, classes: np.ndarray) -> Examples:
        """The unlabelled documents. One label weighs as much as it is likely."""
        own = self._logits(self._learner.learn(self._objective), self.unlabelled)
        chances = self._chances(self._guessing.of(own, self._scores[len(self._rows) :]))
        if self._several:
            answers = [
                tuple(classes[row].tolist()) for row in self._guessing_cutoffs.marks(chances)
            ]
            return Examples(self.unlabelled, answers)
        answers = list(zip(classes[chances.argmax(axis=1)].tolist()))
        return Examples(self.unlabelled, answers, chances.max(axis=1))

    def improved(self, learned: Learned) -> Learned:
        """With the mimic blended into its network, which is spent."""
        features, network, classes = learned.features, learned.network, self._objective.classes
        if isinstance(sparse := network.table, SparseTable):
            _require_table(features.rows, classes)
            network = replace(network, table=aligned_zeros((features.rows, network.width)))
            network.table[sparse.owners(), sparse.classes] = sparse.scores[:, 0]
        for weights in (network.table, network.output):
            weights *= self._blend.own
        shares = _shares(learned, self._texts)
        for part in _class_parts(classes):
            rows, biases = ridge(shares, self._blend.theirs * self._scores[:, part])
            network.table[:, part] += rows
            network.output[part, network.bias_column] += biases / network.bias_input
        return learned._replace(network=network)

    def _held_back(self, held: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their logits from our network, the head and its mimic, none of which learned them."""
        objective, places = self._objective.without(held), self._rows.searchsorted(held)
        learned, scores = self._learner.learn(objective), self._head_scores(objective)
        shares = _shares(learned, self._texts[: len(self._rows)])
        others = np.delete(np.arange(len(self._rows)), places)
        fits = (ridge(shares[others], scores[others, it]) for it in _class_parts(objective.classes))
        mimic = np.hstack([shares[places] @ rows + biases for rows, biases in fits])
        return self._logits(learned, [self._texts[at] for at in places]), scores[places], mimic

    def _head_scores(self, objective: Objective) -> np.ndarray:
        """The logits for each text that was taught. The teacher's vectors are the extras of a
        network that has no rows."""
        marks, count = objective.matrix()[self._rows], len(self._rows)
        weights = np.ones(count) if objective.weights is None else objective.weights[self._rows]
        labels, offsets = marks.indices.astype(np.int32), marks.indptr.astype(np.int64)
        loss = Loss.LOGISTIC if self._several else Loss.SOFTMAX
        taught = Objective(loss, objective.classes, labels, offsets, weights)
        size = self._vectors.shape[1]
        head = Network.initial(1, None, objective.classes, size, 0, self._several)
        head.output[:, 0] = taught.blind_scores() / head.bias_input
        documents = Documents(np.zeros(0, np.int32), np.zeros(count + 1, np.int64), self._vectors)
        random = np.random.default_rng([self._learner.settings.seed, 5])
        steps = max(HEAD_PASSES * count, FEWEST_HEAD_STEPS)
        order = random.choice(count, steps, p=weights / weights.sum())
        Worker(head, documents).learn(order, taught, HEAD_ALPHA, 0, 0)
        biases = head.output[:, 0] * head.bias_input
        return np.asarray(self._vectors @ head.output[:, 1 : 1 + size].T + biases)

    def _logits(self, learned: Learned, texts: list[Any]) -> np.ndarray:
        chances = learned.chances(texts, no_extras(len(texts))).clip(1e-30, 1 - 1e-7)
        return np.asarray(np.log(chances / (1 - chances) if self._several else chances))

    def _chances(self, logits: np.ndarray) -> np.ndarray:
        from scipy.special import expit, softmax

        return np.asarray(expit(logits) if self._several else softmax(logits, axis=1))


def _ask(
    teacher: Teacher, learner: Learner, unlabelled: list[Any]
) -> tuple[np.ndarray, list[int], np.ndarray]:
    """The places of the labelled and of the unlabelled texts that were taught, and their vectors.
    Either kind may take half of the teacher's limit, and what the other leaves."""
    for _ in row_blocks(unlabelled):  # which names a row that is no document
        pass
    labelled, more = (
        [text if isinstance(text, str) else " ".join(map(str, text)) for text in texts]
        for texts in (learner.texts, unlabelled)
    )
    most = teacher.max_texts
    asked = [labelled[at] for at in spread_sample(labelled, most - min(len(more), most // 2))]
    known = set(labelled)
    places = spread_sample(["" if text in known else text for text in more], most - len(asked))
    asked += [more[at] for at in places]
    taught, vectors = teacher.teach(asked, learner.settings.progress)
    numbers = {asked[at]: number for number, at in enumerate(taught)}
    rows = [at for at, text in enumerate(labelled) if text in numbers]
    order = [numbers[labelled[at]] for at in rows] + [numbers[more[at]] for at in places]
    return np.array(rows), places, vectors[order]


def _require_table(rows: int, classes: int) -> None:
    cure = "a teacher gives each feature a score for every class: pass max_n=0, or leave it out"
    require_memory(4 * rows * classes, cure)


def _shares(learned: Learned, texts: list[Any]) -> Any:
    return learned.features.documents(texts, no_extras(len(texts))).matrix(learned.features.rows)


def _class_parts(classes: int) -> list[slice]:
    starts = range(0, classes, _CLASSES_AT_ONCE)
    return [slice(start, min(start + _CLASSES_AT_ONCE, classes)) for start in starts]


def ridge(shares: Any, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the biases. Conjugate gradients find each document's part in the weights, for
    all the columns at once."""
    left = targets - targets.mean(axis=0)
    parts, way, size = np.zeros_like(left), left.copy(), np.square(left).sum(axis=0)
    for _ in range(RIDGE_STEPS):
        moved = shares @ (shares.T @ way)
        moved += RIDGE * way - moved.mean(axis=0)
        step = size / ((way * moved).sum(axis=0) + 1e-30)
        parts += step * way
        left -= step * moved
        left -= left.mean(axis=0)  # or rounding would grow along the common direction
        size, before = np.square(left).sum(axis=0), size
        way = left + size / (before + 1e-30) * way
    weights = shares.T @ parts
    return weights, (targets - shares @ weights).mean(axis=0)


def best_blend(own: np.ndarray, theirs: np.ndarray, truth: np.ndarray, several: bool) -> Blend:
    """The one with the lowest log loss. A teacher that knows nothing of the labels gets 0."""
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    own, theirs = own.astype(np.float64), theirs.astype(np.float64)

    def loss(weights: np.ndarray) -> float:
        logits = Blend(*weights).of(own, theirs)
        spread = np.logaddexp(0, logits) if several else logsumexp(logits, axis=1)
        return float(spread.sum() - (logits * truth).sum()) / len(truth)

    # With no error on the held-back documents, the loss would fall without end.
    return Blend(*minimize(loss, Blend(), bounds=[(0.05, 2), (0, 2)]).x.tolist())
