"""A tracker's users in a file."""

import math
from typing import NamedTuple

import numpy as np

from ...files.migrations import Contents
from ...files.tensor_file import Stored
from ...kernels._kernels import padded_size
from ...sequences.weights import FIRST_WORD
from ...text.tokens import stored_tokens, token_tensors
from ...util.checks import check_float
from ..compiled._chains import MOST_OWN_ITEMS
from ..compiled._users import SUMMARY_NUMBERS
from ..constants import RECENT_ITEMS
from ..counts import Counts
from ..state import EventState
from .engine import Engine

KIND = "tracker"
_RECENTS = 6  # the column of a summary that counts the last items, which follow it


class OtherModelError(ValueError):
    """A saved tracker's states do not fit the model."""


class SavedUsers(NamedTuple):
    summaries: np.ndarray  # see compiled/_users.pxd
    states: np.ndarray
    lengths: np.ndarray  # of each user's own items, open basket and older items
    items: np.ndarray  # those lists, end to end
    counts: np.ndarray  # a row for each own item

    def tensors(self) -> dict[str, np.ndarray]:
        return {f"users.{name}": array for name, array in self._asdict().items()}

    @classmethod
    def from_stored(cls, stored: Stored, users: int, width: int, rows: int) -> "SavedUsers":
        lengths = stored.tensor("users.lengths", np.int32, (users, 3))
        saved = cls(
            stored.tensor("users.summaries", np.float64, (users, SUMMARY_NUMBERS)),
            stored.tensor("users.states", np.float32, (users, width)),
            lengths,
            stored.tensor("users.items", np.int32, (int(lengths.sum()),)),
            stored.tensor("users.counts", np.float32, (int(lengths[:, 0].sum()), padded_size(1))),
        )
        recents = saved.summaries[:, _RECENTS]
        items = np.append(saved.items, saved.summaries[:, _RECENTS + 1 :][:, :RECENT_ITEMS])
        if not (
            np.isfinite(saved.summaries).all()
            and lengths.min(initial=0) >= 0
            and lengths[:, 0].max(initial=0) <= MOST_OWN_ITEMS
            and ((recents >= 0) & (recents <= RECENT_ITEMS)).all()
            and ((items >= 0) & (items < rows)).all()
        ):
            raise stored.damaged("its users make no sense")
        return saved


def contents(engine: Engine) -> Contents:
    users, note = engine.users, engine.note
    # Ctrl-C may have left a new user with no event.
    places = {user: at for user, at in engine.places.items() if users.latest(at) > -math.inf}
    tensors = SavedUsers(*users.arrays(list(places.values()))).tensors()
    tensors |= Counts(**engine.catalogue.live.arrays()).tensors()
    tensors |= token_tensors("user_ids", list(places))
    tensors |= token_tensors("item_ids", engine.catalogue.ids[FIRST_WORD:])
    if note:  # it names cases, which may have been forgotten since
        kept = {key: [it for it in ids if it in places] for key, ids in note["cases"].items()}
        note = note | {"cases": kept}
    return {"model": engine.state.identity, "now": engine.now, "note": note}, tensors


def restored(state: EventState, stored: Stored) -> Engine:
    with stored.describing():
        identity, note = stored.metadata["model"], stored.metadata["note"]
        now = check_float("now", stored.metadata["now"], -math.inf, math.inf)
    if identity != state.identity:
        raise OtherModelError(
            f"{stored.path} holds states that another model made, or this one before an update: "
            "load that model, or make them anew with track(log)"
        )
    users, items = (stored_tokens(stored, name) for name in ("user_ids", "item_ids"))
    rows, width = len(items) + FIRST_WORD, state.weights.targets.shape[1]
    places = {user: place for place, user in enumerate(users)}
    if len(places) < len(users) or len(items) < state.constants.kinds:
        raise stored.damaged("its ids make no sense")
    engine = Engine(state, items, Counts.from_stored(stored, rows))
    engine.users.restore(SavedUsers.from_stored(stored, len(users), width, rows))
    engine.places, engine.now, engine.note = places, now, note
    return engine
