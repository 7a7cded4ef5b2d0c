"""Event2Rate: the two-state chains, run in real time on a log of (user, item, time)."""
