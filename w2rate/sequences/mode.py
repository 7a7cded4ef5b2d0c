"""What `Word2Rate` does with mode="forward"."""

from ..text.corpus import Corpus
from ..text.vocabulary import Vocabulary
from .fit.job import ForwardJob
from .queries import SequenceQueries, mean_surprise
from .settings import SequenceSettings
from .state import ForwardState


class ForwardMode:
    settings_of, stored_state = SequenceSettings.of, ForwardState.from_stored
    job, queries, loss = ForwardJob, SequenceQueries, staticmethod(mean_surprise)

    @staticmethod
    def new_state(
        settings: SequenceSettings,
        vocabulary: Vocabulary,
        corpus: Corpus,
        old: ForwardState | None,
        start: object,  # its settings refuse pretrained vectors
    ) -> ForwardState:
        return ForwardState.new(settings, vocabulary, corpus, old)
