"""Trains networks on one set of documents."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...training.loop import Run
from ...training.schedule import Schedule
from ...training.state import RunState
from ...util.checks import thread_count
from ...util.resources import require_memory
from .._classify import Loss, Worker
from ..features import Documents, Features
from ..pruning import pruned
from ..settings import ClassifierSettings
from ..softmax import OUTPUT_LENGTH, DocumentJob, Network, Objective
from . import defaults
from .centroids import centroid_table
from .pretrained import Pretrained

AIMING_STEPS = 10_000


class Learned(NamedTuple):
    features: Features
    network: Network
    losses: list[float]

    def chances(self, texts: list[Any], extras: np.ndarray) -> np.ndarray:
        return self.network.probabilities(self.features.documents(texts, extras))


@dataclass(frozen=True, eq=False)
class Learner:
    """Each network is trained from the start."""

    settings: ClassifierSettings
    shape: defaults.TableShape
    pretrained: Pretrained | None
    texts: list[Any]
    features: Features
    documents: Documents

    def learn(self, objective: Objective) -> Learned:
        settings, features, documents = self.settings, self.features, self.documents
        network = self._initial(objective)
        given = len(self.pretrained.vocabulary) if self.pretrained else 0
        losses = self._train(network, documents, objective, given)
        while settings.max_features and features.rows > settings.max_features:
            # By halves, so that the rows which stay can take over from those that said the same.
            most = max(features.rows // 2, settings.max_features)
            counts = documents.row_counts(features.rows)
            features, network, kept = pruned(features, network, most, counts)
            documents = features.documents(self.texts, documents.extras)
            given = int(kept[:given].sum())
            losses += self._train(network, documents, objective, given)
        if objective.loss == Loss.HINGE:
            for weights in (network.table, network.output):
                weights *= defaults.sharpness(objective.classes)
        return Learned(features, network, losses)

    def held_back_chances(self, objective: Objective, held: np.ndarray) -> np.ndarray:
        """The probabilities of some documents, under a network that has learned the others."""
        texts = [self.texts[at] for at in held.tolist()]
        return self.learn(objective.without(held)).chances(texts, self.documents.extras[held])

    def _initial(self, objective: Objective) -> Network:
        rows, seed = 0 if self.shape.sparse else self.features.rows, self.settings.seed
        sizes = rows, self.shape.size, objective.classes, self.documents.extras.shape[1]
        require_memory(
            4 * sum(map(math.prod, Network.shapes(*sizes))),
            "lower vector_size or bucket, or raise min_count",
        )
        network = Network.initial(*sizes, seed, objective.loss == Loss.LOGISTIC)
        network.output[:, network.bias_column] = objective.blind_scores() / network.bias_input
        if self.shape.sparse:
            is_bigram = self.features.bigram_mask(self.texts)
            table = centroid_table(
                network, self.documents, is_bigram, objective, self.shape.sparse, seed
            )
            return replace(network, table=table)
        if self.pretrained:
            self.pretrained.fill(network.table, self.features.vocabulary)
            if self.features.tfidf:
                _aim_output(network, self.documents, objective, seed)
        return network

    def _train(
        self, network: Network, documents: Documents, objective: Objective, given: int
    ) -> list[float]:
        """Returns each epoch's loss. The first `given` rows are pretrained."""
        settings = self.settings
        epochs = settings.epochs or defaults.epochs(objective, self.shape)
        job = DocumentJob(
            network,
            documents,
            replace(objective, frozen_rows=given * settings.freeze),
            alpha=settings.alpha or defaults.alpha(documents, objective, self.shape, epochs),
            threads=thread_count(settings.workers),
            seed=settings.seed,
        )
        run = RunState()
        Run(run, job, Schedule(epochs, last_rate=0), settings.progress, logs_epochs=False).finish()
        return [epoch.loss for epoch in run.history]


def _aim_output(network: Network, documents: Documents, objective: Objective, seed: int) -> None:
    """Point each class's weights the way that the pretrained rows alone suggest. With TF-IDF the
    other rows fit the labels before random weights have turned, and those would stay as noise."""
    chances = None if objective.weights is None else objective.weights / objective.weights.sum()
    random = np.random.default_rng([seed, 2])
    order = random.choice(len(documents), AIMING_STEPS, p=chances)
    frozen = replace(objective, output_pace=1, frozen_rows=len(network.table))
    rate = defaults.TFIDF_ALPHAS[objective.loss]
    Worker(network, documents).learn(order, frozen, rate, 0, int(random.integers(2**63)))
    weights = network.output[:, : network.bias_column]
    weights *= OUTPUT_LENGTH / np.linalg.norm(weights, axis=1).mean()
