"""Everything that the hot loop reads, built and checked once per run."""

import math
from collections.abc import Mapping

import numpy as np

from ..._core import Worker
from ...text.corpus import Corpus
from ...training.chunked.plan import ChunkPlan
from ...training.communicator import ALONE, Team
from ...training.copies._own import OwnRows
from ...training.copies.choice import Traffic
from ...vectors.subwords import ngram_rows
from ..outputs import huffman, sampling
from ..settings import Settings
from ..state import State
from ..weights import Weights
from .inputs import BagPart, ChainPart, Negatives, Ngrams, Targets, Text, Trained

CHUNKS_TO_A_MEASURE = 256  # of how near the threads are, for each thread: a few seconds


class Plan(ChunkPlan):
    """A corpus, a model's weights and the tables that join them. Threads share it, read-only."""

    settings: Settings
    weights: Weights

    def __init__(
        self,
        state: State,
        corpus: Corpus,
        epochs: int,
        team: Team = ALONE,
        team_chunks: int = 0,
    ) -> None:
        settings, vocabulary, weights = state.settings, state.vocabulary, state.weights
        super().__init__(state, weights, corpus, team, team_chunks)
        self.recipe, self._constants = settings.recipe, state.constants
        threads = min(settings.threads, self.chunk_count)
        self.may_share = 1 < threads < self.recipe.crowd  # every row, while they are near
        if self.may_share:
            self.lone_round = min(self.chunk_count, threads * CHUNKS_TO_A_MEASURE)

        least = state.constants.least_thinned_count
        keep = sampling.keep_chances(vocabulary.counts, settings.sample, least)
        words = vocabulary.translation(corpus.words)
        known = words >= 0
        self.entries = np.zeros((len(words), 2), np.int32)
        self.entries[:, 0] = words
        self.entries[known, 1] = sampling.thresholds(keep)[words[known]]

        self._read = np.bincount(words[known], corpus.counts[known], len(keep))
        self._targeted, self._sentences = self._read * keep, corpus.sentence_count
        reach = settings.chain_window or settings.window
        self._chain_reach = min(reach, state.constants.longest_chain)

        self.ngram_rows = self.ngram_offsets = None
        self.most_parts = 1  # of one word: itself and its n-grams
        if settings.min_n and settings.max_n and settings.bucket:
            self.ngram_rows, self.ngram_offsets = ngram_rows(
                vocabulary.words, settings.min_n, settings.max_n, settings.bucket
            )
            self.most_parts += int(np.diff(self.ngram_offsets).max())
        self._set_outputs_and_paces(vocabulary.counts, keep, epochs)
        self._set_rates()

    def _set_outputs_and_paces(self, counts: np.ndarray, keep: np.ndarray, epochs: int) -> None:
        settings, recipe = self.settings, self.recipe
        seen = counts * float(epochs)
        kept = seen * keep
        self.aliases = self.paths = None
        if self.weights.tree is None:
            chances = sampling.negative_chances(counts, settings.ns_exponent)
            self.aliases = sampling.alias_table(chances)
            scored = kept + kept.sum() * chances
        else:
            self.paths = huffman.paths(self.weights.tree)
            scored = huffman.node_totals(self.paths, kept)
        # The boundary token is about as frequent as the commonest word.
        linked = np.append(seen, seen.max())
        rows = self.weights.matrix_rows
        of_matrices = linked if rows is None else np.bincount(rows, linked)
        self._updates = {"targets": scored, "vectors": kept, "matrices": of_matrices}
        self._run_samples = float(kept.sum())
        most = self._most_updates()
        self.target_paces, self._least_target = sampling.thinned(scored, recipe.targets, most)
        self.bag_paces, self._least_bag = sampling.thinned(kept, recipe.bag, most)
        self.chain_paces, self._least_chain = sampling.thinned(of_matrices, recipe.chain, most)

    def _most_updates(self) -> float:
        """Of one row in the run: see Recipe.crowd."""
        settings, recipe, layout = self.settings, self.recipe, self.weights.layout
        if settings.threads < recipe.crowd or settings.hs or settings.sg:
            return math.inf
        if layout.chain and not layout.staged:
            return math.inf
        turns = self._run_samples / (recipe.crowded_samples * settings.threads)
        return max(turns, recipe.ample_updates)

    def _set_rates(self) -> None:
        settings, recipe, layout = self.settings, self.recipe, self.weights.layout
        self.bag_rate = settings.alpha
        chain_alpha = settings.chain_alpha or settings.alpha
        self.chain_rate = chain_alpha / (
            layout.chain.step_divisor(layout.chain_size) if layout.chain else 1
        )
        bag_scale, chain_scale = settings.alpha / recipe.bag_alpha, chain_alpha / recipe.chain_alpha
        self._alphas = (settings.alpha, recipe.bag_alpha), (chain_alpha, recipe.chain_alpha)
        rates = np.zeros(layout.width, np.float32)
        rates[: layout.bag_size] = recipe.bag_target_alpha * bag_scale
        rates[layout.chain_columns()] = recipe.chain_target_alpha * chain_scale
        rates[layout.bias] = recipe.bias_alpha * (bag_scale if layout.bag else chain_scale)
        self.column_rates = rates

    def brakes(self, first_rate: float) -> list[float]:
        """What the bag's and the chain's rates are multiplied by: see Recipe.excess_power."""
        most, power = self.recipe.braked_alpha, self.recipe.excess_power - 1
        excess = (min(alpha * first_rate, most) / default for alpha, default in self._alphas)
        return [max(times, 1) ** power for times in excess]

    def worker(self, first_rate: float = 1, own: Mapping[str, OwnRows] = {}) -> Worker:
        """The hot loop, for one thread of a run that starts at `first_rate` times the alphas. It
        trains the tables themselves, or its `own` views of them."""
        settings, recipe, weights = self.settings, self.recipe, self.weights
        layout = weights.layout
        own = own or {name: OwnRows(table) for name, table in weights.tables().items()}
        windows = {
            "bag": settings.window,
            "chain": self._chain_reach,
            "even_reach": self._constants.even_reach,
            "undamped_words": recipe.undamped_words,
            "full_step_load": recipe.hs_full_step_load if settings.hs else recipe.full_step_load,
            "shrink_bag": settings.shrink_windows,
            "shrink_chain": settings.shrink_windows and settings.chain_window is None,
            "asymmetric": settings.asymmetric,
            "split": settings.split,
            "skip_gram": settings.sg,
        }
        text = Text(self.ids, self.entries, self.chunk_size, weights.vocabulary_size)
        bag_brake, chain_brake = self.brakes(first_rate)
        of_bag = np.arange(layout.width) < (layout.chain_start if layout.chain else layout.width)
        column_rates = self.column_rates * np.where(of_bag, bag_brake, chain_brake)
        targets = Targets(
            rows=Trained(own["targets"], self.target_paces, self._least_target),
            column_rates=column_rates.astype(np.float32),
            origin=layout.origin(),
        )
        negatives = None if self.aliases is None else Negatives(settings.negative, self.aliases)
        bag = ngrams = chain = None
        if weights.ngrams is not None:
            assert self.ngram_rows is not None and self.ngram_offsets is not None
            ngrams = Ngrams(weights.ngrams, self.ngram_rows, self.ngram_offsets, self.most_parts)
        if layout.bag and weights.vectors is not None:
            width = settings.window / recipe.window  # a wider one holds more of the batch's words
            bag = BagPart(
                rows=Trained(own["vectors"], self.bag_paces, self._least_bag),
                rate=self.bag_rate * bag_brake,
                size=layout.bag_size,
                zero_sum=layout.bag.has_rates,
                ngrams=ngrams,
                most_unseen_steps=recipe.most_unseen_steps * recipe.bag_alpha / max(width, 1),
            )
        if weights.matrices is not None:
            chain = ChainPart(
                rows=Trained(own["matrices"], self.chain_paces, self._least_chain),
                rate=self.chain_rate * chain_brake,
                shape=layout.chain_shape(),
                first_record=layout.first_record(),
                staged=layout.staged,
                matrix_rows=weights.matrix_rows,
                far_least_pace=recipe.far_least if recipe.chain.least else 0,
            )
        return Worker(self.stopped, text, windows, targets, negatives, self.paths, bag, chain)

    def _uses(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """About how often a sample of this corpus uses each row, for a matrix in each direction,
        and how often it fetches it: a word serves several windows, and a negative five samples."""
        settings, weights = self.settings, self.weights
        tokens, samples = max(self._read.sum(), 1), max(self._targeted.sum(), 1)
        targeted = self._targeted / samples
        bag_words = settings.window + 1 if settings.shrink_windows else 2 * settings.window
        if self.paths:
            scored = fetched = huffman.node_totals(self.paths, targeted)
        else:
            chances = sampling.negative_chances(self.vocabulary.counts, settings.ns_exponent)
            scored = targeted + settings.negative * chances
            fetched = targeted + math.ceil(settings.negative / 5) * chances
        uses = {"targets": (scored * (bag_words if settings.sg else 1 + settings.split), fetched)}
        if weights.vectors is not None and weights.ngrams is None:
            uses["vectors"] = targeted * bag_words, targeted
        if weights.matrices is not None:
            boundaries = self._sentences * weights.layout.chain_shape()["boundary"]
            links = 2 * self._chain_reach / weights.layout.directions
            rows = weights.matrix_row(np.arange(len(targeted) + 1))
            shares = np.bincount(rows, np.append(self._read, boundaries)) / tokens
            uses["matrices"] = shares * links, shares * min(links, tokens / samples)
        return uses

    def traffic(self, first_rate: float = 1) -> dict[str, Traffic]:
        """Of each table whose rows a thread can train copies of."""
        pairs = zip(self._alphas, self.brakes(first_rate), strict=True)
        excess = max(1, *(brake * alpha / usual for (alpha, usual), brake in pairs))
        excess *= np.clip(self.recipe.settling_samples / max(self._run_samples, 1), 1, 4)
        paces = {
            "targets": (self.target_paces, self._least_target),
            "vectors": (self.bag_paces, self._least_bag),
            "matrices": (self.chain_paces, self._least_chain),
        }
        traffic = {}
        for name, (uses, fetches) in self._uses().items():
            own, least = paces[name]
            traffic[name] = Traffic(excess * uses * own, fetches * own / np.maximum(own, least))
        if self.weights.layout.chain and not self.weights.layout.staged:
            traffic["targets"].steps[:] *= self.recipe.unstaged_target_step
        return traffic

    @property
    def chunk_samples(self) -> float:
        return float(self.chunk_size * self._targeted.sum() / max(self._read.sum(), 1))

    def updates(self, table: str) -> np.ndarray:
        """How often each row of a table is picked (see Pace); 0 only if it never is."""
        if table != "ngrams":
            return self._updates[table] + 1
        assert self.ngram_rows is not None and self.ngram_offsets is not None
        per_ngram = np.repeat(self.updates("vectors"), np.diff(self.ngram_offsets))
        return np.bincount(self.ngram_rows, per_ngram, self.settings.bucket or 0)

    def untrained_loss(self) -> float:
        """The loss per sample of a model that knows nothing, on this corpus."""
        if self.paths is None:
            negative = self.settings.negative
            loss = math.log1p(negative) + negative * math.log1p(1 / negative)
        else:
            depths = np.diff(self.paths.offsets)
            loss = math.log(2) * float(np.average(depths, weights=self._targeted + 1e-9))
        return loss * (2 if self.settings.split else 1)

    def untrained_spread(self) -> float:
        """How many times that loss the worst sample has: with hs, that of the longest path."""
        if self.paths is None:
            return 1
        worst = math.log(2) * self.paths.longest * (2 if self.settings.split else 1)
        return worst / self.untrained_loss()
