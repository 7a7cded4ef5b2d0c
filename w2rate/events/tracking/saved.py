"""A tracker's users in a file."""

from typing import NamedTuple

import numpy as np

from ...files.tensor_file import Stored
from ...kernels._kernels import padded_size
from ..compiled._chains import MOST_OWN_ITEMS
from ..compiled._users import SUMMARY_NUMBERS
from ..constants import RECENT_ITEMS

_RECENTS = 6  # the column of a summary that counts the last items, which follow it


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
