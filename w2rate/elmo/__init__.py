"""ELMo. Training it needs JAX, which is loaded only then."""

from .model import ELMo

__all__ = ["ELMo"]

ELMo.__module__ = __name__  # which pickles name
