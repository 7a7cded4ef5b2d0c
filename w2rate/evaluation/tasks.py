"""The tasks, and their files in SentEval's folder layout."""

import codecs
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ..errors import InputWarning, warn

Scheme = Literal["nested", "kfold", "split", "relatedness"]
Tokens = tuple[str, ...]
Row = tuple[str, float | str, tuple[str, ...]]  # split, label, one text or a pair

SENTEVAL = "https://github.com/facebookresearch/SentEval"
PROBING_ROWS = 120_000
PARTITIONS = {"tr": "train", "va": "dev", "te": "test"}
QUESTION_TYPES = {"ABBR": 0, "DESC": 1, "ENTY": 2, "HUM": 3, "LOC": 4, "NUM": 5}
ENTAILMENTS = {"CONTRADICTION": 0, "NEUTRAL": 1, "ENTAILMENT": 2}
BINARY = {"0": 0, "1": 1}
STARS = {str(label): label for label in range(5)}


class Split(NamedTuple):
    """Examples in SentEval's order. `columns` holds one list of sentences, or two for pairs."""

    columns: tuple[list[Tokens], ...]
    labels: np.ndarray


class File(NamedTuple):
    path: str
    rows: int
    parse: Callable[[str], Row]
    encoding: str = "utf-8"
    header: bool = False


class Task(NamedTuple):
    scheme: Scheme
    files: list[File]


def _plain(label: int, line: str) -> Row:
    return "train", label, (line,)


def _sst2(split: str, line: str) -> Row:
    text, label = line.split("\t")
    return split, BINARY[label.strip()], (text,)


def _sst5(split: str, line: str) -> Row:
    label, text = line.split(maxsplit=1)
    return split, STARS[label], (text,)


def _trec(split: str, line: str) -> Row:
    label, text = line.split(maxsplit=1)
    return split, QUESTION_TYPES[label.partition(":")[0]], (text,)


def _mrpc(split: str, line: str) -> Row:
    label, _, _, first, second = line.split("\t")
    return split, BINARY[label.strip()], (first, second)


def _sick_entailment(split: str, line: str) -> Row:
    _, first, second, _, label = line.split("\t")
    return split, ENTAILMENTS[label.strip()], (first, second)


def _sick_relatedness(split: str, line: str) -> Row:
    _, first, second, score, _ = line.split("\t")
    return split, _score(score), (first, second)


def _sts(split: str, line: str) -> Row:
    score, first, second = line.split("\t")[4:7]  # some rows go on to name their sources
    return split, _score(score), (first, second)


def _probing(line: str) -> Row:
    partition, label, *_, text = line.split("\t")
    return PARTITIONS[partition.strip()], label.strip(), (text,)


def _score(text: str) -> float:
    if not 0 <= float(text) <= 5:
        raise ValueError(f"the score {text} is not between 0 and 5")
    return float(text)


def _two_files(positive: str, positives: int, negative: str, negatives: int) -> Task:
    return Task(
        "nested",
        [
            File(f"downstream/{positive}", positives, partial(_plain, 1), "latin-1"),
            File(f"downstream/{negative}", negatives, partial(_plain, 0), "latin-1"),
        ],
    )


def _split_files(
    scheme: Scheme,
    parse: Callable[[str, str], Row],
    pattern: str,
    rows: dict[str, int],
    encoding: str = "utf-8",
    header: bool = False,
) -> Task:
    splits = ("train", "test") if scheme == "kfold" else ("train", "dev", "test")
    files = [
        File("downstream/" + pattern.format(name), count, partial(parse, split), encoding, header)
        for split, (name, count) in zip(splits, rows.items(), strict=True)
    ]
    return Task(scheme, files)


