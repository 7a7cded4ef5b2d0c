"""Every reader takes every kind of source."""

import bz2
import gzip
import http.server
import io
import lzma
import os
import tarfile
import tempfile
import threading
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import output_of

from w2rate import KeyedVectors
from w2rate.classifier.labels import read_labelled
from w2rate.files import streams
from w2rate.files.inputs import DamagedFileError, open_stream
from w2rate.files.names import is_source, local_files
from w2rate.text.corpus import read_corpus
from w2rate.text.sources import is_one_pass

load = KeyedVectors.load_word2vec_format
ONE = np.float32(1).tobytes()
# How each reader's file of some words is written, and how it gives them back.
READERS = {
    "corpus": (lambda words: b"\n".join(words), lambda s: read_corpus(s).words),
    "labelled": (
        lambda words: b"".join(b"__label__x %s\n" % word for word in words),
        lambda source: [text.strip() for text in read_labelled(source)[0]],
    ),
    "text": (
        lambda words: b"%d 1\n" % len(words) + b"".join(word + b" 1\n" for word in words),
        lambda source: list(load(source)),
    ),
    "binary": (
        lambda words: b"%d 1\n" % len(words) + b"".join(word + b" " + ONE for word in words),
        lambda source: list(load(source, binary=True)),
    ),
}
WORDS = ["one", "café", "three"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=READERS)
def reader(request):
    write, read = READERS[request.param]
    return lambda words=WORDS: write([word.encode() for word in words]), read


