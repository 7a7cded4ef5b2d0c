import json
import os
import pickle
import stat
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from make_fixtures import DATA
from safetensors import safe_open
from safetensors.numpy import save_file

from w2rate.files import tensor_file
from w2rate.files.local import atomic_output, check_writable
from w2rate.files.tensor_file import read_file, string_tensors, write_file

STRINGS = ["", "new york", "a\nb", "\0", "日本語", "\ud800", "😀"]
TENSORS = {
    "aligned": np.arange(32, dtype=np.float32).reshape(2, 16),
    "strided": np.arange(12.0).reshape(3, 4)[:, :3],
    "odd": np.arange(3, dtype=np.int16),
    "flags": np.array([True, False, True]),
    "scalar": np.array(7, np.uint64),
    "empty": np.zeros((0, 3), np.float32),
} | string_tensors("words", STRINGS)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def path(tmp_path):
    write_file(tmp_path / "a.w2r", "toy", {"size": [1, 2.5, "é"]}, TENSORS)
    return tmp_path / "a.w2r"


def edit_header(path, edit):
    data = path.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    edit(header)
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data[end:])


@pytest.mark.parametrize("mmap", [None, "r", "c"])
def test_round_trip(path, mmap):
    stored = read_file(path, "toy", mmap)
    assert (stored.kind, stored.metadata) == ("toy", {"size": [1, 2.5, "é"]})
    assert stored.strings("words") == STRINGS
    assert stored.tensors["aligned"].ctypes.data % 64 == 0
    for name, tensor in TENSORS.items():
        np.testing.assert_array_equal(stored.tensors[name], tensor, strict=True)
        assert stored.tensors[name].flags.writeable == (mmap != "r")
    if mmap != "r":
        stored.tensors["aligned"][:] = 0
        assert read_file(path).tensors["aligned"].any()


def test_safetensors_reads_and_writes_the_same_format(path, tmp_path):
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
        tensors = {name: file.get_tensor(name) for name in [*TENSORS, "checksums"]}
    save_file(tensors, tmp_path / "b", metadata)
    for name, tensor in read_file(tmp_path / "b", "toy").tensors.items():
        np.testing.assert_array_equal(tensor, TENSORS[name], strict=True)


def test_saving_and_mapping_copy_no_big_array(tmp_path):
    big = np.zeros((4000, 2048), np.float32)[:, :2000]
    tracemalloc.start()
    write_file(tmp_path / "big", "toy", {}, {"big": big})
    read_file(tmp_path / "big", mmap="r")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < big.nbytes / 4


def test_tensors_are_checked(path):
    stored = read_file(path, only={"aligned"})
    assert stored.tensor("aligned", np.float32, (None, 16)).shape == (2, 16)
    for request in [
        ("aligned", np.float64, (2, 16)),
        ("aligned", np.float32, (3, None)),
        ("aligned", np.float32, (None,)),
        ("odd", np.int16, (3,)),
    ]:
        with pytest.raises(ValueError, match="damaged"):
            stored.tensor(*request)


@pytest.mark.parametrize("options", [{}, {"mmap": "r"}], ids=str)
def test_no_flipped_bit_changes_what_is_read(path, options):
    data, refused = path.read_bytes(), 0
    for bit in range(0, 8 * len(data), 11):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        try:
            stored = read_file(path, "toy", **options)
        except ValueError as error:
            refused += path.name in str(error)
            continue
        assert stored.metadata == {"size": [1, 2.5, "é"]}
        for name, tensor in TENSORS.items():
            np.testing.assert_array_equal(stored.tensors[name], tensor, strict=True)
    assert refused > 0.99 * 8 * len(data) / 11


def test_large_tensors_are_written_and_checked_in_blocks_on_threads(path, monkeypatch):
    monkeypatch.setattr(tensor_file, "_BLOCK_BYTES", 100)
    monkeypatch.setattr(tensor_file, "_threads", lambda _: 3)
    big = np.arange(7000, dtype=np.float32).reshape(-1, 7)
    write_file(path, "toy", {}, TENSORS | {"big": big})
    np.testing.assert_array_equal(read_file(path).tensors["big"], big)
    path.write_bytes(path.read_bytes().replace(big[900].tobytes(), big[901].tobytes()))
    with pytest.raises(ValueError, match="'big' does not fit its checksum"):
        read_file(path)
    assert read_file(path, only={"odd"}).tensors.keys() == {"odd"}
    monkeypatch.setattr(tensor_file, "_CHECKED_ON_MAPPING", big.nbytes - 1)
    mapped = read_file(path, mmap="r")
    assert mapped.tensors["big"][900, 0] == big[901, 0]
    for check in (mapped.check, mapped.check, lambda: read_file(path, mmap="r", verify=True)):
        with pytest.raises(ValueError, match="'big' does not fit its checksum"):
            check()


