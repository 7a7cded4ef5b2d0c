"""Each kernel's share of one core's peak arithmetic rate. x86-64 Linux only; use an idle machine.

Only the arithmetic that the maths needs is counted, so padding, sigmoids and sampling are waste.
"""

import itertools
import subprocess
from pathlib import Path

from benchmarks.common import corpus_path, parser, print_table
from w2rate import Word2Rate
from w2rate.kernels import _kernels

FLAGS = {
    "portable": ["-DBYTES=16"],
    "avx2": ["-DBYTES=32", "-mavx2", "-mfma"],
    "avx512": ["-DBYTES=64", "-mavx512f"],
}
LINES, WINDOW, OUTPUTS = 40_000, 4, 6
# Per context word: fos adds a vector and steps it; a product goes forward, back, and steps.
WORD_FLOPS = {"fos": lambda d: 3 * d, "fop": lambda d: 6 * d * d, "sos": lambda d: 8 * d * d}
WORK = [("fos", 100), ("fos", 300), ("fop", 25), ("sos", 25)]


def main() -> None:
    args = parser(__doc__).parse_args()
    with corpus_path(args.data, args.cache, "news").open(encoding="utf-8") as lines:
        text = [line.split() for line in itertools.islice(lines, LINES)]
    places = [min(i, WINDOW) for sentence in text for i in range(len(sentence))]
    context_words = 2 * sum(places) / len(places)
    rows, program = [], args.cache.resolve() / "peak"
    for name in _kernels.supported():
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-O2", *FLAGS[name], source, "-o", program], check=True)
        peak, row_seconds, _ = map(float, subprocess.check_output([program]).split())
        _kernels.select(name)
        shares = []
        for mode, size in WORK:
            fixed = {"window": WINDOW, "shrink_windows": False, "sample": 0, "min_count": 1}
            model = Word2Rate(text, mode=mode, vector_size=size, epochs=1, workers=1, **fixed)
            epoch = model.train().history[0]
            flops = context_words * WORD_FLOPS[mode](size) + 6 * OUTPUTS * size
            shares.append(f"{flops * epoch.samples / epoch.seconds / peak:.0%}")
        rows.append([name, f"{peak / 1e9:.0f}", *shares, f"{row_seconds * 1e9:.0f}"])
    work = [f"{mode} {size}" for mode, size in WORK]
    print_table(["Kernel", "Peak GFLOP/s", *work, "ns per random row"], rows)


if __name__ == "__main__":
    main()
