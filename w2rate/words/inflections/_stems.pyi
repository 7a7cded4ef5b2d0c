import numpy as np

LETTER_LIMITS: tuple[int, int]

def stem_pairs(
    letters: np.ndarray, offsets: np.ndarray, words: np.ndarray, is_digit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
