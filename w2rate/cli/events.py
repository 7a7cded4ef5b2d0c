"""The commands for event logs: train, recommend, evaluate and draw."""

import argparse
from typing import Any

from ..evaluation.dated.split import split_by_date as evaluate_by_date
from ..events.model import Event2Rate
from ..events.settings import READING, TIES, EventSettings
from .common import options
from .common.files import STANDARD, check_output, column_name, load_model, output_path, source_of
from .common.pictures import write_picture
from .common.table_output import table_output
from .common.terminal import note, progress_log, to_json

_LOGS = "CSV, TSV, JSON Lines, Parquet or XES; folders of them; or -"
_NUMBERS = {
    "vector_size": (int, f"chains (default: {EventSettings.vector_size})"),
    "negative": (int, f"items drawn for each basket (default: {EventSettings.negative})"),
    "alpha": (float, f"the learning rate (default: {EventSettings.alpha})"),
    "epochs": (int, "passes over the log (default: chosen by trials)"),
    "dropout": (float, "the share of features dropped (default: chosen by trials)"),
    "seed": (int, f"(default: {EventSettings.seed})"),
    "workers": (int, "threads (default: every CPU)"),
}
_USERS_AT_ONCE = 1024


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        train_events,
        "w2rate train-events orders.csv --user customer --item sku --time date -o shop.w2r",
        "w2rate train-events orders.csv --update shop.w2r -o tomorrow.w2r",
    )
    _add_training(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="MODEL", required=True, help="the model")
    add("--update", metavar="MODEL", help="learn only what is new to this model")
    add("--checkpoint", metavar="FILE", help="save the run here as it goes")
    add("--resume", action="store_true", help="finish the run in --checkpoint")
    add("--mpi", action="store_true", help="share the work among the ranks of mpiexec")

    parser = options.add_command(
        commands, recommend, "w2rate recommend shop.w2r orders.csv -o top.csv"
    )
    options.add_model(parser)
    add = parser.add_argument
    add("logs", metavar="LOG", nargs="+", help=_LOGS)
    add("-o", "--output", metavar="FILE", default=STANDARD, help="a .csv, .tsv or .jsonl")
    add("-n", "--topn", metavar="N", type=options.count, default=10, help="items (default: 10)")
    add("--at", metavar="TIME", help="the moment asked about (default: not known)")
    add("--exclude-seen", action="store_true", help="leave out what each user has had")
    add_columns(parser)
    options.add_json(parser, "write JSON Lines")

    parser = options.add_command(commands, split_by_date, "w2rate split-by-date orders.csv")
    _add_training(parser)
    add = parser.add_argument
    add("--test-share", metavar="SHARE", type=float, default=0.1, help="of events (default: 0.1)")
    add("-n", "--topn", metavar="N", type=options.count, default=10, help="items (default: 10)")
    options.add_json(parser)

    parser = options.add_command(
        commands,
        plot_events,
        "w2rate plot-events tickets.w2r tickets.csv -o map.png",
        "w2rate plot-events tickets.w2r tickets.csv --case 4711 -o case.svg",
    )
    options.add_model(parser)
    add = parser.add_argument
    add("logs", metavar="LOG", nargs="+", help=_LOGS)
    add("-o", "--output", metavar="FILE", required=True, help="a .png, .svg or .pdf")
    add("--case", metavar="USER", help="draw this case, and not the map")
    add_columns(parser)


def add_columns(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "columns (default: user, item and time, or the model's)"
    ).add_argument
    for name in READING[:3]:
        add(f"--{name}", metavar="COLUMN", type=column_name)
    add("--day-first", action=argparse.BooleanOptionalAction, help="for dates such as 01/02/2024")
    add("--encoding", help="of the files, such as cp1252 (default: utf-8, or the model's)")


