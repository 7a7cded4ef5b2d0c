"""NDCG@10 by date, at the defaults: beside the plain methods, without each part, and updated."""

import copy
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.common import parser, print_table, timed
from benchmarks.events.data import OTHER_LOGS, SHOPS, items_of, split_of
from w2rate import Event2Rate
from w2rate.evaluation.dated.baskets import Basket, baskets_between, ranking_of
from w2rate.evaluation.dated.split import MOST_BASKETS, Split, report, texts_of
from w2rate.events.fit.trials import Trial, Trials
from w2rate.events.settings import PARTS

NIGHTS = 7


def trained(split: Split, stop: int, texts: dict[Any, str], **changes: Any) -> tuple[Any, float]:
    log = split.until(stop)
    model = Event2Rate(log, items={it: texts[it] for it in log.items if it in texts}, workers=1)
    model.settings = replace(model.settings, **changes)
    return model, timed(model.train)[1]["cpu"]


def ndcg(
    model: Any, split: Split, stop: int, baskets: list[Basket], texts: dict[Any, str]
) -> float:
    model, index = copy.deepcopy(model), {item: at for at, item in enumerate(split.log.items)}
    tracker = model.track(split.until(stop))
    asked = split.walk(model, tracker, stop, baskets, texts)
    lists = [[index[it] for it, _ in tracker.predict_next(user, at=time)] for user, time in asked]
    return ranking_of(lists, baskets, split.histories, 10).ndcg.mean


def beside_counting(model: Any, seconds: float, split: Split, texts: dict[Any, str]) -> None:
    model = copy.deepcopy(model)
    found = report(model, split, 10, model.track(split.until(split.cut)), texts)
    ours, *plain = (ranking.ndcg.mean for ranking in found.ranking.values())
    print(
        found,
        model.tuned,
        f"{ours / max(plain):.3f} times the best, in {seconds:.0f} CPU s",
        sep="\n",
    )


def without_parts(model: Any, split: Split, texts: dict[Any, str]) -> None:
    """Each is trained with the recipe that the whole model chose."""
    state, row = model._state, []
    for part in PARTS:

        def one_trial(trials: Trials, part: str = part) -> Any:
            blank, hours = trials._material.state, state.constants.uses_hours and part != "hours"
            constants = replace(
                blank.constants, uses_hours=hours, scale=state.constants.scale * (part != "chains")
            )
            trial = Trial(replace(blank, recipe=state.recipe, constants=constants))
            trials._run(trial, 1, False)
            return trial.state

        if part == "hours" and not state.constants.uses_hours:
            row.append("not used")
            continue
        with mock.patch.object(Trials, "best", one_trial):
            lesser, _ = trained(split, split.cut, texts, without=[part], epochs=state.recipe.epochs)
        row.append(f"{ndcg(lesser, split, split.cut, split.baskets, texts):.3f}")
    print_table([f"No {part}" for part in PARTS], [row])


def nightly(model: Any, split: Split, texts: dict[Any, str]) -> None:
    """The latest tenth is cut into eight. Seven parts are learned in turn, and each model is asked
    for the part after its last. All trackers observe everything."""
    times = split.timeline.times
    places = np.linspace(split.cut, len(times), NIGHTS + 2)[:-1].astype(int)
    cuts = [*times.searchsorted(times[places]).tolist(), len(times)]
    updated, from_recent, costs, rows = copy.deepcopy(model), copy.deepcopy(model), [], []
    for night in range(1, NIGHTS + 1):
        log = split.until(cuts[night])
        items = {it: texts[it] for it in log.items if it in texts}
        costs.append(timed(lambda log=log, items=items: updated.update(log, items=items))[1]["cpu"])
        recent = slice(cuts[night - 1], None)
        columns = {name: getattr(log, name)[recent] for name in ("user_rows", "item_rows", "times")}
        from_recent.update(replace(log, **columns), items=items)
        frozen = copy.deepcopy(model).add_items(items) if items else model
        baskets = baskets_between(split.histories, *cuts[night : night + 2], MOST_BASKETS, 1)
        models = frozen, updated, from_recent
        rows.append([ndcg(each, split, cuts[night], baskets, texts) for each in models])
    anew, seconds = trained(split, cuts[NIGHTS], texts)
    none, ours, partly = np.array(rows).T
    figures = (
        none.mean(),
        ours.mean(),
        partly.mean(),
        none[-1],
        ours[-1],
        ndcg(anew, split, cuts[NIGHTS], baskets, texts),
    )
    print_table(
        [
            "Mean: none",
            "updated",
            "from recent rows",
            "Last: none",
            "updated",
            "anew",
            "Worst night",
            "Cost",
        ],
        [
            [
                *(f"{it:.4f}" for it in figures),
                f"{min(ours / none):.3f}",
                f"{max(costs) / seconds:.2f}",
            ]
        ],
    )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("logs", nargs="*", default=SHOPS + OTHER_LOGS)
    options.add_argument("--parts", action="store_true", help="also leave out each part")
    options.add_argument("--updates", action="store_true", help="also update for seven nights")
    options.add_argument("--dev", action="store_true", help="leave the test out, and split again")
    args = options.parse_args()
    for name in args.logs:
        split = split_of(args.data, name)
        split = Split(split.until(split.cut), split.log.ordered, 0.1) if args.dev else split
        texts = texts_of(split.log, items_of(args.data, name), "item")
        model, seconds = trained(split, split.cut, texts)
        print(f"\n{name}", flush=True)
        beside_counting(model, seconds, split, texts)
        if args.parts:
            without_parts(model, split, texts)
        if args.updates:
            nightly(model, split, texts)
