"""`w2rate train`."""

import argparse
import itertools
import os
import tempfile
from contextlib import suppress
from dataclasses import asdict, replace
from types import SimpleNamespace
from typing import Any, get_args

from ..documents.model import Doc2Rate
from ..elmo import ELMo
from ..errors import LaunchWarning, NotTrainedError, warn
from ..files.local import require_room
from ..files.tensor_file import read_file
from ..glove.model import GloVe
from ..teachers.options import add_teacher_options, teacher_of
from ..text.sources import check_source
from ..training.communicator import Team
from ..training.mpi import join, launched_processes
from ..word2rate import Word2Rate
from ..words.compositions import BAGS, CHAINS
from ..words.settings import DEFAULT_MODE
from .common import options
from .common.files import STANDARD, VECTOR_FILES, check_output, column_name, output_path, source_of
from .common.terminal import exit_code, note, progress_log, to_json

SETTING_HELP = {
    "mode": f"{', '.join([*BAGS, *CHAINS])}, a hybrid (default: {DEFAULT_MODE}), or forward",
    "vector_size": "numbers in a word vector",
    "window": "context words on each side",
    "shrink_windows": "draw each window's width at random, up to --window",
    "min_count": "drop words rarer than this (default: 5, or 1 in the forward mode)",
    "max_final_vocab": "keep at most this many words",
    "max_vocab_size": "count at most this many different tokens at a time, to bound memory",
    "sample": "subsample words more frequent than this; 0 keeps all",
    "sg": "skip-gram: predict from one context word at a time",
    "hs": "hierarchical softmax instead of negative sampling",
    "negative": "negative samples for each target",
    "ns_exponent": "draw negatives by count to this power",
    "alpha": "the first learning rate",
    "min_alpha": "the last learning rate",
    "epochs": "passes over the corpus",
    "workers": "threads (default: every CPU); with 1, a run repeats exactly",
    "seed": "of the random numbers",
    "split": "score the left and right contexts apart",
    "asymmetric": "put the target anywhere in its window",
    "epsilon": "the size of the initial rates, and the unit of Q",
    "chain_size": "states in a hybrid's chain",
    "chain_window": "context words on each side for a hybrid's chain",
    "chain_alpha": "the first learning rate of a hybrid's chain",
    "form_share": "how far the forms of a word are drawn together; 0 keeps them apart",
    "dropout": "the forward mode's share of features dropped in training (default: from the data)",
    "count_weight": "the forward mode's share for counted transitions (default: from the data)",
    "freeze": "keep the --pretrained vectors as they are",
    "min_n": "shortest character n-gram; turns subwords on",
    "max_n": "longest character n-gram; turns subwords on",
    "bucket": "rows in the n-gram table",
    "tokenizer": "whitespace; text, which lower-cases and splits off punctuation; or commas",
    "phrases": "learn terms of two to four words, such as 'new york', as words of their own",
    "encoding": "of the corpus (default: utf-8)",
    "errors": "what the decoder does with bad bytes: strict (default), replace or ignore",
    "column": "the column of a CSV, TSV, JSON Lines or Parquet file that holds the text",
    "x_max": "the co-occurrence count that gets full weight",
    "power": "the exponent of the weighting",
    "memory_gb": "memory for counting pairs; the rest goes to disk",
    "stems": "treat the forms of a word as one (default: on)",
    "mute_function_words": "give little weight to words that seldom end a phrase (default: on)",
    "hidden_size": "cells in each LSTM",
    "layers": "LSTMs in each direction",
    "filters": "of the character CNN",
    "per_file": "each file is one document, and not each line (default: for several files)",
}
_WORD2RATE = Word2Rate.setting_types()
_OTHER_MODELS: dict[str, Any] = {"--glove": GloVe, "--documents": Doc2Rate, "--elmo": ELMo}
_SETTINGS = [*_WORD2RATE, *(n for kind in _OTHER_MODELS.values() for n in kind.setting_types())]


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        train,
        "w2rate train news.txt -o news.w2r",
        "w2rate train news.txt -o news.w2r --phrases",
        "zcat *.gz | w2rate train - -o news.w2r --mode fos --vector-size 300",
        "w2rate train tickets.txt -o tickets.w2r --pretrained cc.en.300.bin.gz",
        "w2rate train news.txt -o news.w2r --checkpoint run.w2r --resume",
        "mpiexec -n 4 w2rate train news.txt -o news.w2r --mpi",
    )
    parser.usage = "%(prog)s CORPUS... -o MODEL [options]"
    add = parser.add_argument
    add("corpus", metavar="CORPUS", nargs="+", help="a file, archive, folder, glob or URL, or -")
    add("-o", "--output", metavar="MODEL", required=True, help="where to save the model")
    choose = parser.add_mutually_exclusive_group().add_argument
    for flag, kind in _OTHER_MODELS.items():
        text = f"train {kind.__name__} instead of Word2Rate"
        choose(flag, action="store_true", help=text)
    add("--pretrained", metavar="FILE", help=f"word vectors to start from: {VECTOR_FILES}")
    add("--held-out", metavar="FILE", help="text whose loss is recorded after each epoch")
    add("--checkpoint", metavar="FILE", help="save here after each epoch, and on Ctrl-C or SIGTERM")
    add("--checkpoint-seconds", metavar="N", type=float, help="and this often (default: 600)")
    add("--resume", action="store_true", help="finish the run that --checkpoint holds")
    add("--mpi", action="store_true", default=None, help="train on all the ranks of mpiexec")
    options.add_json(parser, "print a summary of the run as JSON")
    options.add_quiet(parser)
    helps = SETTING_HELP | {"tokenizer": f"{SETTING_HELP['tokenizer']} (default: from the corpus)"}
    shared = parser.add_argument_group("settings (each model and mode has its own defaults)")
    add_settings(shared, _WORD2RATE, helps)
    for flag, kind in _OTHER_MODELS.items():
        own = {name: it for name, it in kind.setting_types().items() if name not in _WORD2RATE}
        add_settings(group := parser.add_argument_group(f"settings for {flag} only"), own)
        if kind is Doc2Rate:
            add_teacher_options(group)


