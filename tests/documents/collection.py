"""Small collections for the tests of Doc2Rate."""

import random

from support import ANIMALS, FOODS

from w2rate.documents.model import Doc2Rate

TICKETS = [
    "The printer jams when the paper is damp.",
    "My printers jam on thick paper.",
    "",
    "Card payment declined at the till, code XJ9000.",
    "Why was my card declined?",
    "Refund for a declined payment, please.",
    "Mr Christopherson cannot log in to his account.",
    "Christopher forgot the password of his account.",
    "?!",
    "Reset the account password.",
]
PLURALS = [f"{word} {word}s" for word in ANIMALS + FOODS]


def topics(count=200, words=6, seed=0):
    """Even rows are about animals, and odd ones about food."""
    draw = random.Random(seed)
    return [" ".join(draw.choices([ANIMALS, FOODS][row % 2], k=words)) for row in range(count)]


def trained(documents=TICKETS, **settings):
    return Doc2Rate(documents, **{"vector_size": 32, "workers": 1, "epochs": 3} | settings).train()


def keys_of(hits):
    return [key for key, _ in hits]