def saved(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return name


def archive(name, members):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as packed:
            for member, data in members.items():
                packed.writestr(member, data)
        return name
    with tarfile.open(
        name, "w:" + {"tar": "", "tgz": "gz"}.get(name[-3:], name.split(".")[-1])
    ) as t:
        for member, data in members.items():
            entry = tarfile.TarInfo(f"./{member}")
            entry.size = len(data)
            t.addfile(entry, io.BytesIO(data))
    return name


def test_several_files(reader):
    content, read = reader
    first, second = saved("out/a.txt", content(WORDS[:1])), "out/b/c.txt.gz"
    saved(second, gzip.compress(content(WORDS[1:])))
    for name in ("out/_SUCCESS", "out/_committed_12", "out/.a.txt.crc"):
        saved(name, b"\0\xff")
    for source in ("out", "out/*", Path("out/**"), "out/**/*.txt*", [Path(first), Path(second)]):
        assert read(source) == WORDS
        assert local_files(source) == [first, second]
    with open(first, "rb") as file:
        assert read((Path("out/b"), file)) == [*WORDS[1:], WORDS[0]]
    with pytest.raises(FileNotFoundError, match=r"out/\*\.csv"):
        read("out/*.csv")


def test_a_name_that_exists_is_no_pattern(reader):
    content, read = reader
    saved("a1.txt", content(["other"]))
    assert read(saved("a[1].txt", content())) == WORDS


def test_open_files_are_read_and_left_open(reader):
    content, read = reader
    with (
        tempfile.NamedTemporaryFile() as wrapped,
        gzip.open(saved("a.gz", gzip.compress(content()))) as unpacking,
        open(saved("a", content()), "rb", buffering=0) as raw,
    ):
        wrapped.write(content())
        wrapped.seek(0)
        for file in (io.BytesIO(content()), wrapped, unpacking, raw):
            assert read(file) == WORDS
            assert not file.closed


def test_a_file_that_is_open_as_text():
    assert list(load(io.StringIO("1 1\ncafé 1\n"), encoding="latin-1")) == ["café"]
    with pytest.raises(ValueError, match="'rb'"):
        load(io.StringIO("1 1\n"), binary=True)


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tgz", "a.tar.bz2", "a.tar.xz"])
def test_archives(reader, name):
    content, read = reader
    extras = {"README.md": b"x", "meta.json": b"{}", "__MACOSX/._data": b"\0"}
    assert read(archive(name, extras | {"in/data.gz": gzip.compress(content())})) == WORDS
    archive(name, {"small": content(["other"]), "in/large": content()})
    with pytest.raises(ValueError, match=f"archive.*2 files.*'in/large'.*'{name}/small'"):
        read(name)
    assert read(f"{name}/in/large") == WORDS
    assert local_files(f"{name}/in/large") == [name]
    with pytest.raises(ValueError, match="no single 'absent'"):
        read(f"{name}/absent")
    with pytest.raises(ValueError, match="cut short"):
        read(saved(name, Path(archive(name, {"a": content()})).read_bytes()[:60]))


def test_the_format_picks_the_member_of_a_model():
    members = {"model.bin": READERS["binary"][0]([b"b"]), "model.txt": READERS["text"][0]([b"t"])}
    name = archive("m.zip", members)
    assert (list(load(name)), list(load(name, binary=True))) == (["t"], ["b"])


def test_a_url(reader, tmp_path, monkeypatch):
    pytest.importorskip("requests")
    content, read = reader
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    names = [saved("a.xz", lzma.compress(content())), archive("a.zip", {"a": content()})]
    names.append(archive("a.tgz", {"a": content()}))
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            for name in names:
                assert read(f"http://127.0.0.1:{server.server_port}/{name}?key=1") == WORDS
            with pytest.raises(OSError, match=r"^404"):
                read(f"http://127.0.0.1:{server.server_port}/absent")
        finally:
            server.shutdown()


@pytest.mark.parametrize("name", ["a.txt", "a.gz", "a.zip"])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_download_that_breaks_off_is_damage(reader, monkeypatch, name, chunked):
    pytest.importorskip("requests")
    content, read = reader
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    data = content([f"word{number}" for number in range(5000)])
    packed = {
        "a.gz": gzip.compress(data),
        "a.zip": Path(archive("a.zip", {"a": data})).read_bytes(),
    }
    data = packed.get(name, data)

    class Cut(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.send_response(200)
            framing = ("Transfer-Encoding", "chunked") if chunked else ("Content-Length", len(data))
            self.send_header(*framing)
            self.end_headers()
            half = data[: len(data) // 2]
            self.wfile.write(b"%x\r\n%s\r\n" % (len(half), half) if chunked else half)
            self.close_connection = True

    with http.server.HTTPServer(("127.0.0.1", 0), Cut) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            with pytest.raises(DamagedFileError, match=f"{name} cannot .* download broke off"):
                read(f"http://127.0.0.1:{server.server_port}/{name}")
        finally:
            server.shutdown()


def test_zstd_with_the_longest_window_or_a_skippable_frame():
    zstd = pytest.importorskip("backports.zstd")
    frame = bytearray(zstd.compress(b"one\n"))
    # As `zstd --long=31` writes for a pipe: no size, and a window of 2 ** (10 + 21) bytes.
    assert frame[4] == 0x20
    frame[4:6] = 0, 21 << 3
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(frame)
    skippable = bytes.fromhex("502a4d18 04000000") + b"note"
    assert read_corpus(saved("a.zst", skippable + frame + skippable)).words == ["one"]


def test_a_python_without_lzma_and_bz2_reads_all_else():
    names = [saved("a.gz", gzip.compress(b"one")), saved("a.xz", lzma.compress(b"one"))]
    code = """
import sys
for name in ("lzma", "bz2"):
    sys.modules.pop(name, None)
    sys.modules[f"_{name}"] = None
from w2rate.text.corpus import read_corpus
print(read_corpus(sys.argv[1]).words)
try:
    read_corpus(sys.argv[2])
except ImportError as error:
    print(error)
"""
    said = output_of(code, *map(os.path.abspath, names))
    assert said.startswith("['one']\nthis Python was built without the module for .xz files")


def test_packed_bytes_under_a_plain_name_are_named(reader):
    content, read = reader
    for data, cure in [
        (bz2.compress(content()), r"\.bz2"),
        (Path(archive("a.zip", {"a": content()})).read_bytes(), "zip archive"),
        (Path(archive("a.tar", {"a": content()})).read_bytes(), "tar archive"),
    ]:
        with pytest.raises(ValueError, match=cure):
            read(saved("plain", data))


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zst"])
def test_every_compressed_stream_is_read_or_refused(ending):
    module = {"gz": gzip, "bz2": bz2, "xz": lzma}.get(ending)
    module = module or pytest.importorskip("backports.zstd")
    name, first, second = f"a.{ending}", module.compress(b"one\n"), module.compress(b"two\n" * 9)
    padding = bytes(0 if ending == "zst" else 1 << 17)
    assert read_corpus(saved(name, first + padding + second + padding)).counts.tolist() == [1, 9]
    for damaged in (b"?" + second[1:], second[:4] + b"?" * 30, second[:-5]):
        with pytest.raises(OSError, match=f"{name} cannot be read to its end"):
            read_corpus(saved(name, first + damaged))


def test_errors_reach_the_decoder():
    data = b"__label__a caf\xe9 x"
    assert read_corpus(io.BytesIO(data), errors="replace").words[1] == "caf\ufffd"
    assert read_labelled(io.BytesIO(data), errors="ignore")[0] == [" caf x"]
    halves = [
        read_corpus(saved("a", b"a\xff\nb\xff"), errors="ignore", shard=(r, 2)) for r in (0, 1)
    ]
    assert [word for half in halves for word in half.words] == ["a", "b"]
    with pytest.raises(ValueError, match="surrogate"):
        read_corpus(io.BytesIO(data), errors="surrogateescape")
    for wrong in ("skip", "xmlcharrefreplace", None):
        with pytest.raises(ValueError, match="errors="):
            read_corpus(["a"], errors=wrong)


def test_what_is_a_source():
    assert all(map(is_source, ["a", Path("a"), [Path("a")], io.BytesIO()]))
    assert not any(map(is_source, [[], ["a.txt"], [["a"]], np.array(["a"]), None]))
    assert local_files(["a.txt"]) == local_files(None) == local_files("absent*") == []
    assert not is_one_pass([Path(saved("a", b""))])
    assert is_one_pass([Path("a"), io.BytesIO()]) and is_one_pass([Path(os.devnull)])


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("aé\r\n\f\x85", max_size=12), st.integers(1, 9))
def test_only_lf_ends_a_line_where_there_is_any(text, piece):
    ending = "\n" if "\n" in text else "\r"
    expected = text.removesuffix(ending).split(ending) if text else []
    with pytest.MonkeyPatch.context() as patch, open_stream(io.BytesIO(text.encode())) as stream:
        patch.setattr(streams, "_PIECE", piece)
        lines = [line for batch in streams.line_batches(stream, "utf-8") for line in batch]
    assert lines == [line.removesuffix("\r") for line in expected]


def test_a_file_of_returns_may_be_longer_than_a_line():
    line = "__label__a " + "b" * 999
    count = streams.MAX_LINE_LENGTH // 900
    assert len(read_labelled(io.StringIO(f"{line}\r" * count, newline=""))[0]) == count


@pytest.mark.parametrize("binary", [False, True])
def test_white_space_in_a_word_is_part_of_it(binary):
    words = ["\fThe", "The", "\t", "\r", "\rThe", "a\rb", "\x1c"]
    words += [] if binary else [" milk", "milk", "milk ", " ", ""]
    data = READERS["binary" if binary else "text"][0]([word.encode() for word in words])
    counts = "".join(f"{word} {n}\n" for n, word in enumerate(words))
    wv = load(io.BytesIO(data), saved("counts", counts.encode()), binary)
    assert [(word, wv.get_vecattr(word, "count")) for word in wv] == [*zip(words, range(99))]  # noqa: B905


def test_a_tab_ends_a_name():
    wv = load(io.StringIO("Web 1.0\t0.5 0.25\nGadget 2.0\t0.75 -0.5\n"), no_header=True)
    assert (list(wv), wv["Gadget 2.0"].tolist()) == (["Web 1.0", "Gadget 2.0"], [0.75, -0.5])


def test_shards_of_vectors():
    saved("v/1", b"2 1\na 1\nb 2\n")
    saved("v/2", b"3 1\na 3\nc 4\nd 5\n")
    assert (list(load("v")), load("v").vectors.ravel().tolist()) == ([*"abcd"], [1, 2, 4, 5])
    saved("v/3", b"1 2\ne 1 2\n")
    assert list(load("v", limit=4)) == [*"abc"]
    with pytest.raises(ValueError, match="v/3 has vectors of 2 numbers"):
        load("v")


@pytest.mark.parametrize(
    ("line", "labels", "words"),
    [
        ("__label__New\xa0York big city", ("New\xa0York",), "big city"),
        ("__label__a one\rtwo", ("a",), "one two"),
        ("__label__tea, __label__cake scones", ("tea", "cake"), "scones"),
        ("__label__, pause", (",",), "pause"),
        ('"__label__a dry, ""old"""', ("a",), 'dry, "old"'),
        ('"dry, old __label__a"', ("a",), "dry, old"),
    ],
)
def test_labelled_lines(line, labels, words):
    texts, answers = read_labelled(io.BytesIO(f"{line}\n".encode() * 2))
    assert answers == [labels] * 2 and [text.split() for text in texts] == [words.split()] * 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("__label__天气，明天", "not one label"),
        ("__label__a\xa0b", "plain space"),
        ("__label__a b\r__label__c", "CR"),
    ],
)
def test_lines_that_run_on(line, message):
    with pytest.raises(ValueError, match=f"line 2.*{message}"):
        read_labelled(io.BytesIO(f"__label__a b\n{line}\n".encode()))


def test_a_zip_whose_index_points_before_its_start():
    data = bytearray(Path(archive("a.zip", {"a": b"one"})).read_bytes())
    data[-4] = 1  # a high byte of the index's offset
    with pytest.raises(ValueError, match=r"a\.zip cannot be read"):
        read_corpus(saved("a.zip", data))
