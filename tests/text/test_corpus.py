import bz2
import errno
import gzip
import http.server
import io
import itertools
import lzma
import re
import signal
import sqlite3
import sys
import threading
import tracemalloc
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2rate import Word2Rate
from w2rate.text import blocks, sources
from w2rate.text._passes import marked_text
from w2rate.text.blocks import MAX_TOKEN_BYTES
from w2rate.text.corpus import END, read_corpus, without_bursts
from w2rate.text.sources import check_source, is_one_pass
from w2rate.text.tokenizers import TOKENIZERS, tokenize

TEXT = "the café is open\nthe end\n"
CLEAN = [["the", "café", "is", "open"], ["the", "end"]]
SPACES = [c for c in map(chr, range(sys.maxunicode + 1)) if c.isspace()]

fuzz = settings(derandomize=True, database=None, deadline=None, max_examples=150)
awkward = st.sampled_from(
    [*"ab AB\n\r.,'3-İΣȺ語😀\u0301\u200d\u200b\ufeff\x01ÿ", "\r\n", "elevenbytes", *SPACES]
)
any_text = st.lists(awkward | st.characters(codec="utf-8"), max_size=40).map("".join)
file_text = any_text.map(lambda text: text.replace("\0", ""))
tokenizers = st.sampled_from([*TOKENIZERS, "text-1"])


def read(source, **options):
    """The sentences that the source reads as, after checking the corpus against itself."""
    corpus = read_corpus(source, **options)
    ids = corpus.ids.tolist()
    runs = itertools.groupby(ids, lambda i: i == END)
    sentences = [[corpus.words[i] for i in run] for is_end, run in runs if not is_end]
    counts = Counter(itertools.chain(*sentences))
    assert list(zip(corpus.words, corpus.counts.tolist(), strict=True)) == list(counts.items())
    assert corpus.sentence_count == len(sentences) == ids.count(END)
    assert corpus.token_count == counts.total()
    assert ids[-1:] in ([], [END])
    return sentences


def lines_of(text, tokenizer="whitespace"):
    lines = re.split("[\r\n]", text.removeprefix("\ufeff"))
    return [tokens for line in lines if (tokens := tokenize(line, tokenizer))]


def saved(folder, data, name="corpus.txt"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


@contextmanager
def block_size(size):
    with (
        mock.patch.object(blocks, "BLOCK_SIZE", size),
        mock.patch("w2rate.text.rows.BLOCK_SIZE", size),
    ):
        yield


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


# Rows


@fuzz
@given(
    st.lists(any_text | st.lists(any_text, max_size=3), max_size=4),
    tokenizers,
    st.integers(1, 60),
    st.integers(1, 3),
)
def test_fuzz_rows(rows, tokenizer, size, workers):
    expected = [tokenize(row, tokenizer) if isinstance(row, str) else row for row in rows]
    with block_size(size):
        assert read(iter(rows), tokenizer=tokenizer, workers=workers) == list(
            filter(None, expected)
        )


@pytest.mark.parametrize("kind", [list, tuple, iter, np.array, partial(np.array, dtype=object)])
def test_containers(kind):
    assert read(map(kind, CLEAN)) == CLEAN
    assert read(kind(TEXT.splitlines())) == CLEAN


def test_pandas():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"text": TEXT.splitlines(), "tokens": CLEAN}, index=[7, 3])
    assert read(table.text) == read(table.tokens) == read(map(pandas.Series, CLEAN)) == CLEAN
    with pytest.raises(TypeError, match="column"):
        check_source(table)
    with pytest.raises(TypeError, match=r"row 1 .*missing"):
        read(pandas.Series(["a", None], dtype="string"))


def test_a_source_tied_to_its_thread():
    database = sqlite3.connect(":memory:")
    rows = (text for (text,) in database.execute("values ('a b'), ('c')"))
    assert read(rows, workers=2) == [["a", "b"], ["c"]]
    database.close()


@pytest.mark.parametrize(
    ("row", "error", "message"),
    [
        (None, TypeError, "missing"),
        (float("nan"), TypeError, "missing"),
        (b"a b", TypeError, "Decode"),
        ({"text": "a"}, TypeError, "field"),
        ({"a"}, TypeError, "order"),
        (Path("a.txt"), TypeError, "folder"),
        (["a", None], TypeError, "missing"),
        ([b"a"], TypeError, "Decode"),
        ([["a"]], TypeError, "Flatten"),
        (["a\ud800"], ValueError, "surrogate"),
        ("a \udc80", ValueError, "surrogate"),
    ],
)
def test_bad_rows_give_their_number_and_the_cure(row, error, message):
    with pytest.raises(error, match=f"row 2 .*{message}"):
        read(["a", [], row])


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("error", [KeyboardInterrupt, TypeError, OSError])
def test_errors_in_the_source_reach_the_caller(error, workers):
    def rows():
        yield from ["a b c"] * 50
        raise error("mine")

    before = threading.active_count()
    with block_size(8), pytest.raises(error, match=r"^mine$"):
        read(rows(), workers=workers)
    assert threading.active_count() == before


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX signals")
def test_ctrl_c_breaks_an_endless_row():
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            read_corpus([itertools.repeat("a", 10**8)])
    finally:
        signal.signal(signal.SIGVTALRM, previous)