def add_settings(group: Any, types: dict[str, Any], helps: dict[str, str] = SETTING_HELP) -> None:
    """A flag for each setting. One that is not given is None, and left to the model."""
    for name, annotation in types.items():
        kind, text = (get_args(annotation) or [annotation])[0], helps.get(name)
        if kind is bool:
            group.add_argument(_flag(name), action=argparse.BooleanOptionalAction, help=text)
        else:
            metavar = {int: "N", float: "X"}.get(kind, "NAME")
            kind = column_name if name.endswith("column") else kind
            group.add_argument(_flag(name), type=kind, metavar=metavar, help=text)


def train(args: argparse.Namespace) -> int:
    """Train a model on text with one sentence, sequence or document a line.

    Ctrl-C or SIGTERM saves what has been learned to the checkpoint, or else to MODEL.partial,
    which is a usable model and a checkpoint. With --mpi, Ctrl-C ends the job without saving.
    MODEL itself is replaced only by a finished run. Room for it is checked before training; if it
    still cannot be written, the model goes to a temporary folder, which the error names.

    --resume needs the same corpus, and keeps the run's settings apart from --workers, --encoding,
    --errors and --column. Without it, an existing checkpoint is refused.

    --mpi and --held-out are for Word2Rate alone. --pretrained fits neither --glove nor --elmo.
    """
    team = join(args.mpi)
    try:
        return _train(args, team)
    except BaseException as error:
        team.fail(error)
        raise


def _train(args: argparse.Namespace, team: Team) -> int:
    if args.resume and args.checkpoint not in (None, STANDARD) and not _other_model(args):
        saved = read_file(args.checkpoint, only=()).kind
        vars(args).update({flag[2:]: saved == it._KIND for flag, it in _OTHER_MODELS.items()})
    _check_arguments(args)
    if team.leads:
        _check_outputs(args)
    if not args.mpi and (copies := launched_processes()) > 1:
        warn(
            f"{copies} copies of this command were started, and each trains alone: add --mpi to "
            "train one model, or give each copy its own output",
            LaunchWarning,
        )
    model = _model(args)
    if team.leads and args.output != STANDARD:
        model.callbacks = [SimpleNamespace(on_train_begin=lambda _: _check_room(model, args))]
    run = {
        "held_out": args.held_out and source_of(args.held_out),
        "checkpoint": args.checkpoint,
        "checkpoint_seconds": args.checkpoint_seconds,
        "resume": args.resume or None,
        "mpi": args.mpi,
    }
    try:
        with progress_log(args.quiet):
            model.train(source_of(*args.corpus), **{k: v for k, v in run.items() if v is not None})
        if not team.leads:
            return 0
        _save(model, args.output)
    except KeyboardInterrupt as interruption:
        if team.leads:
            _save_unfinished(model, args)
        return exit_code(interruption)
    if args.json:
        history = [asdict(epoch) for epoch in model.history]
        facts = {"model": args.output, "words": len(model.wv), "tokenizer": model.tokenizer}
        print(to_json(facts | {"history": history}))
    elif not args.quiet:
        note(f"saved {model!r} to {args.output}")
    return 0


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _other_model(args: argparse.Namespace) -> str:
    """The flag that chose a model, or nothing for Word2Rate."""
    return next((flag for flag in _OTHER_MODELS if getattr(args, flag[2:])), "")