def test_verifying_a_file_without_checksums_says_so():
    with pytest.warns(UserWarning, match="no checksums"):
        read_file(DATA / "vectors-format-1.safetensors", verify=True)


def test_every_truncation_is_refused(path):
    data = path.read_bytes()
    for size in range(0, len(data), 7):
        path.write_bytes(data[:size])
        with pytest.raises(ValueError, match=r"truncated|empty|not a w2rate file"):
            read_file(path, mmap="r")


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"2 3\nthe 0.1 0.2 0.3\n", "load_word2vec_format"),
        (pickle.dumps({"vectors": []}), "gensim"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0\x64\0\0\0", "fastText"),
        (b"\x02\0\0\0\0\0\0\0{}", "another program"),
        (b"\xff\xff\xff\xff\0\0\0\0{}", "claims a header"),
    ],
)
def test_foreign_files_are_named(path, content, advice):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=advice):
        read_file(path)


@pytest.mark.parametrize(
    ("entry", "change", "message"),
    [
        ("__metadata__", {"format_version": str(tensor_file.FORMAT_VERSION + 1)}, "upgrade"),
        ("__metadata__", {"kind": "other"}, "'other', not 'toy'"),
        ("__metadata__", {"metadata": "[" * 100_000}, "damaged"),
        ("odd", {"shape": [2**50], "data_offsets": [0, 2**51]}, "damaged"),
        ("odd", {"dtype": []}, "damaged"),
        ("odd", {"shape": [-1, -3]}, "damaged"),
        ("empty", {"shape": [0, 2**70]}, "damaged"),
    ],
)
def test_bad_headers_are_refused(path, entry, change, message):
    edit_header(path, lambda header: header[entry].update(change))
    with pytest.raises(ValueError, match=message):
        read_file(path, "toy")


def test_writable_maps_are_refused(path):
    with pytest.raises(ValueError, match="mmap"):
        read_file(path, mmap="r+")


def test_a_failed_save_changes_nothing(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_file(path, "other", {}, {})
    assert read_file(path).kind == "toy"
    assert os.listdir(path.parent) == [path.name]


def test_a_killed_save_leaves_the_earlier_file(path):
    script = (
        "import os, sys; from w2rate.files.tensor_file import write_file\n"
        "os.fsync = lambda descriptor: os._exit(9)\n"
        "write_file(sys.argv[1], 'other', {}, {})"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert read_file(path).kind == "toy"


@posix_only
def test_a_mapped_file_can_be_saved_over(path):
    mapped = read_file(path, mmap="r").tensors
    write_file(path, "other", {}, {"aligned": mapped["aligned"]})
    np.testing.assert_array_equal(mapped["strided"], TENSORS["strided"])
    np.testing.assert_array_equal(read_file(path).tensors["aligned"], TENSORS["aligned"])


@posix_only
def test_permissions_and_links_are_as_after_a_plain_write(path, tmp_path):
    (tmp_path / "plain").write_bytes(b"")
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    path.chmod(0o600)
    (tmp_path / "link").symlink_to(path)
    write_file(tmp_path / "link", "other", {}, {})
    assert (read_file(path).kind, stat.S_IMODE(path.stat().st_mode)) == ("other", 0o600)


@posix_only
def test_a_pipe_is_written_not_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with atomic_output("~/pipe") as file:
        file.write(b"words")
    assert os.read(reader, 9) == b"words"
    os.close(reader)


@posix_only
def test_a_pipe_gets_the_bytes_that_a_file_does(tmp_path):
    tensors = {"a": np.arange(3, dtype=np.uint8), "b": np.arange(16, dtype=np.float32)}
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("pipe", "file"):
        write_file(tmp_path / name, "vectors", {}, tensors)
    assert os.read(reader, 4096) == (tmp_path / "file").read_bytes()
    os.close(reader)


def test_check_writable(tmp_path):
    check_writable(tmp_path / "new")
    assert not os.listdir(tmp_path)
    with pytest.raises(FileNotFoundError, match="folder"):
        check_writable(tmp_path / "missing" / "new")
    with pytest.raises(IsADirectoryError):
        check_writable(tmp_path)
    with pytest.raises(ValueError, match="local"):
        check_writable((tmp_path / "new").as_uri())