def test_ids_are_read_only_and_the_same_for_any_workers():
    numbers = np.random.default_rng(0).zipf(1.2, (3000, 10))
    rows = [" ".join(map(str, row)) for row in numbers]
    with block_size(1000):
        assert read(rows, workers=8) == read(rows) == [row.split() for row in rows]
    ids = read_corpus(rows).ids
    assert (ids.dtype, ids.flags.writeable) == (np.int32, False)


# Files


@fuzz
@given(
    file_text,
    tokenizers,
    st.sampled_from(["utf-8", "utf-16", "utf-16-be", "gb18030"]),
    st.integers(1, 30),
    st.integers(1, 3),
)
def test_fuzz_files(text, tokenizer, encoding, size, workers):
    options = {"tokenizer": tokenizer, "workers": workers}
    expected = lines_of(text, tokenizer)
    with block_size(size):
        assert read(io.BytesIO(text.encode(encoding)), encoding=encoding, **options) == expected
        assert read(io.StringIO(text, newline=""), **options) == expected


@fuzz
@given(st.lists(awkward.map(str.encode) | st.binary(max_size=3)).map(b"".join), st.integers(1, 30))
def test_fuzz_bytes(data, size):
    text = data.decode(errors="surrogateescape")
    faults = [found.start() for found in re.finditer("[\0\udc80-\udcff]", text)]
    with block_size(size):
        if not faults:
            assert read(io.BytesIO(data)) == lines_of(text)
            return
        lines = "|".join(str(len(re.split("\r\n?|\n", text[:at]))) for at in faults)
        with pytest.raises(ValueError, match=f"line ({lines}) .*encoding="):
            read(io.BytesIO(data))


@fuzz
@given(
    st.lists(st.just(b" ") | awkward.map(str.encode) | st.binary(max_size=2), min_size=9),
    st.sampled_from(["strict", "replace", "ignore"]),
    st.integers(1, 9),
    st.integers(1, 3),
)
def test_fuzz_a_file_read_in_parts_against_its_stream(scratch, pieces, errors, size, workers):
    data = b"a" + b"".join(pieces)

    def outcome(source):
        try:
            return read(source, errors=errors, workers=workers)
        except ValueError as error:
            return re.search(r"line \d+", str(error))[0]

    with block_size(size):
        assert outcome(saved(scratch, data)) == outcome(io.BytesIO(data))


def test_the_compiled_check_of_utf8_agrees_with_python():
    edges = bytes.fromhex("41 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ef f0 f1 f4 f5 ff")
    for start in itertools.product(edges, repeat=3):
        for data in (bytes(start), b"x" * 15 + bytes(start) + b"\x80" + b"x" * 16):
            is_text = data.decode(errors="ignore").encode() == data
            assert marked_text(data) == (data if is_text else None)


def test_a_file_is_read_by_every_worker_with_exact_counts(tmp_path):
    numbers = np.random.default_rng(0).zipf(2, (25_000, 10))
    rows = [list(map(str, row)) for row in numbers.tolist()]
    path = saved(tmp_path, "\n".join(map(" ".join, rows)).encode())
    meeting, threads, calls = threading.Barrier(8, timeout=30), set(), itertools.count()

    def marked(text):
        if next(calls) >= 4 and threading.get_ident() not in threads:  # the first wave is short
            threads.add(threading.get_ident())
            meeting.wait()
        return marked_text(text)

    with block_size(1000):
        assert read(path) == rows and (numbers == 1).sum() > 2 * 2**16
        with mock.patch.object(blocks, "marked_text", marked):
            assert read(path, workers=8) == rows
    assert len(threads) == 8 and threading.get_ident() not in threads


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\n" + TEXT.replace("\n", "\n \n\n"),
        TEXT.replace(" ", "\t"),
        TEXT.replace(" ", "\xa0"),
        TEXT.rstrip(),
    ],
)
def test_files_as_people_save_them(text, tmp_path):
    path = saved(tmp_path, text.encode())
    assert read(path) == read(str(path)) == CLEAN
    with open(path, encoding="utf-8") as file:
        assert read(file) == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-32", "utf-8-sig"])
