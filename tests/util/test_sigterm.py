import signal

import pytest

from w2rate.util import sigterm

BOTH = [signal.SIGTERM, signal.SIGUSR1]


@pytest.mark.parametrize("number", BOTH)
def test_either_signal_ends_the_block_once_and_is_then_let_go(number):
    cleaned = []
    with pytest.raises(SystemExit) as exited, sigterm.handled() as outer:
        assert signal.getsignal(number) is outer  # or the signal would end the tests
        try:
            with sigterm.handled() as inner:
                assert inner is outer
                signal.raise_signal(number)
        finally:
            for second in BOTH:
                signal.raise_signal(second)
            cleaned.append(True)
    assert (exited.value.code, cleaned) == (143, [True])
    assert list(map(signal.getsignal, BOTH)) == [signal.SIG_DFL] * 2


@pytest.mark.parametrize(("taken", "free"), [BOTH, BOTH[::-1]])
def test_a_signal_that_the_user_handles_stays_theirs(taken, free):
    earlier = signal.signal(taken, print)
    try:
        with sigterm.handled() as handler:
            assert (signal.getsignal(taken), signal.getsignal(free)) == (print, handler)
        assert signal.getsignal(taken) is print
    finally:
        signal.signal(taken, earlier)
