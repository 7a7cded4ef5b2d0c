"""The ways to split a string into tokens.

The rules of "text", which lower-cases, and makes each punctuation mark, symbol or emoji a token:

- Keeps in a word: combining marks, joiners and underscores; an apostrophe between two letters; `.`,
  `,` or `:` between two digits.
- Keeps whole: a hyphenated term with letters, and a digit or a part of one character (`IL-6`,
  `SARS-CoV-2`, `X-ray`); `U.S.`, `AT&T`, `C++`, `C#`.
- Normalises: accents (NFC) in tokens of up to 1,024 bytes; `İ` to `i`; curly apostrophes and
  Unicode's two hyphens to ASCII's.
- Drops: soft hyphens, word joiners and marks of direction. A zero-width space is a space.
- Parts into characters: Chinese, Japanese, Thai, Lao, Khmer, Burmese and the Tai scripts, each
  character with its marks. For their words, pass token lists from a segmenter, or learn phrases.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from ._punctuation import separate_punctuation
from ._text import SENTENCE_END, TOKEN_EDGE
from .blocks import MAX_TOKEN_BYTES, Block, made

TOKENIZERS = ("whitespace", "text", "commas")
# The version of "text". A saved model keeps the one that it was trained with.
TEXT_RULES = 3
# Composing takes time by the square of a run of accents, so a longer token is left as it is.
_LONGEST_COMPOSED = 1024
# A block's tokens that are to be taken as they are, and its ends of sentences.
_MARKED = re.compile(rb"(\xfe[^\xfe]*\xfe|\xff)")
_LISTED_OR_ITEM = re.compile(rb"\xfe[^\xfe]*\xfe|([^,\xfe\xff]+,?|,)")

B = TypeVar("B", bytes, Block)


def _text(rules: int, block: bytes) -> bytes:
    block, may_compose = separate_punctuation(block, rules)
    if not may_compose:
        return block
    parts = _MARKED.split(block)
    parts[::2] = [part if part.isascii() else _composed(part) for part in parts[::2]]
    return b"".join(parts)


def _composed(text: bytes) -> bytes:
    if len(text) > _LONGEST_COMPOSED:
        return b" ".join(map(_composed, text.split(b" "))) if b" " in text else text
    composed = unicodedata.normalize("NFC", text.decode(errors="surrogatepass"))
    return composed.encode(errors="surrogatepass")


def _item(found: re.Match[bytes]) -> bytes:
    if not found[1]:
        return found[0]
    words = found[1].removesuffix(b",").decode().split()
    item = " ".join(words).encode()
    return TOKEN_EDGE + item + TOKEN_EDGE if words[1:] else item + b" "


_SEPARATORS: dict[str, Callable[[bytes], bytes]] = {
    "whitespace": bytes,
    "commas": partial(_LISTED_OR_ITEM.sub, _item),
    "text": partial(_text, TEXT_RULES),
    **{f"text-{rules}": partial(_text, rules) for rules in range(1, TEXT_RULES + 1)},
}


def whole_tokens(blocks: Iterator[B], tokenizer: str) -> Iterator[B]:
    """Blocks may end at any space, and an item between commas may hold one."""
    return _whole_items(blocks) if tokenizer == "commas" else blocks


def _whole_items(blocks: Iterator[Block]) -> Iterator[bytes]:
    rest = b""
    for block in map(made, blocks):
        block = rest + block
        end = 1 + max(map(block.rfind, (b",", SENTENCE_END, TOKEN_EDGE)))
        block, rest = block[:end], block[end:]
        if len(rest) > MAX_TOKEN_BYTES:
            raise ValueError(
                f"the text has more than {MAX_TOKEN_BYTES:,} bytes without a comma, and "
                "tokenizer='commas' would make one token of them: choose another tokenizer"
            )
        yield block
    if rest:
        yield rest


def versioned(tokenizer: str, text_rules: int = TEXT_RULES) -> str:
    """Check a user's name for a tokenizer, and give the name that fixes its rules."""
    if tokenizer not in TOKENIZERS:
        raise _unknown(tokenizer)
    name = f"text-{text_rules}" if tokenizer == "text" else tokenizer
    separator(name)
    return name


def separator(tokenizer: str) -> Callable[[bytes], bytes]:
    """The tokenizer's rewriting of UTF-8, after which only whitespace is left to split at."""
    if not isinstance(tokenizer, str) or tokenizer not in _SEPARATORS:
        raise _unknown(tokenizer)
    return _SEPARATORS[tokenizer]


def _unknown(tokenizer: object) -> ValueError:
    return ValueError(
        f"tokenizer must be 'whitespace', 'text' or 'commas', not {tokenizer!r}. "
        "To use your own, pass lists of tokens."
    )


def folds_words(tokenizer: str) -> bool:
    """Whether a word that is looked up, or a token in a query's list, may differ in case from the
    model's. Models of the earlier rules took those as they were, and keep their answers."""
    return tokenizer.startswith("text") and tokenizer not in ("text-1", "text-2")


def tokenize(text: str, tokenizer: str) -> list[str]:
    """Split `text` as training and embedding do."""
    if not isinstance(text, str):
        raise TypeError(f"tokenize needs a string, not {type(text).__name__}")
    if tokenizer == "commas":
        return [" ".join(words) for words in map(str.split, text.split(",")) if words]
    separated = separator(tokenizer)(text.encode(errors="surrogatepass"))
    return separated.decode(errors="surrogatepass").split()