def test_other_encodings(encoding, tmp_path):
    path = saved(tmp_path, TEXT.encode(encoding))
    assert read(path, encoding=encoding) == CLEAN
    if encoding != "utf-8-sig":
        with pytest.raises(ValueError, match=r"corpus\.txt, line 1 .*encoding="):
            read(path)


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        ("a\nb".encode("utf-16-le"), "utf-8", "line 1 holds a NUL.*utf-16-le"),
        ("a\nb".encode("utf-16-le"), "utf-16", "line 1 is not utf-16"),
        ("\ufeffa\nb\n".encode("utf-16-be") + b"\xdc\0\0a", "utf-16", "line 3 is not utf-16"),
        (b"a\r\n\x81", "cp1252", "line 2 is not cp1252"),
    ],
)
def test_wrong_encodings(data, encoding, message):
    for size in (3, 100):
        with block_size(size), pytest.raises(ValueError, match=message):
            read(io.BytesIO(data), encoding=encoding)


def test_a_file_opened_with_the_wrong_encoding(tmp_path):
    path = saved(tmp_path, b"a\ncaf\xe9 b")
    for errors, message in [("strict", "is not utf-8"), ("surrogateescape", "line 2")]:
        with (
            open(path, encoding="utf-8", errors=errors) as file,
            pytest.raises(ValueError, match=rf"corpus\.txt.*{message}.*encoding="),
        ):
            read(file)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(suffix, module, tmp_path):
    data = module.compress(TEXT.encode())
    assert read(saved(tmp_path, data, f"whole.{suffix}")) == CLEAN
    for damaged in (data[:-9], TEXT.encode()):
        with pytest.raises(OSError, match=f"bad.{suffix}.*damaged"):
            read(saved(tmp_path, damaged, f"bad.{suffix}"))


def test_a_url(tmp_path, monkeypatch):
    pytest.importorskip("requests")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    saved(tmp_path, gzip.compress(TEXT.encode()), "corpus.txt.gz")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            assert read(f"http://127.0.0.1:{server.server_port}/corpus.txt.gz") == CLEAN
        finally:
            server.shutdown()


def test_folders(tmp_path):
    with pytest.raises(FileNotFoundError, match="no files"):
        read(tmp_path)
    saved(tmp_path, "\ufeffthree".encode(), "c #1?.txt")
    saved(tmp_path, gzip.compress(b"two"), "b/inner.gz")
    saved(tmp_path, b"one", "a.txt")
    saved(tmp_path, b"", "empty.txt")
    saved(tmp_path, b"\0", ".DS_Store")
    saved(tmp_path, b"\0", ".git/index")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert read(tmp_path) == [["one"], ["two"], ["three"]]


# Limits


@pytest.mark.parametrize("space", [" ", "\u3000"])
def test_one_enormous_line_is_read_whole_in_little_memory(space):
    stream = io.BytesIO(f"some{space}words{space}".encode() * 1_000_000)
    tracemalloc.start()
    with block_size(1 << 15):
        corpus = read_corpus(stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (corpus.sentence_count, corpus.counts.tolist()) == (1, [1_000_000, 1_000_000])
    assert peak < 2_000_000


@pytest.mark.parametrize(
    ("source", "place"),
    [
        (lambda token: io.BytesIO(f"a\nb {token} c".encode()), "line 2"),
        (lambda token: ["a", f"b {token} c"], "row 1"),
        (lambda token: ["a", ["b", token, "c"]], "row 1"),
    ],
)
def test_token_limit(source, place):
    longest = "é" * (MAX_TOKEN_BYTES // 2)
    assert read(source(longest)) == [["a"], ["b", longest, "c"]]
    with pytest.raises(ValueError, match=f"{place} has a token of more than 1,048,576 bytes"):
        read(source(longest + "x"))


def test_a_huge_token_is_refused_without_reading_it_all():
    stream = io.BytesIO(b"x" * 10 * MAX_TOKEN_BYTES)
    with pytest.raises(ValueError, match="token"):
        read(stream)
    assert stream.tell() < 2 * MAX_TOKEN_BYTES


def test_a_full_disk_names_tmpdir(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.pwrite", full)
    with pytest.raises(OSError, match=r"No space.*TMPDIR"):
        read(CLEAN)


# Bursts


def test_runs_are_merged_only_in_bursty_text(monkeypatch):
    monkeypatch.setattr("w2rate.text.corpus._IDS_AT_ONCE", 50)
    rows = [[f"{n % 7}", f"w{n % 11}", f"{n % 7}"] for n in range(99)]
    plain, each = read_corpus([*rows, ["so", "so"]]), lambda value: [value]
    assert without_bursts(plain, each) is plain
    merged = without_bursts(read_corpus(np.repeat(rows, 3, axis=1)), each)
    assert merged.ids.tolist() == read_corpus(rows).ids.tolist()
    assert merged.counts.tolist() == read_corpus(rows).counts.tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"mode": "cbow", "hs": 1}, {"mode": "cmow"}], ids=str)
