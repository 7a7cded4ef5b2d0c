"""What `Word2Rate` does with mode="forward"."""

from ..text.corpus import Corpus
from ..text.vocabulary import Vocabulary
from ..training.communicator import Team
from .fit.job import ForwardJob
from .padding import unpadded
from .queries import SequenceQueries, mean_surprise
from .settings import SequenceSettings
from .state import ForwardState


class ForwardMode:
    settings_of, stored_state = SequenceSettings.of, ForwardState.from_stored
    job, queries, loss = ForwardJob, SequenceQueries, staticmethod(mean_surprise)

    @staticmethod
    def prepared(corpus: Corpus, state: ForwardState | None, team: Team) -> Corpus:
        if state is None:
            return unpadded(corpus, team=team)
        return unpadded(corpus, state.filler, state.vocabulary.index, team)

    @staticmethod
    def new_state(
        settings: SequenceSettings,
        vocabulary: Vocabulary,
        corpus: Corpus,
        old: ForwardState | None,
        start: object,  # its settings refuse pretrained vectors
    ) -> ForwardState:
        return ForwardState.new(settings, vocabulary, corpus, old)
