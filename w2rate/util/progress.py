"""Progress reports: a bar on a terminal, log records elsewhere."""

import logging
import math
import sys
import time

from tqdm import tqdm

logger = logging.getLogger("w2rate")
LOG_SECONDS = 10


class Progress:
    """Reports on `total` words of work. With `show=None`, a terminal gets the bar."""

    def __init__(self, total: int, done: int, show: bool | None, unit: str = "words") -> None:
        if show is None:
            show = sys.stderr is not None and sys.stderr.isatty()
        self._bar = None
        if show:
            self._bar = tqdm(
                total=total,
                initial=done,
                unit=f" {unit}",
                unit_scale=True,
                dynamic_ncols=True,
                bar_format="{desc} {percentage:3.0f}%|{bar}| {rate_noinv_fmt}{postfix}, "
                "{remaining} left",
            )
        self._total, self._first, self._unit = total, done, unit
        self._started = self._logged = time.monotonic()

    def update(self, done: int, label: str, loss: float) -> None:
        """Work that has no loss gives NaN."""
        figure = "" if math.isnan(loss) else f"loss {loss:.3f}"
        if self._bar is not None:
            self._bar.set_description_str(label, refresh=False)
            self._bar.set_postfix_str(figure, refresh=False)
            self._bar.update(done - self._bar.n)
        elif (now := time.monotonic()) - self._logged >= LOG_SECONDS and done > self._first:
            self._logged = now
            speed = (done - self._first) / (now - self._started)
            logger.info(
                f"{label}: {done / self._total:.0%} done, {speed:,.0f} {self._unit}/s, "
                f"{figure and figure + ', '}{(self._total - done) / speed:,.0f} s left"
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
