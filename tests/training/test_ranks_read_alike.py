"""MPI ranks choose one tokenizer and learn the same phrases, whatever their shards hold."""

import json

from test_mpi import launch, needs_mpi

from w2rate import Word2Rate

SCRIPT = """
import json, w2rate; from mpi4py import MPI
model = w2rate.Word2Rate("mixed.txt", phrases=True, vector_size=8, epochs=1, workers=1, mpi=True)
model.train()
with open(f"{MPI.COMM_WORLD.rank}.json", "w") as file:
    json.dump([model.tokenizer, [[w, model.wv.get_vecattr(w, "count")] for w in model.wv]], file)
"""


@needs_mpi
def test_ranks_read_as_one_process_does(tmp_path):
    prose = [f"Flight f{n % 31} g{n % 37}, New York h{n % 41} left." for n in range(200)]
    plain = [f"f{n % 31} flight g{n % 37} h{n % 41} hong kong k{n % 43} left" for n in range(300)]
    plain[-3:] = ["rare pair f1"] * 3  # it is a phrase only if the shards add up
    prose[:8] = [f"f{n} rare pair" for n in range(8)]
    (tmp_path / "mixed.txt").write_text("\n".join(prose + plain))
    result = launch(tmp_path, 2, "-c", SCRIPT)
    assert result.returncode == 0, result.stderr
    alone = Word2Rate(tmp_path / "mixed.txt", phrases=True).build_vocab().wv
    assert {"new york", "hong kong", "rare pair"} <= set(alone)
    wanted = ["text", [[word, alone.get_vecattr(word, "count")] for word in alone]]
    for rank in (0, 1):
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == wanted