def test_the_window_modes_learn_from_bursty_text(settings):
    draw = np.random.default_rng(0)
    rows = [np.repeat(n % 5 + 5 * draw.integers(8, size=12), 15) for n in range(300)]
    wv = Word2Rate(rows, sample=0, vector_size=16, workers=1, **settings).train().wv
    assert np.mean([a % 5 == b % 5 for a in wv for b, _ in wv.most_similar(a, topn=3)]) > 0.9


# Shares


@fuzz
@given(file_text, st.integers(2, 5), st.integers(1, 30), st.sampled_from([3, 1000]))
def test_fuzz_shards_of_a_file(scratch, text, size, block, long_line):
    path = saved(scratch, text.encode())
    with (
        block_size(block),
        mock.patch.object(sources, "LONG_LINE", long_line),
        mock.patch.object(blocks, "LONG_LINE", long_line),
    ):
        ranges = [s for rank in range(size) for s in read(path, shard=(rank, size))]
        dealt = [s for rank in range(size) for s in read(io.StringIO(text), shard=(rank, size))]
    expected = lines_of(text)
    if long_line == 1000:
        assert (ranges, sorted(dealt)) == (expected, sorted(expected))
    assert list(itertools.chain(*ranges)) == list(itertools.chain(*expected))
    assert Counter(itertools.chain(*dealt)) == Counter(itertools.chain(*expected))


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16"])
def test_shards_of_a_folder_are_even_and_complete(encoding, tmp_path):
    expected = []
    for number, suffix in enumerate(["txt"] * 5 + ["gz"] * 4):
        text = "".join(f"é{number} {line}\n" for line in range(100, 190))
        data = text.encode(encoding)
        saved(tmp_path, gzip.compress(data) if suffix == "gz" else data, f"{number}.{suffix}")
        expected += lines_of(text)
    shards = [read(tmp_path, encoding=encoding, shard=(rank, 3)) for rank in range(3)]
    assert sorted(itertools.chain(*shards)) == expected
    assert all(abs(len(shard) - 270) <= 2 for shard in shards)


def test_shards_of_rows_and_of_one_enormous_line(tmp_path):
    assert [read(CLEAN, shard=(rank, 3)) for rank in range(3)] == [CLEAN[:1], CLEAN[1:], []]
    line = "word " * 1_000_000
    for source in (saved(tmp_path, line.encode()), [line]):
        tokens = [read_corpus(source, shard=(rank, 2)).token_count for rank in range(2)]
        assert sum(tokens) == 1_000_000
        assert min(tokens) > 400_000


def test_a_shard_reports_the_line_of_the_whole_file(tmp_path):
    path = saved(tmp_path, b"a b\r\n" * 99 + b"\xff")
    assert len(read(path, shard=(0, 2))) == 50
    with pytest.raises(ValueError, match="line 100 "):
        read(path, shard=(1, 2))


# Arguments


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("missing.txt", FileNotFoundError, r"'missing.txt'\.$"),
        ("the cat sat\n" * 1000, FileNotFoundError, "list of sentences"),
        (None, TypeError, "NoneType"),
        (b"text", TypeError, "bytes"),
        ({"a": 1}, TypeError, "dict"),
    ],
    ids=["path", "text", "none", "bytes", "dict"],
)
def test_check_source(source, error, message):
    with pytest.raises(error, match=message):
        check_source(source)


def test_one_pass_sources(tmp_path):
    path = saved(tmp_path, b"a")
    with open(path) as file:
        assert all(map(is_one_pass, [file, iter(CLEAN), map(str, CLEAN)]))
    assert not any(map(is_one_pass, [path, tmp_path, CLEAN, np.array(["a"])]))
    with pytest.raises(ValueError, match="closed"):
        check_source(file)


@pytest.mark.parametrize(
    "option", [{"tokenizer": "nltk"}, {"encoding": "hex"}, {"workers": 0}, {"shard": (2, 2)}]
)
def test_bad_options(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        read(CLEAN, **option)