_SICK = {"train": 4500, "trial": 500, "test_annotated": 4927}
DOWNSTREAM = {
    "MR": _two_files("MR/rt-polarity.pos", 5331, "MR/rt-polarity.neg", 5331),
    "CR": _two_files("CR/custrev.pos", 2407, "CR/custrev.neg", 1368),
    "MPQA": _two_files("MPQA/mpqa.pos", 3312, "MPQA/mpqa.neg", 7294),
    "SUBJ": _two_files("SUBJ/subj.objective", 5000, "SUBJ/subj.subjective", 5000),
    "SST2": _split_files(
        "split", _sst2, "SST/binary/sentiment-{}", {"train": 67349, "dev": 872, "test": 1821}
    ),
    "SST5": _split_files(
        "split", _sst5, "SST/fine/sentiment-{}", {"train": 8544, "dev": 1101, "test": 2210}
    ),
    "TREC": _split_files(
        "kfold", _trec, "TREC/{}.label", {"train_5500": 5452, "TREC_10": 500}, "latin-1"
    ),
    "MRPC": _split_files(
        "kfold", _mrpc, "MRPC/msr_paraphrase_{}.txt", {"train": 4076, "test": 1725}, header=True
    ),
    "SICKEntailment": _split_files(
        "split", _sick_entailment, "SICK/SICK_{}.txt", _SICK, header=True
    ),
    "SICKRelatedness": _split_files(
        "relatedness", _sick_relatedness, "SICK/SICK_{}.txt", _SICK, header=True
    ),
    "STSBenchmark": _split_files(
        "relatedness",
        _sts,
        "STS/STSBenchmark/sts-{}.csv",
        {"train": 5749, "dev": 1500, "test": 1379},
    ),
}
PROBING = {
    name: Task("split", [File(f"probing/{stem}.txt", PROBING_ROWS, _probing)])
    for name, stem in {
        "Length": "sentence_length",
        "WordContent": "word_content",
        "Depth": "tree_depth",
        "TopConstituents": "top_constituents",
        "BigramShift": "bigram_shift",
        "Tense": "past_present",
        "SubjNumber": "subj_number",
        "ObjNumber": "obj_number",
        "OddManOut": "odd_man_out",
        "CoordinationInversion": "coordination_inversion",
    }.items()
}
TASKS = DOWNSTREAM | PROBING
GROUPS = {"downstream": DOWNSTREAM, "probing": PROBING, "all": TASKS}


def task_names(tasks: str | Iterable[str]) -> list[str]:
    names: list[str] = []
    for name in [tasks] if isinstance(tasks, str) else tasks:
        if name not in TASKS and name not in GROUPS:
            raise ValueError(f"unknown task {name!r}; choose from {', '.join([*GROUPS, *TASKS])}")
        names += GROUPS.get(name, [name])
    if not names:
        raise ValueError("tasks is empty; name a task, or 'downstream', 'probing' or 'all'")
    return list(dict.fromkeys(names))


def load_task(name: str, data: str | os.PathLike[str]) -> dict[str, Split]:
    """A task's splits: "train", and "dev" and "test" where it has them. Case is kept."""
    task = TASKS[name]
    examples: dict[str, list[tuple[float | str, list[Tokens]]]] = {}
    for file in task.files:
        for split, label, texts in _read(Path(data).expanduser(), file, task.scheme == "nested"):
            examples.setdefault(split, []).append((label, [tuple(text.split()) for text in texts]))
    if name in PROBING:
        for partition, split in PARTITIONS.items():
            if split not in examples:
                raise ValueError(f"{task.files[0].path} has no rows marked {partition!r}")
    splits = {}
    for split, rows in examples.items():
        # Folds are drawn by position, so SentEval's order is part of its protocol.
        rows.sort(key=lambda row: (*map(len, row[1]), row[0]))
        columns = tuple(map(list, zip(*(texts for _, texts in rows), strict=True)))
        splits[split] = Split(columns, np.array([label for label, _ in rows]))
    return splits if task.scheme == "relatedness" else _number_classes(name, splits)


def _number_classes(name: str, splits: dict[str, Split]) -> dict[str, Split]:
    classes = np.unique(splits["train"].labels)
    if len(classes) < 2:
        raise ValueError(f"{name} has only one class in its training rows; its files are cut short")
    for split, (_, labels) in splits.items():
        if unseen := np.setdiff1d(labels, classes).tolist():
            raise ValueError(f"{name} has the label {unseen[0]!r} in {split} but not in train")
    return {
        split: Split(columns, np.searchsorted(classes, labels))
        for split, (columns, labels) in splits.items()
    }


def _read(data: Path, file: File, keep_blank: bool) -> list[Row]:
    """`keep_blank`: CR and MPQA have empty lines that count as examples."""
    path = data / file.path
    probing = file.parse is _probing
    if not path.is_file():
        source = "data/probing" if probing else "data/downstream/get_transfer_data.bash"
        raise FileNotFoundError(
            f"{path} is missing. `data` is the folder that holds downstream/ and probing/; "
            f"get the files from {source} in {SENTEVAL}"
        )
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if b"\0" in content:
        raise ValueError(f"{path} is not {file.encoding} text; save it in that encoding")
    rows = []
    header = file.header
    for number, line in enumerate(content.splitlines(), 1):
        if not (keep_blank or line.strip()):
            continue
        if header:
            header = False
            continue
        try:
            rows.append(file.parse(line.decode(file.encoding)))
        except (ValueError, KeyError) as error:
            cause = f"unknown label {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{path}, line {number} is not in SentEval's format ({cause}): {line[:80]!r}"
            ) from None
    if not rows:
        raise ValueError(f"{path} has no examples; get it again from {SENTEVAL}")
    # Balancing left the probing files a few rows away from their nominal size.
    if abs(len(rows) - file.rows) > (file.rows // 100 if probing else 0):
        warn(
            f"{path} has {len(rows):,} rows, not the published {file.rows:,}: "
            "its scores are not comparable with published ones",
            InputWarning,
        )
    return rows
