"""The commands that write vectors for other programs: `embed` and `export`."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np

from ..documents.model import Doc2Rate
from ..elmo import ELMo
from ..files.compression import compression_of, extension_of
from ..vectors.formats import row_format
from ..word2rate import Word2Rate
from .common import options
from .common.files import (
    STANDARD,
    VECTOR_FILES,
    add_reading,
    check_output,
    lines_of,
    load_model,
    load_vectors,
    output_path,
    output_stream,
)

FORMATS = ("word2vec", "binary", "glove", "projector", "w2rate")
_PLAIN_ENDINGS = ("", ".txt", ".vec", ".vectors", ".emb")
_FORMAT_OF = dict.fromkeys((*_PLAIN_ENDINGS, ".w2v"), "word2vec")
_FORMAT_OF |= {".bin": "binary", ".w2r": "w2rate"}
_ROWS_OF = dict.fromkeys((*_PLAIN_ENDINGS, ".tsv"), "tabs")
_ROWS_OF |= {".csv": "commas", ".jsonl": "json", ".ndjson": "json", ".npy": "array"}


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        embed,
        "w2rate embed news.w2r sentences.txt -o sentences.npy",
        'echo "the dog bit the man" | w2rate embed news.w2r --json',
    )
    options.add_model(parser)
    add = parser.add_argument
    add("text", metavar="FILE", nargs="*", default=[STANDARD], help="a text a line (default: -)")
    add(
        "-o",
        "--output",
        metavar="FILE",
        default=STANDARD,
        help=".npy, .tsv, .csv or .jsonl (default: -)",
    )
    options.add_pooling(parser)
    add_reading(parser)
    options.add_json(parser, "write each vector as a line of JSON")

    parser = options.add_command(
        commands,
        export,
        "w2rate export news.w2r -o news.vec.gz",
        "w2rate export news.w2r -o logs --format projector",
        "w2rate export glove.6B.100d.txt -o glove.w2r",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help=VECTOR_FILES)
    add("-o", "--output", metavar="PATH", default=STANDARD, help="(default: -)")
    add(
        "--format",
        choices=FORMATS,
        help="(default: word2vec for .txt and .vec, binary for .bin, w2rate for .w2r)",
    )
    add("--replace-spaces", metavar="TEXT", help="for white space in words (phrases get _)")


def embed(args: argparse.Namespace) -> None:
    """Write a vector for each line of a text.

    Row n belongs to line n: a line that is blank or has no known word gets a row too. The
    output's name chooses the format: a float32 array for .npy, which holds all rows in memory,
    commas for .csv, JSON for .jsonl, and tabs for .tsv, .txt, .vec or no ending. It is compressed
    if the name goes on with .gz, .bz2, .xz or .zst.
    """
    if args.json and extension_of(args.output) == ".npy":
        raise ValueError("--json writes text, so its output cannot be a .npy file")
    form = "json" if args.json else _named_format(args.output, _ROWS_OF, "--json")
    check_output(args.output, args.model, *args.text)
    rows_for = _embedder(args)
    no_rows = rows_for([])
    texts = lines_of(args.text, args.encoding, args.errors, args.column)
    batches = map(rows_for, texts)
    line = row_format(no_rows, b"," if form == "commas" else b"\t")
    if form == "json":
        line = b"[" + row_format(no_rows, b", ").rstrip() + b"]\n"
    with output_stream(args.output) as output:
        if form == "array":
            _write_npy(output, np.concatenate([no_rows, *batches]))
            return
        for rows in batches:
            output.writelines(line % tuple(row.tolist()) for row in rows)
            output.flush()  # the writer of a pipe may be waiting for this answer


def _named_format(output: str, formats: dict[str, str], flag: str) -> str:
    """Any other ending would promise a format that the file does not have."""
    if (ending := extension_of(output)) not in formats:
        raise ValueError(
            f"{ending} is no format that this command writes: end the name with one of "
            f"{', '.join(filter(None, formats))}, or choose the format with {flag}"
        )
    return formats[ending]


def _embedder(args: argparse.Namespace) -> Callable[[list[Any]], np.ndarray]:
    model = load_model(args.model)
    if isinstance(model, Word2Rate):
        return lambda lines: model.embed(lines, args.pooling)
    kind = type(model).__name__
    if not isinstance(model, Doc2Rate | ELMo):
        needed = "a Word2Rate model, a Doc2Rate or an ELMo"
        raise ValueError(f"embed needs {needed}: {args.model} is a {kind}")
    if args.pooling:
        raise ValueError(f"{args.model} has only the one pooling of {kind}: leave --pooling out")
    return model.embed


def export(args: argparse.Namespace) -> None:
    """Write word vectors for other programs, or convert theirs.

    word2vec is text with a header, binary is word2vec's .bin, and glove is text with no header.
    projector is a folder for TensorBoard, and w2rate is a smaller file for KeyedVectors.load. The
    first three are compressed if the name goes on with .gz, .bz2, .xz or .zst.
    """
    form = args.format or _named_format(args.output, _FORMAT_OF, "--format")
    if form == "w2rate" and (packing := compression_of(args.output)):
        raise ValueError(f"a w2rate file is never compressed: leave {packing} out of its name")
    if form != "projector":
        check_output(args.output, args.model, binary=form in ("binary", "w2rate"))
    elif args.output == STANDARD:
        raise ValueError("the projector reads a folder: name one with -o")
    vectors = load_vectors(args.model)
    with output_path(args.output) as path:
        if form == "projector":
            vectors.save_projector(path)
        elif form == "w2rate":
            vectors.save(path)
        else:
            vectors.save_word2vec_format(
                path,
                binary=form == "binary",
                write_header=form != "glove",
                replace_spaces=args.replace_spaces,
            )


def _write_npy(output: Any, array: np.ndarray) -> None:
    """np.save would write to the descriptor, and so past a compressor."""
    np.lib.format.write_array_header_1_0(output, np.lib.format.header_data_from_array_1_0(array))
    output.write(array.ravel().data)
