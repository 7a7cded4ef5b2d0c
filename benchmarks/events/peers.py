"""implicit's ALS and RecTools' SASRec, on the baskets of `split_by_date`, with one thread.

Each is trained once, and is given the user's history up to the basket. RecTools pins NumPy 1, so
this needs an environment of its own: pip install . "rectools[torch]"
"""

import itertools
import time
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from benchmarks.common import parser, print_table, remembered, timed
from benchmarks.events.data import SHOPS, split_of
from w2rate.evaluation.dated.baskets import Basket, ranking_of
from w2rate.evaluation.dated.split import Split

TOPN = 10
ALS_GRID = list(itertools.product((1.0, 10.0, 40.0), (0.1, 30.0)))  # confidence, regularization


def ndcg(split: Split, baskets: list[Basket], lists: list[list[int]]) -> float:
    return ranking_of(lists, baskets, split.histories, TOPN).ndcg.mean


def repeats_occur(split: Split) -> bool:
    users, items, _ = split.timeline.at(slice(split.cut))
    return len(set(zip(users.tolist(), items.tolist(), strict=True))) < 0.99 * len(users)


def als_lists(split: Split, stop: int, baskets: list[Basket], alpha: float, weight: float) -> Any:
    from implicit.cpu.als import AlternatingLeastSquares

    def matrix(rows: np.ndarray, items: np.ndarray) -> csr_matrix:
        ones = np.ones(len(rows), np.float32)
        return csr_matrix((ones, (rows, items)), (rows.max() + 1, len(split.log.items))).log1p()

    model = AlternatingLeastSquares(64, weight, alpha, num_threads=1, random_state=1)
    counts = matrix(*split.timeline.at(slice(stop))[:2])
    _, seconds = timed(lambda: model.fit(counts, show_progress=False))
    own = [split.histories.items[basket.first : basket.start] for basket in baskets]
    asked = matrix(np.repeat(np.arange(len(own)), list(map(len, own))), np.concatenate(own))
    options = {"filter_already_liked_items": not repeats_occur(split), "recalculate_user": True}
    return model.recommend(np.arange(len(own)), asked, TOPN, **options)[0].tolist(), seconds["cpu"]


def als(split: Split) -> dict[str, Any]:
    tuning = split.tuning_baskets()
    best = max(
        ALS_GRID,
        key=lambda it: ndcg(split, tuning, als_lists(split, split.tuning_cut, tuning, *it)[0]),
    )
    lists, seconds = als_lists(split, split.cut, split.baskets, *best)
    return {"ndcg": ndcg(split, split.baskets, lists), "cpu": seconds, "note": str(best)}


def sasrec(split: Split, budget: float) -> dict[str, Any]:
    """It trains until it has used `budget` CPU seconds."""
    import torch
    from pytorch_lightning import Callback, Trainer, seed_everything
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    class Budget(Callback):
        def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
            trainer.should_stop = time.process_time() > started + budget

    def dataset(sequences: list[np.ndarray]) -> Dataset:
        users = np.repeat(np.arange(len(sequences)), list(map(len, sequences)))
        times = pd.Timestamp(0) + pd.to_timedelta(np.arange(len(users)), unit="s")
        columns = {"user_id": users, "item_id": np.concatenate(sequences), "datetime": times}
        return Dataset.construct(pd.DataFrame(columns).assign(weight=1.0))

    torch.set_num_threads(1)
    seed_everything(1)
    earlier = split.histories.at(split.histories.earlier < split.cut)
    length = int(np.clip(np.quantile(earlier.lengths, 0.8), 10, 50))
    # It learns only from the end of a sequence, so long histories are given in pieces.
    histories = np.split(earlier.items, earlier.firsts[1:])
    pieces = [
        own[max(stop - length - 1, 0) : stop]
        for own in histories
        for stop in range(len(own), 1, -length)
    ]
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_epochs=1000, callbacks=[Budget()], enable_model_summary=False, **quiet)
    model = SASRecModel(
        n_factors=64,
        n_heads=2,
        dropout_rate=0.3,
        session_max_len=length,
        lr=0.003,
        get_trainer_func=lambda: trainer,
    )
    started = time.process_time()
    _, seconds = timed(lambda: model.fit(dataset(pieces)))
    own = [split.histories.items[b.first : b.start][-500:] for b in split.baskets]
    options = {"filter_viewed": not repeats_occur(split), "on_unsupported_targets": "ignore"}
    found = model.recommend(np.arange(len(own)), dataset(own), TOPN, **options)
    lists = found.groupby("user_id").item_id.agg(list).to_dict()
    score = ndcg(split, split.baskets, [lists.get(at, []) for at in range(len(own))])
    return {
        "ndcg": score,
        "cpu": seconds["cpu"],
        "note": f"{model.fit_trainer.current_epoch} epochs",
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("logs", nargs="*", default=SHOPS)
    options.add_argument("--budget", type=float, default=400, help="SASRec's CPU seconds a log")
    args, rows = options.parse_args(), []
    for name in args.logs:
        split, folder = split_of(args.data, name), args.cache / "events"
        for peer, work in (
            ("ALS", lambda split=split: als(split)),
            (f"SASRec-{args.budget:g}", lambda split=split: sasrec(split, args.budget)),
        ):
            found = remembered(folder / f"{peer}-{name}.json", work)
            rows.append([name, peer, f"{found['ndcg']:.3f}", f"{found['cpu']:.0f}", found["note"]])
    print_table(["Log", "Peer", "NDCG@10", "CPU s", "Chosen"], rows)
