import logging
import math

import pytest

from w2rate.util import progress

LOSSES = [(0.25, True), (math.nan, False)]


@pytest.mark.parametrize(("loss", "shown"), LOSSES)
def test_the_bar_shows_the_share_done_and_any_loss(capsys, loss, shown):
    report = progress.Progress(200, 0, show=True)
    report.update(50, "epoch 1/2", loss)
    report.close()
    last = capsys.readouterr().err.split("\r")[-1]
    assert last.startswith("epoch 1/2  25%") and "words/s" in last
    assert ("loss 0.250" in last, "nan" in last) == (shown, False)


@pytest.mark.parametrize(("loss", "shown"), LOSSES)
def test_with_no_bar_the_log_does(caplog, monkeypatch, loss, shown):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    with caplog.at_level(logging.INFO, "w2rate"):
        progress.Progress(200, 0, show=False).update(50, "epoch 1/2", loss)
    [message] = caplog.messages
    assert message.startswith("epoch 1/2: 25% done") and message.endswith(" s left")
    assert ("loss 0.250" in message, "nan" in message) == (shown, False)
