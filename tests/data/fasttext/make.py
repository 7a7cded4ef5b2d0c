"""Makes these files with the fasttext package (0.9.3), and records its answers."""

import json
import random
import tempfile
from pathlib import Path

import fasttext

HERE = Path(__file__).parent
WORDS = ["the", "a", "cat", "cats", "dog", "dogs", "runs", "sleeps", "x"]
WORDS += ["café", "naïve", "東京", "🙂"]
UNSEEN = ["catdog", "cafés", "東京都", "🙂🙂", "q", "<cat>", "Ünder"]
# With fewer threads, fasttext leaves part of its matrix as it found the memory.
TINY = {"dim": 4, "minCount": 1, "thread": 12, "verbose": 0, "epoch": 20}

draw, answers = random.Random(0), {}
with tempfile.NamedTemporaryFile("w", encoding="utf-8") as text:
    for line in range(200):
        print(f"__label__{line % 2}", *draw.choices(WORDS, k=8), file=text, flush=True)
    models = {
        "ngrams": fasttext.train_unsupervised(text.name, minn=1, maxn=4, bucket=97, t=1, **TINY),
        "plain": fasttext.train_unsupervised(text.name, "cbow", maxn=0, t=1, **TINY),
        "supervised": fasttext.train_supervised(text.name, wordNgrams=2, bucket=300, **TINY),
    }
for name, model in models.items():
    model.save_model(str(HERE / f"{name}.bin"))
    words, counts = model.get_words(include_freq=True)
    asked = words + UNSEEN * (name == "ngrams")
    vectors = {word: model[word].tolist() for word in asked}
    answers[name] = {"words": words, "counts": counts.tolist(), "vectors": vectors}
(HERE / "answers.json").write_text(json.dumps(answers) + "\n")
models["supervised"].quantize()
models["supervised"].save_model(str(HERE / "quantised.ftz"))
