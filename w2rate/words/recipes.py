"""Each mode's tuned constants. docs/maths.md says what they do and how they were chosen.

They were chosen on MEN, SimVerb-3500, Rare Words, MTurk-287 and SemEval-2017 (less any pair in the
test sets), on inflection analogies made by rule from treebanks, on held-out loss, and on the dev or
training splits of the sentence tasks.
"""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Pace:
    """A row that is picked n times in the run takes (1 + n / updates) ** -power of the full step.

    A pick is a token, whatever the window, or one negative a sample, whatever `negative`.
    Under `least`, it takes that pace instead, with a matching chance. The expected update
    is the same, and the rows that all threads read are seldom written.
    """

    updates: float
    power: float
    least: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """The defaults of a mode, and the constants that are not settings."""

    window: int = 5
    chain_window: int | None = None
    # The most words a side, whatever the window, for a chain whose state blows up with its length.
    longest_chain: int | None = None
    shrink_windows: bool = True
    sample: float = 1e-4
    bag_alpha: float = 0.02
    chain_alpha: float = 0.02
    # Target and bias rates at the default alphas. They move in proportion to the words' rates.
    bag_target_alpha: float = 0.4
    chain_target_alpha: float = 1.5
    bias_alpha: float = 0.05
    # The default rates are near the highest that are stable, and other libraries' rates, up to
    # `braked_alpha`, are on other scales. There, s times a default rate takes steps only
    # s ** excess_power times as long.
    braked_alpha: float = 0.1
    excess_power: float = 0.25
    # A sample of more words than the default window can hold takes a shorter step, once its load
    # is over the second of these. _windows.pxd defines the load.
    undamped_words: int = 10
    full_step_load: float = 12
    hs_full_step_load: float = 4  # a path has more outputs, and each adds to the words' step
    bag: Pace = Pace(100, 0.2)
    chain: Pace = Pace(300, 0.3, least=0.3)
    # The default's word beyond a target's neighbour has less to learn, and is written less often.
    far_least: float = 0.8
    targets: Pace = Pace(200, 0.4)
    # Past so many unseen steps of the default rate, a batch overshoots, and its samples are trained
    # one by one. _batches.pxd counts them. Running text has about 2.
    most_unseen_steps: float = 6
    # What a step counts for, when threads decide how soon to exchange their copies. A run of fewer
    # samples has no time to forget their noise, and counts up to four times as much. A chain that
    # makes the score, rather than corrects a bag's, has faster targets.
    settling_samples: float = 12e6
    unstaged_target_step: float = 4
    # On a `crowd` of threads, the busiest rows would always be on their way between caches. So a
    # row is then written about once while every thread trains `crowded_samples`, if that leaves
    # it `ample_updates`. Skip-gram, hs and unstaged chains are not thinned.
    crowd: int = 8
    crowded_samples: int = 80
    ample_updates: int = 60_000
    form_share: float = 0.0


_BASE = Recipe()
_ALONE = replace(_BASE, targets=Pace(200, 0.3))


def recipe_for(bag: bool, tuning: dict[str, Any], *, sg: bool, subwords: bool) -> Recipe:
    """The recipe of a mode with or without an additive part, given its chain's `tuning`."""
    recipe = replace(_BASE if bag else _ALONE, **tuning)
    return replace(
        recipe,
        # A context of one word, or a word that is a mean of many rows, moves less at one rate.
        bag_alpha=recipe.bag_alpha * (4 if sg else 1) * (1.5 if subwords else 1),
        # Subwords already join a word's forms.
        form_share=recipe.form_share if bag and not subwords else 0.0,
    )
