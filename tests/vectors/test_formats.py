import gzip
import os
import pickle

import numpy as np
import pytest

from w2rate.files import streams
from w2rate.vectors import formats
from w2rate.vectors.keyed import KeyedVectors

load = KeyedVectors.load_word2vec_format

WORDS = ["the", "café", "1990", "no\u00a0break", "日本語", "\x85", "nan"]
VECTORS = np.random.default_rng(0).standard_normal((7, 3), np.float32)
TEXT = "3 2\nthe 0.5 -1\ncafé 2.5e-1 3\n1990 4 5.0\n"
FORMS = [{}, {"binary": True}, {"no_header": True}]


def binary(words, ending=b"", header=None):
    rows = [word + b" " + VECTORS[i].tobytes() + ending for i, word in enumerate(words)]
    return (header or b"%d 3\n" % len(words)) + b"".join(rows)


def save(wv, path, form, **options):
    header = "no_header" not in form
    wv.save_word2vec_format(path, binary="binary" in form, write_header=header, **options)


@pytest.fixture
def wv():
    return KeyedVectors._from_arrays(WORDS, VECTORS, np.arange(70, 0, -10))


@pytest.fixture
def read(tmp_path):
    def read(content, name="vectors", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("name", ["v", "v.gz", "v.bz2", "v.xz"])
@pytest.mark.parametrize("form", FORMS)
def test_round_trip_through_gensim(wv, tmp_path, form, name):
    gensim = pytest.importorskip("gensim").models.KeyedVectors
    path, vocabulary = str(tmp_path / name), str(tmp_path / "counts")
    save(wv, path, form)
    theirs = gensim.load_word2vec_format(path, **form)
    assert load(path, **form).get_vecattr("café", "count") == theirs.get_vecattr("café", "count")
    theirs.set_vecattr("the", "count", 99)
    save(theirs, path, form, fvocab=vocabulary)
    back = load(path, vocabulary, **form)
    assert (back.index_to_key, back.get_vecattr("the", "count")) == (WORDS, 99)
    np.testing.assert_array_equal(back.vectors, VECTORS, strict=True)
    assert load(path, limit=2, **form).index_to_key == WORDS[:2]


def test_export_options_write_gensims_bytes(wv, tmp_path):
    pytest.importorskip("gensim")
    wv.set_vecattr("1990", "count", 500)
    for name, source in {"ours": wv, "theirs": wv.to_gensim()}.items():
        paths = str(tmp_path / name), str(tmp_path / f"{name}.counts")
        source.save_word2vec_format(*paths, True, total_vec=14)
        source.save_word2vec_format(*paths, True, write_header=False, prefix="x_", append=True)
    for suffix in "", ".counts":
        ours, theirs = (tmp_path / (name + suffix) for name in ("ours", "theirs"))
        assert ours.read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_text_keeps_every_digit(tmp_path, dtype):
    vectors = np.random.default_rng(0).standard_normal((7, 40)).astype(dtype)
    KeyedVectors._from_arrays(WORDS, vectors).save_word2vec_format(tmp_path / "v")
    np.testing.assert_array_equal(
        load(tmp_path / "v", datatype=dtype).vectors, vectors, strict=True
    )


@pytest.mark.parametrize("no_header", [False, True])
@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda text: "\ufeff" + text, "utf8"),
        (lambda text: text.replace("\n", "\r\n"), "utf8"),
        (lambda text: text.replace("\n", "\r"), "utf8"),
        (lambda text: "\n" + text.replace("\n", " \n \n"), "utf8"),
        (lambda text: text.replace(" ", "\t"), "utf8"),
        (lambda text: text.replace(" ", "  ").replace("\n", "\n  "), "utf8"),
        (str.rstrip, "utf8"),
        (str, "latin-1"),
        (str, "utf-16"),
    ],
)
def test_files_as_people_save_them(read, change, encoding, no_header):
    text = change(TEXT[4:] if no_header else TEXT)
    wv = read(text.encode(encoding), encoding=encoding, no_header=no_header)
    assert wv.index_to_key == ["the", "café", "1990"]
    assert wv.vectors.tolist() == [[0.5, -1], [0.25, 3], [4, 5]]


