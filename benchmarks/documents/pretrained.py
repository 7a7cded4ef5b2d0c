"""The pretrained models that Doc2Rate learns from and is compared with, on one thread."""

import functools
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Encode = Callable[[list[str]], np.ndarray]


@functools.cache
def _minilm() -> tuple[Any, Any]:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    file = functools.partial(hf_hub_download, "Xenova/all-MiniLM-L6-v2")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    network = onnxruntime.InferenceSession(file("onnx/model.onnx"), options)
    tokenizer = Tokenizer.from_file(file("tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    return network, tokenizer


def minilm(texts: list[str]) -> np.ndarray:
    """all-MiniLM-L6-v2: the mean over at most 256 pieces, as its makers use it."""
    network, tokenizer = _minilm()
    pieces = [tokenizer.encode(text).ids for text in texts]
    lengths = np.array([len(each) for each in pieces])
    vectors = np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):  # texts of one length need no padding
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, -(-len(rows) * length // 512)):
            ids = np.array([pieces[row] for row in batch])
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[batch] = network.run(None, inputs)[0].mean(axis=1)
    return vectors


@functools.cache
def _distilled(folder: Path) -> Any:
    from model2vec import StaticModel

    if not folder.exists():
        from model2vec.distill import distill

        distill("sentence-transformers/all-MiniLM-L6-v2", pca_dims=256).save_pretrained(folder)
    return StaticModel.from_pretrained(folder)


def kept_model2vec(cache: Path) -> "Kept":
    """The same teacher, distilled by model2vec at its defaults. That takes no user's texts."""

    def model2vec(texts: list[str]) -> np.ndarray:
        model = _distilled(cache / "documents" / "model2vec")
        return np.asarray(model.encode(texts, use_multiprocessing=False), np.float32)

    return Kept(model2vec, cache)


class Kept:
    """An encoder whose answers are kept on disk, with the CPU seconds that each one took."""

    def __init__(self, encode: Encode, cache: Path) -> None:
        (folder := cache / "documents").mkdir(parents=True, exist_ok=True)
        self.encode, self.asked = encode, 0
        self.table = sqlite3.connect(folder / f"{encode.__name__}.sqlite", timeout=600)
        self.table.execute("CREATE TABLE IF NOT EXISTS kept (text TEXT PRIMARY KEY, vector, cpu)")

    def __call__(self, texts: list[str]) -> np.ndarray:
        self.asked += len(texts)
        if new := [text for text in dict.fromkeys(texts) if not self._row(text)]:
            self.encode(new[:1])  # loading the model is not timed
            start = time.process_time()
            vectors = self.encode(new)
            each = (time.process_time() - start) / len(new)
            rows = ((text, row.tobytes(), each) for text, row in zip(new, vectors, strict=True))
            with self.table:
                self.table.executemany("INSERT OR IGNORE INTO kept VALUES (?, ?, ?)", rows)
        return np.array([np.frombuffer(self._row(text)[0], np.float32) for text in texts])

    def cpu(self, texts: list[str]) -> float:
        return float(sum(self._row(text)[1] for text in texts))

    def _row(self, text: str) -> Any:
        return self.table.execute("SELECT vector, cpu FROM kept WHERE text = ?", [text]).fetchone()
