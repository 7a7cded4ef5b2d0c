"""A window mode's settings: checked once, with every default filled in, and then frozen."""

from dataclasses import dataclass
from typing import Any, Self

from ..training.settings import (
    FORWARD,
    MAX_NEGATIVE,
    MAX_SIZE,
    MAX_WINDOW,
    ModeSettings,
    refuse_given,
)
from ..util.checks import check_bool, check_float
from ..vectors.subwords import MAX_BUCKET, MAX_NGRAM
from .compositions import BAGS, CHAINS, Bag, Chain
from .recipes import Recipe, recipe_for

DEFAULT_MODE = "fos+bifop"
_OF_FORWARD = ("dropout", "count_weight")


def parse_mode(mode: str) -> tuple[Bag | None, Chain | None]:
    """The mode's additive part and its matrix part; either may be None."""
    first, plus, second = mode.partition("+") if isinstance(mode, str) else ("", "", "")
    if not plus and (first in BAGS or first in CHAINS):
        return BAGS.get(first), CHAINS.get(first)
    if first in BAGS and second in CHAINS:
        return BAGS[first], CHAINS[second]
    if first in CHAINS and second in BAGS:
        raise ValueError(f"the additive part comes first: write mode='{second}+{first}'")
    if FORWARD in (first, second):
        raise ValueError(f"mode={FORWARD!r} stands alone: there is no mode={mode!r}")
    if first in ("sg", "skipgram", "skip-gram"):
        raise ValueError(f"there is no mode={mode!r}: skip-gram is sg=1")
    raise ValueError(
        f"mode must be an additive part {tuple(BAGS)}, a matrix part {tuple(CHAINS)}, "
        f"one of each as in '{DEFAULT_MODE}', or '{FORWARD}', not {mode!r}"
    )


@dataclass(frozen=True, kw_only=True)
class Settings(ModeSettings):
    """Where None is not replaced by a default, the setting does not apply to the mode, except
    that `chain_window` then follows `window`."""

    window: int = None  # type: ignore[assignment]
    shrink_windows: bool = None  # type: ignore[assignment]
    sample: float = None  # type: ignore[assignment]
    sg: bool = False
    hs: bool = False
    split: bool = False
    asymmetric: bool = False
    epsilon: float | None = None
    chain_size: int | None = None
    chain_window: int | None = None
    chain_alpha: float | None = None
    form_share: float = None  # type: ignore[assignment]
    min_n: int | None = None
    max_n: int | None = None
    bucket: int | None = None
    freeze: bool = False

    def __post_init__(self) -> None:
        for name in ("sg", "hs", "split", "asymmetric", "freeze"):
            self._set(name, check_bool(name, getattr(self, name)))
        self._check_subwords()
        if self.mode is None:
            self._set("mode", "fos" if self.sg else DEFAULT_MODE)
        super().__post_init__()
        self._check_parts()
        self._check_sampling()
        self._check_rates()
        self._check_form_share()

    @classmethod
    def of(cls, **given: Any) -> Self:
        refuse_given(given, _OF_FORWARD, f"it belongs to mode={FORWARD!r}")
        return super().of(**{name: it for name, it in given.items() if name not in _OF_FORWARD})

    @property
    def parts(self) -> tuple[Bag | None, Chain | None]:
        return parse_mode(self.mode)

    @property
    def recipe(self) -> Recipe:
        bag, chain = self.parts
        tuning = chain.tuning if chain else {}
        return recipe_for(bool(bag), tuning, sg=self.sg, subwords=bool(self.max_n))

    def check_for_pretrained(self) -> None:
        if not self.parts[0]:
            raise ValueError(
                f"pretrained vectors start an additive part, and mode={self.mode!r} has none: use "
                f"a mode such as {DEFAULT_MODE!r} or 'fos', or leave pretrained out"
            )
        self._refuse(
            ("max_n",),
            "with pretrained=, unseen words get their vectors from its n-grams, if it has any. "
            "Leave min_n and max_n out",
        )

    def _refuse(self, names: tuple[str, ...], reason: str) -> None:
        refuse_given(vars(self), names, reason)

    def _check_subwords(self) -> None:
        if self.max_n == 0:  # how gensim and fastText turn n-grams off
            for name in ("min_n", "max_n", "bucket"):
                self._set(name, None)
        if self.min_n is None and self.max_n is None:
            self._refuse(("bucket",), "it sizes the subword table; also give min_n and max_n")
            return
        most = self._check_int("max_n", 6, 1, MAX_NGRAM)
        if self._check_int("min_n", min(3, most), 1, MAX_NGRAM) > most:
            raise ValueError(f"min_n={self.min_n} must not be above max_n={most}")
        self._check_int("bucket", 1_000_000, 1, MAX_BUCKET)

    def _check_form_share(self) -> None:
        share = check_float("form_share", self._given("form_share", self.recipe.form_share), 0, 1)
        self._set("form_share", share)
        if share and self.max_n:
            self._refuse(("form_share",), "subwords already join a word's forms; leave it out")

    def _check_parts(self) -> None:
        bag, chain = self.parts
        mode = f"mode={self.mode!r}"
        size = self._check_int("vector_size", 100 if bag else 25, 1, MAX_SIZE)
        if bag and bag.has_rates and size < 2:
            raise ValueError("a Markov chain needs two states: vector_size must be at least 2")
        if bag and chain:
            size = self._check_int("chain_size", chain.default_size, 2, MAX_SIZE)
            if self._given("chain_window", self.recipe.chain_window) is not None:
                self._check_int("chain_window", self.recipe.chain_window or 0, 1, MAX_WINDOW)
        else:
            self._refuse(
                ("chain_size", "chain_window", "chain_alpha"),
                f"{mode} has one part, which takes vector_size, window and alpha",
            )
        if chain:
            chain.check_size(size, "chain_size" if bag else "vector_size")
        if not bag:
            self._refuse(("max_n",), f"subwords belong to an additive part, and {mode} has none")
        if chain:
            self._refuse(
                ("sg",), f"skip-gram's context is one word, which has no order for {mode} to "
                "learn; use mode='fos' or 'cbow'",
            )  # fmt: skip
        if self.sg:
            self._refuse(("split",), "skip-gram already scores each context word apart")
        if any(part.has_rates for part in self.parts if part):
            self._set("epsilon", check_float("epsilon", self._given("epsilon", 0.001), 1e-9, 1))
        else:
            self._refuse(("epsilon",), f"{mode} has no rate matrices")

    def _check_sampling(self) -> None:
        recipe = self.recipe
        self._check_int("window", recipe.window, 1, MAX_WINDOW)
        shrink = self._given("shrink_windows", recipe.shrink_windows)
        self._set("shrink_windows", check_bool("shrink_windows", shrink))
        self._set("sample", check_float("sample", self._given("sample", recipe.sample), 0, 1e18))
        self._check_ns_exponent(0.75)
        negative = self._check_int("negative", 0 if self.hs else 5, 0, MAX_NEGATIVE)
        if self.hs and negative:
            raise ValueError("hs=1 replaces negative sampling: leave negative out, or make it 0")
        if not self.hs and not negative:
            raise ValueError("negative=0 leaves nothing to learn from: raise it, or add hs=1")

    def _check_rates(self) -> None:
        bag, chain = self.parts
        recipe = self.recipe
        self._check_alpha(recipe.bag_alpha if bag else recipe.chain_alpha)
        if bag and chain:
            rate = self._given("chain_alpha", recipe.chain_alpha)
            self._set("chain_alpha", check_float("chain_alpha", rate, 0, above=True))
