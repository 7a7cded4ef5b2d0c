"""Score one model with SentEval itself and with w2rate.evaluation, and compare the two.

Needs a checkout of facebookresearch/SentEval, PyTorch (which it imports), and the files that
probing_data.py writes. Its relatedness tasks need CUDA, so they are left out.
"""

import argparse
import importlib
import sys
import warnings
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from w2rate import Word2Rate
from w2rate.evaluation import evaluate, senteval_hooks
from w2rate.evaluation.tasks import TASKS, task_names

TOLERANCE = 0.5


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("senteval", type=Path, help="the SentEval checkout")
    options.add_argument("model", type=Path, help="a saved Word2Rate model")
    options.add_argument("data", type=Path, help="the folder that holds downstream/ and probing/")
    options.add_argument("--tasks", nargs="+", default=["all"])
    options.add_argument("--quick", action="store_true", help="5 folds, not 10")
    arguments = options.parse_args()
    if not (arguments.senteval / "senteval" / "engine.py").is_file():
        options.error(f"{arguments.senteval} is not a SentEval checkout")
    sys.path.insert(0, str(arguments.senteval))
    senteval = importlib.import_module("senteval")

    model = Word2Rate.load(arguments.model)
    names = [name for name in task_names(arguments.tasks) if TASKS[name].scheme != "relatedness"]
    ours = evaluate(model, arguments.data, names, quick=arguments.quick)
    prepare, batcher = senteval_hooks(model)
    settings = {
        "task_path": str(arguments.data),
        "usepytorch": False,
        "kfold": 5 if arguments.quick else 10,
    }
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        theirs = senteval.engine.SE(settings, batcher, prepare).eval(names)

    gaps = {name: round(ours[name].score - theirs[name]["acc"], 2) for name in names}
    print_table(
        ["Task", "SentEval", "w2rate", "Gap", "SentEval dev", "w2rate dev"],
        (
            [n, theirs[n]["acc"], ours[n].score, gaps[n], theirs[n]["devacc"], ours[n].dev]
            for n in names
        ),
    )
    if apart := [name for name, gap in gaps.items() if abs(gap) > TOLERANCE]:
        sys.exit(f"more than {TOLERANCE} points apart: {', '.join(apart)}")


if __name__ == "__main__":
    main()
