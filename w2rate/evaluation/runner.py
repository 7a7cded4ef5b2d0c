"""Load the tasks, embed their sentences, and spread the fits over the cores."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ..queries.poolings import Pooling
from ..util.checks import thread_count
from .encoders import Encoder, embedder
from .protocol import Examples, Result, plan
from .tasks import Split, Tokens, load_task, task_names

EMBED_BATCH = 4096


def evaluate(
    encoder: Encoder,
    data: str | os.PathLike[str],
    tasks: str | Iterable[str] = "downstream",
    *,
    quick: bool = False,
    standardize: bool = False,
    lowercase: bool | None = None,
    pooling: Pooling = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> dict[str, Result]:
    """Score sentence vectors by SentEval's protocol, with its scikit-learn classifier.

    It needs the extra `eval`. The features of all chosen tasks are in memory together, so with
    very wide vectors evaluate a few at a time.

    Args:
        encoder: A model with `embed`, or a function from a list of token lists to a row each. A
            model with `tokenizer="text"` gets strings, without Treebank spelling.
        data: The folder that holds SentEval's `downstream/` and `probing/`. A missing file is an
            error, and a row count other than the published one a warning.
        tasks: "downstream", "probing", "all", a task's name as SentEval spells it, or a list.
        quick: Cross-validate with 5 folds, not 10.
        standardize: Scale each feature by its mean and deviation in the training rows. SentEval
            never does, so its scores depend on the vectors' scale.
        lowercase: Lower-case the tokens. By default, only for a model whose words are lower-case.
        pooling: Passed on to the encoder, if given.
        workers: Processes that fit classifiers. With None or -1, one for each CPU.
        progress: Show progress bars. By default, only on a terminal.

    Returns:
        A `Result` for each task, by name.
    """
    processes = thread_count(workers)
    embed = embedder(encoder, lowercase, pooling)
    hidden = None if progress is None else not progress
    loaded = {name: load_task(name, data) for name in task_names(tasks)}
    plans = {
        name: plan(name, splits, 5 if quick else 10, standardize)
        for name, splits in featurize(loaded, embed, hidden).items()
    }
    jobs = [job for task in plans.values() for job in task.jobs]
    results = {}
    with (
        threadpool_limits(1),
        parallel_config("loky", inner_max_num_threads=1),
        tqdm(total=len(jobs), unit="job", disable=hidden) as bar,
    ):
        pool = Parallel(min(processes, len(jobs)), return_as="generator", batch_size=1)
        outcomes = pool(delayed(job)() for job in jobs)
        pending: list[Any] = []
        names = iter(plans)
        bar.set_description(name := next(names))
        for outcome in outcomes:
            pending.append(outcome)
            bar.update()
            if len(pending) == len(plans[name].jobs):
                results[name], pending = plans[name].finish(pending), []
                bar.set_description(name := next(names, name))
    return results


def featurize(
    tasks: dict[str, dict[str, Split]],
    embed: Callable[[list[Tokens]], np.ndarray],
    hidden: bool | None = True,
) -> dict[str, dict[str, Examples]]:
    """Features for every split of every task. Each distinct sentence is embedded once."""
    columns = (c for splits in tasks.values() for split in splits.values() for c in split.columns)
    # Like lengths go together, which spares an encoder that pads its batches.
    sentences = sorted(dict.fromkeys(tokens for column in columns for tokens in column), key=len)
    batches = [
        embed(sentences[start : start + EMBED_BATCH])
        for start in tqdm(range(0, len(sentences), EMBED_BATCH), "embedding", disable=hidden)
    ]
    if len(widths := {batch.shape[1] for batch in batches}) > 1:
        raise ValueError(f"the encoder's vectors must all be one size, not {sorted(widths)}")
    vectors = np.concatenate(batches)
    del batches
    row_of = {tokens: row for row, tokens in enumerate(sentences)}

    def examples(split: Split) -> Examples:
        first, *second = (vectors[[row_of[tokens] for tokens in c]] for c in split.columns)
        if second:
            first = np.hstack([np.abs(first - second[0]), first * second[0]])
        return Examples(first, split.labels)

    return {
        name: {key: examples(split) for key, split in splits.items()}
        for name, splits in tasks.items()
    }
