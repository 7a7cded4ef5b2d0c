"""The ways to split a string into tokens."""

from w2rate._text import separate_punctuation

TOKENIZERS = ("whitespace", "text")


def splits_punctuation(tokenizer: str) -> bool:
    """Check a tokenizer's name, and say whether it lower-cases and splits off punctuation."""
    if tokenizer not in TOKENIZERS:
        raise ValueError(
            f"tokenizer must be 'whitespace' or 'text', not {tokenizer!r}. "
            "To use your own, pass lists of tokens."
        )
    return tokenizer == "text"


def tokenize(text: str, tokenizer: str) -> list[str]:
    """Split `text` as training and embedding do."""
    if not isinstance(text, str):
        raise TypeError(f"tokenize needs a string, not {type(text).__name__}")
    if splits_punctuation(tokenizer):
        separated = separate_punctuation(text.encode(errors="surrogatepass"))
        text = separated.decode(errors="surrogatepass")
    return text.split()
