from collections.abc import Callable, Iterable
from typing import Any

def analyse(text: str, general: Callable[[str], str]) -> str: ...
def letter_count(word: str) -> int: ...
def count_changes(
    words: list[str], longest: int, shortest_stem: int, changing_stem: int, most_forms: int
) -> dict[tuple[str, str], int]: ...

class Changes:
    def __init__(
        self,
        changes: Iterable[tuple[str, str, int]],
        longest: int,
        counts_letters: bool,
        among: list[Any] | None = None,
    ) -> None: ...
    def other_form(self, word: str, known: dict[Any, Any], grows: bool) -> str | None: ...
