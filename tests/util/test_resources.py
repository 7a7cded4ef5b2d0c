import numpy as np
import pytest

from w2rate.util.resources import HUGE_PAGE, aligned_zeros, available_memory


@pytest.mark.parametrize(
    ("shape", "alignment"), [((3, 5), 64), ((1,), 64), ((700, 1000), HUGE_PAGE)]
)
def test_aligned_zeros(shape, alignment):
    array = aligned_zeros(shape)
    assert (array.shape, array.dtype, array.ctypes.data % alignment) == (shape, np.float32, 0)
    assert array.flags.writeable and array.flags.c_contiguous and not array.any()


def test_empty_and_impossible_shapes():
    assert aligned_zeros((0, 4), np.int64).shape == (0, 4)
    assert aligned_zeros(7).shape == (7,)
    with pytest.raises(ValueError, match="shape"):
        aligned_zeros((-1, 4))
    with pytest.raises(MemoryError):
        aligned_zeros((2**40, 2**18))


MEMINFO = {"proc/meminfo": "MemTotal: 99 kB\nMemAvailable: 50 kB\nHugePages_Total: 0\n"}
VERSION_2 = {
    "proc/self/cgroup": "0::/pod/job\n",
    "sys/fs/cgroup/pod/job/memory.max": "max\n",
    "sys/fs/cgroup/pod/memory.max": "9000\n",
    "sys/fs/cgroup/pod/memory.current": "8000\n",
    "sys/fs/cgroup/pod/memory.stat": (
        "anon 7000\nactive_file 300\ninactive_file 600\nslab_reclaimable 100\n"
    ),
}
VERSION_1 = {
    "proc/self/cgroup": "5:cpu:/\n4:memory:/not/mounted\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "9000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "5000\n",
    "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 5\n",
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [({}, None), (MEMINFO, 51200), (MEMINFO | VERSION_2, 2000), (MEMINFO | VERSION_1, 4005)],
)
def test_available_memory_is_the_tightest_limit(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_memory(tmp_path) == expected
