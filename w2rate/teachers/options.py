"""The flags of every command that takes a teacher."""

import argparse
from typing import Any

from .teacher import MAX_TEXTS, Teacher


def add_teacher_options(parser: Any) -> None:
    """`parser` is an ArgumentParser, or a group of its arguments."""
    parser.add_argument(
        "--teacher",
        metavar="NAME",
        help="learn from FILE.py:FUNCTION, MODULE:FUNCTION or a sentence-transformers model",
    )
    parser.add_argument(
        "--teacher-texts",
        metavar="N",
        type=int,
        help=f"the most texts that it is asked about (default: {MAX_TEXTS})",
    )
    parser.add_argument(
        "--teacher-cache",
        metavar="FILE",
        help="keeps its answers, for a run that fails or is repeated (default: OUTPUT.teacher)",
    )


def teacher_of(args: argparse.Namespace, output: str) -> Teacher | None:
    """`output` is the file that the model will be saved in."""
    if args.teacher is None:
        if (args.teacher_texts, args.teacher_cache) != (None, None):
            raise ValueError("--teacher-texts and --teacher-cache need --teacher")
        return None
    most = MAX_TEXTS if args.teacher_texts is None else args.teacher_texts
    return Teacher(args.teacher, max_texts=most, cache=args.teacher_cache or f"{output}.teacher")