def _add_training(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", metavar="LOG", nargs="+", help=_LOGS)
    add("--items", metavar="FILE", help="a table that describes the items")
    add("--no-time", action="store_true", help="the log has no times: take the rows' order")
    add("--ties", choices=TIES, help="a user's events at one instant (default: basket)")
    add_columns(parser)
    for name, (kind, text) in _NUMBERS.items():
        add(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=text)
    options.add_quiet(parser)


def load_events(args: argparse.Namespace, job: str, path: str | None = None) -> Event2Rate:
    """The model, set to read the columns that the flags name."""
    model = load_model(path or args.model)
    if not isinstance(model, Event2Rate):
        raise ValueError(
            f"{job} needs a model of events, not a {type(model).__name__}: make one with "
            "w2rate train-events"
        )
    for name, value in _given(args, READING).items():
        setattr(model, name, value)
    return model


def train_events(args: argparse.Namespace) -> None:
    """Train an Event2Rate on a log of users, items and times, or update one."""
    check_output(args.output, *args.logs, args.items, binary=True)
    if args.resume and not args.checkpoint:
        raise ValueError("--resume needs the --checkpoint that the run saved")
    if args.update and (args.checkpoint or args.mpi):
        raise ValueError("an update is short, and takes neither --checkpoint nor --mpi")
    saved, log = args.update or (args.resume and args.checkpoint), source_of(*args.logs)
    if saved:
        fixed = [name for name in _given(args, ["ties", *_NUMBERS]) if name != "workers"]
        if fixed := fixed + ["no_time"] * args.no_time:
            raise ValueError(f"the saved model keeps its own {fixed[0]}: leave that flag out")
        model = load_events(args, "--update" if args.update else "--resume", saved)
        model.workers = args.workers
    else:
        model = Event2Rate(**_settings(args))
    model.progress = False if args.quiet else None
    with progress_log(args.quiet):
        if args.update:
            model.update(log, items=args.items)
        else:
            run = {"checkpoint": args.checkpoint, "resume": args.resume, "mpi": args.mpi}
            model.train(log, items=args.items, **run)
    with output_path(args.output) as path:
        model.save(path)
    if not args.quiet:
        note(f"wrote {args.output}: {model!r}")


def recommend(args: argparse.Namespace) -> None:
    """Write the likeliest next items of every user of a log: user, rank, item, probability."""
    check_output(args.output, args.model, *args.logs)
    tracker = load_events(args, "recommend").track(source_of(*args.logs))
    asked = {"topn": args.topn, "at": args.at, "exclude_seen": args.exclude_seen}
    if not (users := tracker.users):
        raise ValueError("the log has no rows, so there is nobody to recommend to")
    with table_output(args.output, ["user", "rank", "item", "probability"], args.json) as write:
        for start in range(0, len(users), _USERS_AT_ONCE):
            some = users[start : start + _USERS_AT_ONCE]
            write(
                (user, rank, item, float(f"{chance:.4g}"))
                for user, guesses in zip(some, tracker.predict_next(some, **asked), strict=True)
                for rank, (item, chance) in enumerate(guesses, 1)
            )


def split_by_date(args: argparse.Namespace) -> None:
    """Train on a log's earlier events and test on its latest, beside the plain methods."""
    given = _settings(args) | {"items": args.items, "progress": False if args.quiet else None}
    with progress_log(args.quiet):
        found = evaluate_by_date(
            source_of(*args.logs), test_share=args.test_share, topn=args.topn, **given
        )
    shown = {name: _plain(it) for name, it in vars(found).items() if name != "model"}
    print(to_json(shown) if args.json else found)


def plot_events(args: argparse.Namespace) -> None:
    """Draw a log's process map, or one case's timeline. It needs matplotlib."""
    from .. import plots  # needs matplotlib

    def draw() -> Any:
        model, log = load_events(args, "plot-events"), source_of(*args.logs)
        if args.case is None:
            return plots.plot_process(model, log)
        return plots.plot_case(model, log, args.case)

    write_picture(args.output, draw, args.model, *args.logs)


def _given(args: argparse.Namespace, names: Any) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    if args.no_time and args.time is not None:
        raise ValueError("give --time or --no-time, not both")
    given = _given(args, ["ties", *READING, *_NUMBERS])
    return given | ({"time": None} if args.no_time else {})


def _plain(value: Any) -> Any:
    """With named tuples as dicts, so that JSON names their fields."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    return {name: _plain(it) for name, it in value.items()} if isinstance(value, dict) else value
