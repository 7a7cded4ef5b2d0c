"""What `Word2Rate` does in the modes that learn from windows."""

from ..text.corpus import Corpus
from ..text.vocabulary import Vocabulary
from ..training.communicator import Team
from ..training.lifecycle import compact_refusal
from ..training.loop import Job
from ..training.pretrained import PretrainedVectors
from ..training.schedule import Schedule
from .compact import CompactWeights
from .fit.job import WindowJob, mean_loss
from .fit.plan import Plan
from .query.queries import WordQueries
from .settings import Settings
from .state import State


class WindowMode:
    settings_of, stored_state, queries = Settings.of, State.from_stored, WordQueries

    @staticmethod
    def new_state(
        settings: Settings,
        vocabulary: Vocabulary,
        corpus: Corpus,
        old: State | None,
        start: PretrainedVectors | None,
    ) -> State:
        return State.new(settings, vocabulary, old, start)

    @staticmethod
    def job(
        state: State, corpus: Corpus, schedule: Schedule, held_out: Corpus | None, team: Team
    ) -> Job:
        plan = Plan(state, corpus, schedule.epochs, team, schedule.team_chunks)
        held_plan = None if held_out is None else Plan(state, held_out, epochs=1)
        return WindowJob(plan, schedule, corpus.token_count, held_plan, team)

    @staticmethod
    def loss(state: State, corpus: Corpus) -> float:
        if isinstance(state.weights, CompactWeights):
            raise compact_refusal("compute the loss of training")
        return mean_loss(Plan(state, corpus, epochs=1))