def _check_arguments(args: argparse.Namespace) -> None:
    other = _other_model(args)
    own = _OTHER_MODELS.get(other, Word2Rate).setting_types()
    for name in [*_SETTINGS, *(["held_out", "mpi"] if other else [])]:
        if name not in own and getattr(args, name) is not None:
            if other:
                raise ValueError(f"{_flag(name)} does not fit {other}")
            needed = next(f for f, kind in _OTHER_MODELS.items() if name in kind.setting_types())
            raise ValueError(f"{_flag(name)} needs {needed}")
    if args.pretrained is not None and "freeze" not in own:
        raise ValueError(f"--pretrained does not fit {other}")
    if args.teacher is not None and not args.documents:
        raise ValueError("--teacher needs --documents")
    if args.checkpoint is None and (args.resume or args.checkpoint_seconds is not None):
        raise ValueError("--resume and --checkpoint-seconds need --checkpoint FILE")
    if args.json and args.output == STANDARD:
        raise ValueError("--json and the model cannot share standard output: give -o a file")
    if STANDARD in args.corpus and args.held_out == STANDARD:
        raise ValueError("standard input cannot be both the corpus and --held-out")
    if args.mpi and STANDARD in (*args.corpus, args.held_out):
        raise ValueError("MPI ranks cannot share standard input: name a file that all can read")
    if args.held_out not in (None, STANDARD):
        check_source(args.held_out)


def _check_outputs(args: argparse.Namespace) -> None:
    check_output(args.output, *args.corpus, args.held_out, args.pretrained, binary=True)
    if args.checkpoint == STANDARD:
        raise ValueError("--checkpoint must be a file, not -")
    if args.checkpoint is not None:
        check_output(args.checkpoint, *args.corpus, args.held_out, args.pretrained, args.output)
        if os.path.exists(os.path.expanduser(args.checkpoint)) and not args.resume:
            raise ValueError(f"{args.checkpoint} exists: add --resume to go on, or remove it")


def _model(args: argparse.Namespace) -> Any:
    given = {n: getattr(args, n) for n in _SETTINGS if getattr(args, n) is not None}
    progress = False if args.quiet else None
    kind = _OTHER_MODELS.get(_other_model(args), Word2Rate)
    teacher = teacher_of(args, "model.w2r" if args.output == STANDARD else args.output)
    if not args.resume:
        start = {"pretrained": args.pretrained, "teacher": teacher}
        return kind(**given, **{k: v for k, v in start.items() if v is not None}, progress=progress)
    model = kind.load(args.checkpoint)
    if args.pretrained is not None and not model._state.start:  # else it holds them itself
        raise ValueError(f"{args.checkpoint} began without --pretrained, and cannot take it now")
    model.progress = progress
    asked = replace(model.settings, **given)
    for name, value in given.items():
        if name in ("workers", "encoding", "errors", "column"):
            setattr(model, name, value)
        elif getattr(asked, name) != getattr(model, name):
            raise ValueError(
                f"{args.checkpoint} began with {_flag(name)} {getattr(model, name)}, and a "
                f"resumed run cannot change that to {value}"
            )
    return model


def _check_room(model: Any, args: argparse.Namespace) -> None:
    new_checkpoint = None if args.resume else args.checkpoint
    require_room(args.output, model._state.file_bytes(), also=new_checkpoint)


def _save(model: Any, output: str) -> None:
    """If the disk has filled meanwhile, keep the run's work among the temporary files."""
    try:
        with output_path(output) as path:
            model.save(path)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            with suppress(OSError):
                model.save(spare := os.path.join(tempfile.mkdtemp(prefix="w2rate-"), "model.w2r"))
                note(f"the model could not be saved to {output}, so it is in {spare}")
        raise


def _save_unfinished(model: Any, args: argparse.Namespace) -> None:
    try:
        model.wv.vectors  # noqa: B018
    except NotTrainedError:
        note("interrupted before anything was learned; nothing was saved")
        return
    stem = os.path.expanduser(args.output) if args.output != STANDARD else "model.w2r"
    names = (f"{stem}.partial{number or ''}" for number in itertools.count())
    path = args.checkpoint or next(name for name in names if not os.path.lexists(name))
    model.save(path)
    advice = f". To finish, run again with --checkpoint {path} --resume"
    note(f"interrupted; saved the unfinished model to {path}{advice}")
