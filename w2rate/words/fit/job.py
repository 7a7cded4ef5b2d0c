"""Word2Rate's work for the run loop: chunks of the corpus, in a shuffled order."""

from contextlib import AbstractContextManager

from ..._core import Worker
from ...training.chunked._merge import project_all
from ...training.chunked.job import ChunkJob
from ...training.chunked.merging import round_chunks
from ...training.communicator import ALONE, Team
from ...training.copies.choice import choose
from ...training.copies.distance import are_near
from ...training.copies.threads import Copies
from ...training.loop import Trainer
from ...training.schedule import Schedule
from ...util.threads import map_blocks
from .plan import Plan


class WindowJob(ChunkJob):
    """Predicts each word from its window."""

    _plan: Plan

    def __init__(
        self,
        plan: Plan,
        schedule: Schedule,
        tokens: int = 0,
        held_out: Plan | None = None,
        team: Team = ALONE,
    ) -> None:
        threads, tables = min(plan.settings.threads, plan.chunk_count), plan.weights.tables()
        self.chosen = {}
        if threads > 1 and schedule.first_rate:
            samples = plan.chunk_samples * round_chunks(plan, team) / threads
            for name, traffic in plan.traffic(schedule.first_rate).items():
                self.chosen[name] = choose(tables[name], traffic, threads, samples)
        self._copies = Copies(tables, self.chosen, plan.weights.constraint, threads)
        super().__init__(plan, schedule, tokens, team)
        self._by_nearness = {False: (self._copies, self._workers)}
        self._held_out, self._schedule, self._alone = held_out, schedule, team.size == 1
        self.chunk_loss_limit *= plan.untrained_spread()
        self.epoch_loss_limit *= plan.untrained_spread()

    def _new_worker(self, thread: int, schedule: Schedule) -> Worker:
        return self._plan.worker(schedule.first_rate, self._copies.of[thread])

    def begin_round(self) -> int:
        """Threads that are near each other now share every row."""
        if self._plan.may_share and any(self.chosen.values()):
            is_near = are_near(self.threads)
            if is_near not in self._by_nearness:
                self._by_nearness[is_near] = self._without_copies()
            self._copies, self._workers = self._by_nearness[is_near]
        return super().begin_round()

    def _without_copies(self) -> tuple[Copies, list[Worker]]:
        weights, rate = self._plan.weights, self._schedule.first_rate
        copies = Copies(weights.tables(), {}, weights.constraint, self.threads)
        return copies, [self._plan.worker(rate, views) for views in copies.of]

    def working(self, thread: int) -> AbstractContextManager[None]:
        return self._copies.working(thread)

    def end_epoch(self) -> None:
        """Two threads that wrote one matrix at once may have left a mix, whose outflows do not fit
        its rates. Its next step mends that, but after the run there is none."""
        matrices, layout = self._plan.weights.matrices, self._plan.weights.layout
        is_last = self._schedule.epoch + 1 == self._schedule.epochs
        if is_last and self.threads > 1 and self._alone and matrices is not None:
            shape = layout.chain_shape()
            map_blocks(lambda r: project_all(matrices[r], shape), len(matrices), 4096, self.threads)

    def held_out_loss(self) -> float | None:
        return mean_loss(self._held_out) if self._held_out else None

    def cure(self, schedule: Schedule) -> str:
        settings, recipe = self._plan.settings, self._plan.recipe
        default = recipe.bag_alpha if settings.parts[0] else recipe.chain_alpha
        culprits = [(settings.alpha / default, "alpha", settings.alpha, default)]
        if rate := settings.chain_alpha:
            culprits.append((rate / recipe.chain_alpha, "chain_alpha", rate, recipe.chain_alpha))
        _, name, rate, default = max(culprits, key=lambda culprit: culprit[0])
        rate, again = rate * schedule.first_rate, "start again with fit() or from a saved model."
        if rate > default:
            return f"Lower {name}, which was {rate:g} (its default is {default:g}), and {again}"
        changed = [
            f"{setting}={getattr(settings, setting):g}"
            for setting, riskier in (
                ("negative", settings.negative > 5),
                ("window", settings.window > recipe.window),
                ("sample", not 0 < settings.sample <= recipe.sample),
                ("epsilon", (settings.epsilon or 0) > 0.001),
            )
            if riskier
        ]
        cause = f"this text with {' and '.join(changed)}" if changed else "this text"
        rates = f"alpha={settings.alpha * schedule.first_rate / 4:g}"
        if settings.chain_alpha:
            rates += f" and chain_alpha={settings.chain_alpha * schedule.first_rate / 4:g}"
        return f"Even the default rates are too high for {cause}. Set {rates}, and {again}"

    def explain_no_samples(self, words: int) -> str:
        return (
            f"sample={self._plan.settings.sample:g} left no words to learn from among {words:,}. "
            "Use sample=0 on a small corpus, and check that each sentence is split into words."
        )


def mean_loss(plan: Plan) -> float:
    """The loss per sample on a corpus, with nothing learned from it."""
    schedule = Schedule(epochs=1, first_rate=0, last_rate=0, seed=[plan.settings.seed])
    Trainer(WindowJob(plan, schedule), schedule).advance()
    return schedule.mean_loss