def test_text_words_may_hold_spaces_or_nothing(read):
    words = [". . .", "at name@domain.com", "Windows 7", "to infinity", "Web 2.0 era", ""]
    wv = read("".join(f"{word} 0.5 1.5\n" for word in words), no_header=True)
    assert (wv.index_to_key, wv.vector_size) == (words, 2)


def test_the_first_of_repeated_words_is_kept(read, caplog):
    wv = read("3 1\na 1\na 2\nb 3\n")
    assert (wv.index_to_key, wv.vectors.tolist()) == (["a", "b"], [[1], [3]])
    assert "1 repeated" in caplog.text


@pytest.mark.parametrize("ending", [b"", b"\n", b"\r\n"])
@pytest.mark.parametrize("chunk", [1, 5, 1000])
def test_binary_variants(read, monkeypatch, ending, chunk):
    monkeypatch.setattr(formats, "_CHUNK_BYTES", chunk)
    words = [word.encode() for word in WORDS[:6]] + ["cut é".encode()[4:-1]]
    wv = read(binary(words, ending), binary=True, unicode_errors="replace")
    assert wv.index_to_key == [*WORDS[:6], "\ufffd"]
    np.testing.assert_array_equal(wv.vectors, VECTORS)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        (TEXT[4:], {}, "no_header=True"),
        (TEXT, {"no_header": True}, "leave out no_header"),
        (TEXT, {"binary": True}, "leave out binary"),
        (TEXT, {"binary": True, "no_header": True}, "without its header"),
        (binary([b"a", b"b"]), {}, "binary=True"),
        (TEXT.encode("latin-1"), {}, "line 3.*encoding="),
        (TEXT.encode("utf-16-le"), {}, "line 1.*encoding="),
        (TEXT.replace("3 2", "4 2"), {}, "truncated.*limit=3"),
        (TEXT.replace("3 2", "2 2"), {}, "more than the 2"),
        (TEXT.replace("3 2", "3 1"), {}, "line 2"),
        (TEXT.replace("3 2", "3 3"), {}, "line 2"),
        (TEXT.replace("4 5.0", "0.1 4 5.0"), {}, "line 4"),
        (TEXT[4:] + "b 0.5 -0.1c 0.3 0.4", {"no_header": True}, "line 4"),
        (TEXT.replace("0.5", "0,5"), {}, "line 2.*0,5"),
        (TEXT.replace("0.5", "nan"), {}, "'the' holds NaN"),
        (TEXT.replace("0.5", "1e99"), {}, "too large for float32"),
        ("99999999999 3\n", {}, "limits"),
        ("1 999999999\n", {"binary": True}, "limits"),
        ("1 1\n" + "a" * streams.MAX_LINE_LENGTH, {}, "line 2: longer"),
        (b"1 1\n" + b"a" * 2**21, {"binary": True}, "word 1 is over"),
        (binary([b"a", b"b"])[:-1], {"binary": True}, "word 2.*truncated"),
        (binary([b"a", b"new york", b"c"]), {"binary": True}, "holds a space"),
        (binary([b"a", b"b", b"c"], header=b"3 2\n"), {"binary": True}, "size is wrong"),
        (binary([b"caf\xc3"]), {"binary": True}, "unicode_errors="),
        (pickle.dumps([]), {"binary": True}, "gensim"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", {"binary": True}, "fastText"),
        (gzip.compress(TEXT.encode(), mtime=0), {}, r"\.gz"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-12], {"name": "v.gz"}, "to its end"),
        (TEXT, {"name": "v.bz2"}, "to its end"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_files_are_explained(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_our_own_file_points_to_load(wv, tmp_path):
    wv.save(tmp_path / "v")
    with pytest.raises(ValueError, match=r"use KeyedVectors\.load$"):
        load(tmp_path / "v", binary=True)


def test_a_file_too_big_for_memory_needs_a_limit(read, monkeypatch):
    monkeypatch.setattr(formats, "available_memory", lambda: 16)
    with pytest.raises(ValueError, match="limit="):
        read(TEXT)
    assert len(read(TEXT, limit=2)) == 2


@pytest.mark.parametrize("form", FORMS)
def test_export_refuses_or_replaces_spaces(tmp_path, form):
    wv = KeyedVectors._from_arrays(["new york", "a\nb", ""], VECTORS[:3])
    with pytest.raises(ValueError, match="replace_spaces"):
        save(wv, tmp_path / "v", form)
    assert not os.listdir(tmp_path)
    save(wv, tmp_path / "v", form, replace_spaces="_")
    wv.add_vector("new_york", VECTORS[4])
    with pytest.raises(ValueError, match="both"):
        save(wv, tmp_path / "v", form, replace_spaces="_")
    assert load(tmp_path / "v", **form).index_to_key == ["new_york", "a_b", "_"]


def test_the_home_folder_is_expanded(wv, tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    wv.save("~/native")
    wv.save_word2vec_format("~/text")
    wv.save_projector("~/projector")
    assert list(KeyedVectors.load("~/native")) == list(load("~/text")) == WORDS
    assert sorted(os.listdir(tmp_path)) == ["native", "projector", "text"]


@pytest.mark.parametrize("save", [KeyedVectors.save, KeyedVectors.save_projector])
def test_a_url_is_not_taken_for_a_local_name(wv, tmp_path, monkeypatch, save):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="not a local path"):
        save(wv, (tmp_path / "out").as_uri())
    assert not os.listdir(tmp_path)


def test_a_failed_export_leaves_the_earlier_file(wv, tmp_path):
    (tmp_path / "v").write_text(TEXT, "utf-8")
    with pytest.raises(FileNotFoundError):
        wv.save_word2vec_format(tmp_path / "v", tmp_path / "missing" / "counts", append=True)
    assert (os.listdir(tmp_path), (tmp_path / "v").read_text("utf-8")) == (["v"], TEXT)


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("fvocab", ["v", "./v", "link"])
def test_vectors_and_counts_cannot_share_a_file(wv, tmp_path, monkeypatch, fvocab, append):
    monkeypatch.chdir(tmp_path)
    os.symlink("v", "link")
    with pytest.raises(ValueError, match="would destroy"):
        wv.save_word2vec_format(tmp_path / "v", fvocab, append=append)
    assert os.listdir() == ["link"]


@pytest.mark.parametrize("binary", [False, True])
def test_a_misspelt_encoding_is_named(wv, tmp_path, binary):
    wv.save_word2vec_format(tmp_path / "v", binary=binary)
    with pytest.raises(ValueError, match="'utf-9' is not a text encoding"):
        load(tmp_path / "v", binary=binary, encoding="utf-9")


@pytest.mark.parametrize("binary", [False, True])
def test_binary_in_the_place_of_fvocab_is_explained(wv, tmp_path, binary):
    wv.save_word2vec_format(tmp_path / "v")
    for call in load, wv.save_word2vec_format:
        with pytest.raises(TypeError, match=f"write binary={binary}"):
            call(tmp_path / "v", binary)


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize(("name", "opened"), [("v", open), ("v.gz", gzip.open)])
def test_appended_text_starts_on_a_new_line(tmp_path, name, opened, ending):
    with opened(tmp_path / name, "wt") as file:
        file.write("a 0.5 1" + ending)
    (tmp_path / "counts").write_text("a 7" + ending)
    more = KeyedVectors._from_arrays(["5th"], np.ones((1, 2), "f"), np.array([3]))
    more.save_word2vec_format(tmp_path / name, tmp_path / "counts", write_header=False, append=True)
    with opened(tmp_path / name, "rt") as file:
        assert file.read() == "a 0.5 1\n5th 1 1\n"
    assert (tmp_path / "counts").read_text() == "a 7\n5th 3\n"


def test_binary_export_refuses_what_float32_cannot_hold(tmp_path):
    wv = KeyedVectors._from_arrays(["a"], np.array([[1, -1e100]]))
    with pytest.raises(ValueError, match="float32"):
        wv.save_word2vec_format(tmp_path / "v", binary=True)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_a_phrase_is_exported_with_underscores_but_never_over_another_word(tmp_path, form):
    save(KeyedVectors._from_arrays(["new york city", "cat"], VECTORS[:2]), tmp_path / "v", form)
    assert load(tmp_path / "v", **form).index_to_key == ["new_york_city", "cat"]
    for other, cure in [("new_york", "both"), (" cat", "stray"), ("a\tb c", "stray")]:
        with pytest.raises(ValueError, match=cure):
            save(KeyedVectors._from_arrays(["new york", other], VECTORS[:2]), tmp_path / "v", form)
