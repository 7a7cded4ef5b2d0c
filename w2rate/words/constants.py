"""The numbers, other than settings and weights, that a model's answers depend on.

A model takes them when it is made and saves them, so retuning them here changes no saved model.
"""

from dataclasses import dataclass, fields

from ..queries.poolings import POOLINGS
from ..util.checks import check_float, check_int
from .settings import MAX_WINDOW, Settings


@dataclass(frozen=True)
class Constants:
    """`for_new_model` says what each is. None has a default, so none can be missing from a file."""

    least_thinned_count: float
    even_reach: int
    longest_chain: int
    target_mix: float
    chain_mix: float
    small_corpus: int
    most_chain_boost: float
    least_form_evidence: float | None
    pooling: str
    sif: float
    peak_sif: float
    bag_length: float
    state_length: float
    fit_length: float
    opening_length: float
    peak_scale: float
    peak_share: float
    surprise_scale: float
    neighbour_weight: float
    token_length: float
    state_word_pool: int

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type is float:
                check_float(field.name, getattr(self, field.name), 0)
            elif field.type is int:
                check_int(field.name, getattr(self, field.name), 1)
        if self.least_form_evidence is not None:
            check_float("least_form_evidence", self.least_form_evidence, 0)
        check_float("peak_share", self.peak_share, 0, 1)
        check_float("sif", min(self.sif, self.peak_sif), 0, above=True)
        if self.pooling not in POOLINGS:
            raise ValueError(f"pooling must be one of {POOLINGS}, not {self.pooling!r}")

    @classmethod
    def for_new_model(cls, settings: Settings) -> "Constants":
        chain = settings.parts[1]
        return cls(
            # Subsampling would leave almost nothing of a small corpus. So it spares the words
            # that it would spare among a million tokens, up to a count of 100.
            least_thinned_count=min(settings.sample * 1e6, 100) if settings.sample < 1 else 0,
            # A shrunk window draws every reach up to this one alike, and longer ones less often.
            # Bags gain from wide windows, and chains forget their far ends.
            even_reach=5 if chain and settings.chain_window is None else 15,
            longest_chain=settings.recipe.longest_chain or MAX_WINDOW,
            # A word vector is the word's context vector plus this much of its target vector,
            target_mix=0.5,
            # and, in a staged mode, this much of its targets for the chains.
            chain_mix=0.25,
            # The chains read every token and the bag few, so on less text they get more say.
            small_corpus=5_000_000,
            most_chain_boost=2.2,
            # A model from a file of format 1 or 2 has a number here, for inflections/earlier.py.
            least_form_evidence=None,
            pooling=chain.default_pooling if chain else "final",
            # Smooth inverse frequency (Arora, Liang and Ma, 2017): a word of probability p
            # weighs a / (a + p).
            sif=5e-4,
            peak_sif=1e-2,
            # The sizes of blend's parts. The words dominate a cosine, and each part is still
            # large enough for a regularised linear classifier to use as it is.
            bag_length=4.0,
            state_length=1.05,
            fit_length=0.8,
            opening_length=0.56,
            peak_scale=3.5,
            peak_share=2 / 3,  # of the columns; it keeps the default's vector within 256
            surprise_scale=0.15,
            # A token vector starts with its word's direction plus this much of its neighbours'.
            neighbour_weight=0.5,
            token_length=8.0,
            # Rare words have noisy matrices, so a state is described by the commonest ones.
            state_word_pool=2000,
        )
